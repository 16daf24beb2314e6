package convert

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func build(s *spec.Spec) hcl.Diagnostics {
	_, diags := blueprint.Build(s, nil)
	return diags
}

type converted struct {
	Result
	t      *testing.T
	loaded *spec.Spec
	// lines has "PATH = EXPRESSION" for each attribute, and "PATH" for each block.
	lines map[string]bool
}

func inputs(texts ...string) (list []Input) {
	for i, text := range texts {
		list = append(list, Input{"file" + strconv.Itoa(i+1), strings.NewReader(text)})
	}
	return list
}

// run converts, and checks that the spec is formatted and valid as it is printed.
func run(t *testing.T, texts ...string) converted {
	t.Helper()
	result, err := Convert(t.Context(), inputs(texts...), build)
	if err != nil {
		t.Fatal(err)
	}
	return checked(t, result)
}

func checked(t *testing.T, result Result) converted {
	t.Helper()
	text, options := []byte(result.Spec), spec.Options{Dir: t.TempDir(), CacheDir: t.TempDir()}
	if !bytes.Equal(text, hclwrite.Format(text)) {
		t.Errorf("not formatted:\n%s", text)
	}
	if err := os.WriteFile(filepath.Join(options.Dir, "cluster.hcl"), text, 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, diags := spec.Load(t.Context(), options)
	if loaded != nil {
		diags.Add(build(loaded))
	}
	if diags.HasErrors() {
		t.Fatalf("%v\n%s", diags.List, text)
	}
	c := converted{result, t, loaded, map[string]bool{}}
	file, _ := hclsyntax.ParseConfig(text, "", hcl.InitialPos) // it has loaded
	c.flatten("", file.Body.(*hclsyntax.Body))
	return c
}

func (c converted) flatten(prefix string, body *hclsyntax.Body) {
	for name, attribute := range body.Attributes {
		expr := string(attribute.Expr.Range().SliceBytes([]byte(c.Spec)))
		c.lines[prefix+name+" = "+strings.Join(strings.Fields(expr), " ")] = true
	}
	for _, block := range body.Blocks {
		path := prefix + block.Type
		switch block.Type {
		case "cluster":
			c.lines["cluster "+strconv.Quote(block.Labels[0])] = true
		case "addon", "container", "variable":
			path += "." + block.Labels[0]
		}
		c.lines[path] = true
		c.flatten(path+".", block.Body)
	}
}

func (c converted) has(lines ...string) converted {
	c.t.Helper()
	for _, line := range lines {
		if !c.lines[line] {
			c.t.Errorf("the spec lacks %s:\n%s", line, c.Spec)
		}
	}
	return c
}

// says looks at the report, and at the spec's closing comment.
func (c converted) says(texts ...string) converted {
	c.t.Helper()
	for _, text := range texts {
		if !strings.Contains(c.Report, text) || !strings.Contains(c.Spec, text) {
			c.t.Errorf("the report lacks %q:\n%s", text, c.Spec)
		}
	}
	return c
}

func (c converted) omits(texts ...string) {
	c.t.Helper()
	for _, text := range texts {
		if strings.Contains(c.Spec+c.Report, text) {
			c.t.Errorf("the output holds %q:\n%s", text, c.Spec)
		}
	}
}
