package manual_test

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/spec/manual"
)

func TestFindTakesAPathOrItsLastPart(t *testing.T) {
	for name, want := range map[string]string{
		"control_plane.backup": "control_plane.backup",
		"backup":               "control_plane.backup",
		"metrics_server":       "addon.metrics_server",
		"api_access":           `"api_access" is an attribute: ask for its block, control_plane`,
		"ackup":                "there is no block or addon \"ackup\": `slipway schema` lists them",
	} {
		block, err := manual.Find(name)
		got := block.Path
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("Find(%q) gave %q, want %q", name, got, want)
		}
	}
}

func TestAPageDescribesAttributesAndListsInnerBlocks(t *testing.T) {
	got := manual.Page(lang.Description{
		Path: "pool.disk", Header: "disk", Doc: "a disk", Repeats: true,
		Meta: []string{"count"}, Gives: []string{"name", "zone"}, GivesLate: []string{"id"},
		Settings: []lang.Setting{
			{Name: "size", Type: "number", Doc: "its size", Required: true},
			{Name: "type", Type: "string", Doc: "`ssd` or `hdd`", Default: `"ssd"`, Late: true},
		},
		Blocks: []lang.Description{{Path: "pool.disk.key", Doc: "its key. More follows"}},
	}, 70)
	want := strings.ReplaceAll(`disk { ... }

A disk. There may be several. It also takes 'count'. A reference also
gives 'name', 'zone'. After apply it gives 'id'.

Attributes:
  size (number, required)
      Its size
  type (string, by default "ssd", may be known only at apply)
      'ssd' or 'hdd'

Blocks:
  pool.disk.key  Its key
`, "'", "`")
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTheOverviewNamesEveryBlockWithinTheWidth(t *testing.T) {
	for _, width := range []int{50, 100} {
		text := manual.Overview(width)
		for _, block := range manual.Blocks() {
			if !strings.Contains(text, "\n  "+block.Path) {
				t.Errorf("at width %d, %s is missing", width, block.Path)
			}
		}
		for line := range strings.SplitSeq(text, "\n") {
			if len(line) > width {
				t.Errorf("%q is wider than %d", line, width)
			}
		}
	}
}

func TestTheReferencesHaveAHeadingForEveryBlock(t *testing.T) {
	root := &cobra.Command{Use: "slipway"}
	root.Flags().String("format", "text", "text|json")
	pages := manual.References(root)
	for _, block := range manual.AllBlocks() {
		if !strings.Contains(pages["spec.md"]+pages["addons.md"], "## "+block.Path+"\n") {
			t.Errorf("%s is missing", block.Path)
		}
	}
	if !strings.Contains(pages["commands.md"], "| `--format string` | `text` | text\\|json |\n") {
		t.Errorf("the flag is missing from %q", pages["commands.md"])
	}
}
