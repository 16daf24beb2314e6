// Package convert turns the variables of Kubernetes' kube-up scripts into a spec.
//
// The table in table.go proposes changes to the spec, and spec.Load validates them, so no rule of the spec is repeated
// here.
package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/spec"
)

// Input is an env file or a dumped kube-env.
type Input struct {
	Name string
	io.Reader
}

// Result is a formatted spec, which ends with Report as a comment.
type Result struct{ Spec, Report string }

// Check makes further checks on a spec that has loaded.
type Check func(*spec.Spec) hcl.Diagnostics

// setting is one attribute, or one entry or element of an attribute. With no value, it is a block.
type setting struct {
	path    string // as in addon.logging.destination
	keys    []string
	element bool // append to a list or, with keys, to a comma-separated text
	value   cty.Value
}

// change is what one variable, or one item of it, does to the spec. It is kept or left out whole.
type change struct {
	from       *variable
	item, text string
	settings   []setting
}

type omission struct {
	order     int
	what, why string
}

type conversion struct {
	environment
	changes []change
	omitted []omission
	notes   []string
}

// Convert reads the inputs in order; a later value wins. It runs nothing, and reads no variable of its own process.
func Convert(ctx context.Context, inputs []Input, check Check) (Result, error) {
	c := &conversion{environment: environment{variables: map[string]*variable{}}}
	for _, input := range inputs {
		if err := c.read(input); err != nil {
			return Result{}, err
		}
	}
	if len(c.variables) == 0 {
		return Result{}, errors.New("the input sets no variable: give lines such as NUM_NODES=3, or a dumped kube-env")
	}
	c.applyTable()
	if err := c.dropRefused(ctx, check); err != nil {
		return Result{}, err
	}
	c.reportOverridden()
	report := c.report()
	comment := strings.ReplaceAll("# "+strings.ReplaceAll(report, "\n", "\n# "), "# \n", "#\n")
	return Result{Spec: string(render(c.changes)) + "\n" + comment + "\n", Report: report}, nil
}

// prefixes are in the order in which they win, as in kube-up.
var prefixes = []string{"KUBE_GCE_", "KUBE_", ""}

func (c *conversion) applyTable() {
	waiting := slices.SortedFunc(maps.Values(c.variables), func(a, b *variable) int {
		return cmp.Compare(a.order, b.order)
	})
	// To kube-up, empty is unset.
	waiting = slices.DeleteFunc(waiting, func(v *variable) bool { return v.text == "" && v.unknown == "" })
	for _, r := range table() {
		var found []*variable
		winners := map[string]*variable{} // by the name without its prefix
		for pattern := range strings.FieldsSeq(r.names) {
			for _, prefix := range prefixes {
				waiting = slices.DeleteFunc(waiting, func(v *variable) bool {
					matches, _ := path.Match(prefix+pattern, v.name) // the table's patterns are sound
					if !matches {
						return false
					}
					name := strings.TrimPrefix(v.name, prefix)
					if winner := winners[name]; winner == nil {
						winners[name], found = v, append(found, v)
					} else if v.text != winner.text || v.unknown != "" || winner.unknown != "" {
						use{conversion: c, from: v}.omit(winner.label() + " wins over it")
					}
					return true
				})
			}
		}
		// A dump comes from a running cluster, so a variable that it lacks need not have had its default.
		if len(found) == 0 && r.unset != "" && !c.dumped {
			found = append(found, &variable{name: strings.Fields(r.names)[0], text: r.unset, implied: true})
		}
		for _, v := range found {
			switch u := (use{conversion: c, from: v, text: strings.TrimSpace(c.redacted(v))}); {
			case v.unknown != "":
				u.omit(v.unknown)
			case r.with != "" && !has(c.changes, r.with):
				u.omit("it has no effect without " + r.with)
			default:
				r.carry(u)
			}
		}
	}
	for _, v := range waiting {
		why := "it is not a kube-up setting that the spec has a place for"
		if secretName.MatchString(v.name) {
			why = notCopied
		}
		use{conversion: c, from: v}.omit(why)
	}
}

