package main

import (
	"errors"
	"fmt"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/test/sandbox"
)

func serveCommand() *cobra.Command {
	var options sandbox.Options
	var who identity
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve a sandbox until interrupted",
		Long: "Serve a sandbox until interrupted. Once it is ready, " +
			"print the export lines that send a shell's Slipway to it.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals...)
			defer stop()
			s, bin, err := start(cmd, options)
			if err != nil {
				return err
			}
			env, err := who.environment(s)
			if err != nil {
				return errors.Join(err, s.Close())
			}
			var exports string
			for _, pair := range env {
				name, value, _ := strings.Cut(pair, "=")
				exports += fmt.Sprintf("export %s=%s\n", name, shellWord(value))
			}
			if bin != "" {
				exports += fmt.Sprintf("export PATH=%s:\"$PATH\"\n", shellWord(bin))
			}
			if _, err = fmt.Fprint(cmd.OutOrStdout(), exports); err == nil {
				<-ctx.Done()
			}
			return errors.Join(err, s.Close())
		},
	}
	sandboxFlags(cmd, &options)
	who.flags(cmd)
	cmd.Flags().
		StringVar(&options.Listen, "listen", "127.0.0.1:0", "the loopback address to serve on; port 0 takes a free one")
	cmd.Flags().StringVar(&options.Dir, "dir", "",
		"where to keep machines' files and logs while serving (default: the temporary folder)")
	return cmd
}

func shellWord(text string) string {
	if strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/:._-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
