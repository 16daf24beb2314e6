package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// Blocks returns the top-level blocks, and then the addons.
func Blocks() []lang.Description { return append(spec.Describe(), spec.DescribeAddons()...) }

// AllBlocks returns Blocks, followed by all nested blocks.
func AllBlocks() []lang.Description {
	all := Blocks()
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Blocks...)
	}
	return all
}

// Find returns the block with a path, or with that last part of a path.
func Find(name string) (lang.Description, error) {
	matches := func(path string) bool { return strings.HasSuffix("."+path, "."+name) }
	var holders []string
	for _, d := range AllBlocks() {
		if matches(d.Path) {
			return d, nil
		}
		if slices.ContainsFunc(d.Settings, func(s lang.Setting) bool { return matches(d.Path + "." + s.Name) }) {
			holders = append(holders, d.Path)
		}
	}
	if holders == nil {
		return lang.Description{}, fmt.Errorf("there is no block or addon %q: `slipway schema` lists them", name)
	}
	return lang.Description{}, fmt.Errorf("%q is an attribute: ask for its block, %s", name,
		strings.Join(holders, " or "))
}

// Overview lists the blocks and the addons, for a terminal of that width.
func Overview(width int) string {
	return "Blocks:\n" + index(spec.Describe(), width) + "\nAddons:\n" + index(spec.DescribeAddons(), width) +
		"\n" + Wrap("`slipway schema NAME` describes one.", 0, width)
}

// Page describes one block, for a terminal of that width.
func Page(d lang.Description, width int) string {
	text := blockText(d, width)
	if d.Path == "addon" {
		text += "\nAddons:\n" + index(spec.DescribeAddons(), width)
	} else if strings.HasPrefix(d.Header, "addon ") {
		text += "\n" + Wrap("`slipway schema addon` has what every addon takes.", 0, width)
	}
	return text
}

// References returns the reference pages by file name.
func References(root *cobra.Command) map[string]string {
	const generated = "\n\n<!-- `make docs` writes this page from the code. -->\n\n"
	return map[string]string{
		"spec.md": "# Spec reference" + generated + "Every block and attribute, as `slipway schema` describes them. " +
			"[The spec](../spec.md) explains the language,\nand what *late* means.\n" + markdown(spec.Describe()),
		"addons.md": "# Addon reference" + generated +
			"Each addon's own settings. All also take those of [`addon`](spec.md#addon). " +
			"[Addons](../addons.md) says what they bring.\n" + markdown(spec.DescribeAddons()),
		"permissions.md": "# APIs and roles" + generated + permissionsPage(),
		"commands.md": "# Command reference" + generated +
			"A command also takes the flags of those above it.\n" + describeCommand(root),
	}
}
