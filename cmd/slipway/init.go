package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/spf13/cobra"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/spec"
)

const firstSpec = `# slipway plan shows what this makes, and slipway apply makes it.
# slipway schema BLOCK lists all that a block takes.

cluster %s {
  project            = %s
  region             = %s
  zones              = %s
  kubernetes_version = %s
}

control_plane {
  # Who may reach the API from outside its subnetwork. Slipway must, from wherever it runs.
  api_access = %s

  # With 3, the API stays up through a restart or an upgrade.
  replicas = 1
}

node_pool "workers" {
  size         = 2
  machine_type = "e2-standard-4"
}

# State is in .slipway/ until you share it: add this block, and run slipway state migrate.
# state "gcs" {
#   bucket = "my-state-bucket"
# }

output "endpoint" {
  value = control_plane.endpoint
}
`

const (
	firstFile   = "cluster.hcl"
	initExample = "slipway init --project my-project --api-access 203.0.113.10/32"
)

// question is a flag of init, which a terminal is asked for if it is not given.
type question struct {
	flag, about, usual string
	answer             *string
	needed             bool
}

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a small spec to start from",
		Long:    "Write a small spec to start from, and a .gitignore. In a terminal it asks for what the flags leave out.",
		Example: "  slipway init\n  " + initExample,
		Args:    cobra.NoArgs,
	}
	var name, project, region, zones, access string
	questions := []question{
		{"name", "the cluster's name", "demo", &name, false},
		{"project", "the id of its Google project", "", &project, true},
		{"region", "its region", "us-central1", &region, false},
		{"zones", "its zones, with commas between; by default the region's zone b", "", &zones, false},
		{"api-access", "the addresses or ranges that may reach its API, with commas between, or none", "", &access, true},
	}
	for _, q := range questions {
		cmd.Flags().StringVar(q.answer, q.flag, q.usual, q.about)
	}
	version := cmd.Flags().String("kubernetes-version", "1.34.3", "its version of Kubernetes")
	// The stand-ins let a spec be checked before every question has its answer.
	draft := func() string {
		ranges := access
		if access == "none" {
			ranges = ""
		}
		// Every region has a zone b, and some have no zone a.
		return fmt.Sprintf(firstSpec, quoted(name), quoted(cmp.Or(project, "my-project")), quoted(region),
			quotedList(cmp.Or(zones, region+"-b")), quoted(*version), quotedList(ranges))
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch files, err := specFiles("."); {
		case err != nil:
			return err
		case len(files) > 0 && project == "":
			say("This folder has a spec, and a spec needs no init: go on with `slipway plan`.")
			return nil
		case len(files) > 0:
			return fmt.Errorf("nothing was written, because this folder has a spec (%s): use an empty folder", files[0])
		}
		if (project == "" || access == "") && isTerminal(os.Stdin) {
			given := func(q question) bool { return cmd.Flags().Changed(q.flag) }
			if err := a.interview(cmd.Context(), slices.DeleteFunc(questions, given), draft); err != nil {
				return err
			}
		}
		if project == "" || access == "" {
			return errors.New("init needs a project, and the addresses that may reach the API, as in:\n" + initExample)
		}
		return a.start(cmd.Context(), draft())
	}
	return cmd
}

// interview asks again for an answer that is missing, or that spoils a spec which was valid before it.
func (a *app) interview(ctx context.Context, questions []question, draft func() string) error {
	for _, q := range questions {
		before, err := tryOut(ctx, draft())
		if err != nil {
			return err
		}
		prompt := strings.ToUpper(q.about[:1]) + q.about[1:]
		if q.usual != "" {
			prompt += " [" + q.usual + "]"
		}
		for {
			answer, err := ask(ctx, prompt+": ")
			if err != nil {
				return err
			}
			if *q.answer = cmp.Or(answer, q.usual); q.needed && answer == "" {
				continue
			}
			diags, err := tryOut(ctx, draft())
			if err != nil {
				return err
			}
			if before.HasErrors() || !diags.HasErrors() {
				break
			}
			diags.Write(os.Stderr, a.style(os.Stderr).Color)
		}
	}
	return nil
}

func quoted(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

func quotedList(text string) string {
	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		items = append(items, quoted(item))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// tryOut loads a spec in a folder of its own.
func tryOut(ctx context.Context, text string) (diags spec.Diagnostics, err error) {
	trial, err := os.MkdirTemp("", "slipway-init-")
	if err != nil {
		return diags, err
	}
	defer func() { _ = os.RemoveAll(trial) }()
	if err := os.WriteFile(filepath.Join(trial, firstFile), []byte(text), 0o600); err != nil {
		return diags, err
	}
	_, diags = spec.Load(ctx, spec.Options{Dir: trial})
	return diags, nil
}

// start writes the spec only if it is valid.
func (a *app) start(ctx context.Context, text string) error {
	diags, err := tryOut(ctx, text)
	if err != nil {
		return err
	}
	if diags.Write(os.Stderr, a.style(os.Stderr).Color); diags.HasErrors() {
		return errors.New("nothing was written: run init again with other values")
	}
	if err := errors.Join(ignoreState(), os.WriteFile(firstFile, []byte(text), 0o644)); err != nil {
		return err
	}
	_, err = fmt.Println("Wrote cluster.hcl and .gitignore. Next: `slipway plan`, then `slipway apply`.")
	return err
}

func ignoreState() error {
	const file, line = ".gitignore", ".slipway/"
	text, err := os.ReadFile(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return os.WriteFile(file, []byte(line+"\n"), 0o644)
	case err != nil, slices.Contains(strings.Fields(string(text)), line):
		return err
	case len(text) > 0 && text[len(text)-1] != '\n':
		text = append(text, '\n')
	}
	return rewrite(file, append(text, line+"\n"...))
}
