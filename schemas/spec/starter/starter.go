// Package starter makes the small spec that `slipway init` writes.
package starter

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
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/spec"
)

const template = `# slipway plan shows what this makes, and slipway apply makes it.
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

const file = "cluster.hcl"

// Answers are what a first spec is made from. Zones and APIAccess are comma-separated lists.
type Answers struct{ Name, Project, Region, Zones, APIAccess, KubernetesVersion string }

// Spec returns the text of the spec. Defaults fill the gaps, so that it can be checked before every answer is there.
func (a Answers) Spec() string {
	if a.APIAccess == "none" {
		a.APIAccess = ""
	}
	zones := cmp.Or(a.Zones, a.Region+"-b") // every region has a zone b, and some have no zone a
	return fmt.Sprintf(template, quoted(a.Name), quoted(cmp.Or(a.Project, "my-project")), quoted(a.Region),
		quotedList(zones), quoted(a.KubernetesVersion), quotedList(a.APIAccess))
}

func quoted(text string) string { return string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes()) }

func quotedList(text string) string {
	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		items = append(items, quoted(item))
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// Check loads the spec in a temporary folder.
func (a Answers) Check(ctx context.Context) (diags spec.Diagnostics, err error) {
	trial, err := os.MkdirTemp("", "slipway-init-")
	if err != nil {
		return diags, err
	}
	defer func() { _ = os.RemoveAll(trial) }()
	if err := os.WriteFile(filepath.Join(trial, file), []byte(a.Spec()), 0o600); err != nil {
		return diags, err
	}
	_, diags = spec.Load(ctx, spec.Options{Dir: trial})
	return diags, nil
}

// Write writes the spec into a folder, and has Git ignore its state.
func (a Answers) Write(dir string) error {
	err := os.WriteFile(filepath.Join(dir, file), []byte(a.Spec()), 0o644)
	return errors.Join(err, ignoreState(filepath.Join(dir, ".gitignore")))
}

func ignoreState(path string) error {
	const line = ".slipway/"
	text, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return os.WriteFile(path, []byte(line+"\n"), 0o644)
	case err != nil, slices.Contains(strings.Fields(string(text)), line):
		return err
	case len(text) > 0 && text[len(text)-1] != '\n':
		text = append(text, '\n')
	}
	return spec.Rewrite(path, append(text, line+"\n"...))
}
