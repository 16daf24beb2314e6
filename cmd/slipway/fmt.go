package main

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func (a *app) fmtCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fmt [PATH...]",
		Short: "Lay the spec's files out in the usual way",
		Long: "Lay the spec's files out in the usual way, and print the names of those that change. " +
			"A PATH is a file or a spec's folder.",
		Example: "  slipway fmt\n  slipway fmt --check clusters/*",
	}
	check := cmd.Flags().Bool("check", false, "change nothing, and exit with 2 if a file would change")
	cmd.RunE = func(_ *cobra.Command, paths []string) (result error) {
		if len(paths) == 0 {
			paths = []string{"."}
		}
		for _, path := range paths {
			files, err := a.specFiles(path)
			if err != nil {
				files = []string{path} // it is a file, or Format will report the error
			}
			for _, file := range files {
				text, diags := spec.Format(a.dir, file)
				if a.Diagnose(diags); diags.HasErrors() {
					result = errReported
				}
				switch {
				case text == nil:
					continue
				case !*check:
					if err := spec.Rewrite(a.path(file), text); err != nil {
						return err
					}
				case result == nil:
					result = errChanges
				}
				fmt.Println(report.Clean(file))
			}
		}
		return result
	}
	return cmd
}

// specFiles returns the files of the spec in a folder.
func (a *app) specFiles(dir string) (files []string, err error) {
	entries, err := os.ReadDir(a.path(dir))
	for _, entry := range entries {
		if lang.IsSource(entry) {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files, err
}