// use is one variable, or one item of its value, that is being converted.
type use struct {
	*conversion
	from       *variable
	item, text string
}

func (u use) omit(why string) {
	if u.from.implied {
		return
	}
	what := u.from.label()
	if u.item != "" && !holdsSecret(u.item) {
		what += " (" + u.item + ")"
	}
	u.omitted = append(u.omitted, omission{u.from.order, what, why})
}

// add makes a change, unless it holds a secret or contradicts an earlier variable.
func (u use) add(settings ...setting) {
	if holdsSecret(u.item) || holdsSecret(u.text) {
		u.omit(notCopied)
		return
	}
	for _, s := range settings {
		for _, earlier := range u.changes {
			if earlier.from != u.from && slices.ContainsFunc(earlier.settings, s.contradicts) {
				u.omit(fmt.Sprintf("%s sets %s otherwise", earlier.from.name, s.path))
				return
			}
		}
	}
	u.changes = append(u.changes, change{u.from, u.item, u.text, settings})
}

// reportOverridden reports the earlier values of a repeated flag or key, since the spec holds only the last. It runs
// after dropRefused, so that it never quotes a flag that the spec leaves out.
func (c *conversion) reportOverridden() {
	var kept []setting
	first := len(c.omitted)
	for _, change := range slices.Backward(c.changes) {
		overridden := func(s setting) bool { return slices.ContainsFunc(kept, s.contradicts) }
		if slices.ContainsFunc(change.settings, overridden) {
			why := fmt.Sprintf("the value %q is lost, since the spec holds only the last", change.text)
			use{conversion: c, from: change.from, item: change.item}.omit(why)
		} else {
			kept = append(kept, change.settings...)
		}
	}
	slices.Reverse(c.omitted[first:])
}

func (s setting) contradicts(other setting) bool {
	return s.path == other.path &&
		slices.Equal(s.keys, other.keys) && !s.element && !s.isBlock() && !s.value.RawEquals(other.value)
}

func (s setting) isBlock() bool { return s.value == cty.NilVal }

// has reports whether the changes give an attribute or a block.
func has(changes []change, path string) bool {
	return slices.ContainsFunc(changes, func(c change) bool {
		return slices.ContainsFunc(c.settings, func(s setting) bool { return strings.HasPrefix(s.path+".", path+".") })
	})
}

// valueAt returns what the changes give an attribute, or otherwise.
func valueAt(changes []change, path string, otherwise cty.Value) cty.Value {
	for _, c := range changes {
		for _, s := range c.settings {
			if s.path == path {
				return s.value
			}
		}
	}
	return otherwise
}

func (c *conversion) report() string {
	var needed, implied, omitted []string
	for _, r := range missing(c.changes) {
		needed = append(needed, r.name+": "+r.description)
	}
	for _, change := range c.changes {
		if change.from.implied {
			implied = append(implied, change.from.name+"="+change.from.text)
		}
	}
	all := slices.Concat(c.omitted, c.commands)
	slices.SortStableFunc(all, func(a, b omission) int { return cmp.Compare(a.order, b.order) })
	for _, o := range all {
		omitted = append(omitted, o.what+": "+o.why)
	}
	notes := append([]string{
		"kube-up opened the API and SSH to the internet. That is not carried over: set api_access, " +
			"and iap_ssh in nodes",
		"this spec builds a new cluster, and does not take over the one that kube-up built",
	}, c.notes...)

	var sections []string
	section := func(title string, lines []string) {
		for _, line := range slices.Compact(lines) {
			title += "\n  " + oneLine(line)
		}
		if len(lines) > 0 {
			sections = append(sections, title)
		}
	}
	section("Not carried over:", omitted)
	section("Not set, so kube-up's default is used:", implied)
	section("Note:", notes)
	section("The input does not give these, so their defaults are only stand-ins. Set them before you apply:", needed)
	return strings.Join(sections, "\n\n")
}

// oneLine escapes the characters that would end a comment, or act on a terminal.
func oneLine(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}
