package report

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/slipway-dev/slipway/schemas"
)

const (
	contextLines = 2
	// inlineWidth is how long a list may be before each item gets a line.
	inlineWidth  = 80
	manifestAttr = "manifest"
)

// differ prints what differs between two masked trees.
type differ struct {
	*printer
	indent       int
	replacePaths [][]string // the paths that force a replacement
}

func (d differ) attributes(kind *schemas.Kind, before, after schemas.Attrs) {
	for _, name := range attributeNames(kind, before, after) {
		switch {
		case !d.Verbose && isBookkeeping(name, after[name]):
		case name == manifestAttr && !schemas.Equal(before[name], after[name]):
			d.lines([]string{name}, before[name], after[name])
		default:
			d.value([]string{name}, before[name], after[name])
		}
	}
}

// isBookkeeping reports whether a computed attribute would tell a reader nothing.
func isBookkeeping(name string, after schemas.Value) bool {
	switch name {
	case "uid", "version", "cert_pem", "public_pem":
		return after == nil || schemas.HasUnknown(after)
	}
	return name == "respelled" || name == "cluster_uid" || name == "outcome"
}

// attributeNames returns the names that either side has, in the order that the kind declares them.
func attributeNames(kind *schemas.Kind, before, after schemas.Attrs) (names []string) {
	rest := union(before, after)
	if kind != nil {
		for _, attribute := range kind.Attributes {
			if _, ok := rest[attribute.Name]; ok {
				names = append(names, attribute.Name)
				delete(rest, attribute.Name)
			}
		}
	}
	return append(names, sortedKeys(rest)...)
}

func union(a, b schemas.Map) schemas.Map {
	both := make(schemas.Map, len(a))
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

func (d differ) value(path []string, before, after schemas.Value) {
	if schemas.Equal(before, after) {
		// An equal value can force a replacement: it names an object that is itself replaced under the same name.
		forces := slices.ContainsFunc(d.replacePaths, func(forced []string) bool { return slices.Equal(forced, path) })
		if d.Verbose || forces {
			d.unchanged(path, after)
		}
		return
	}
	oldObject, wasObject := before.(schemas.Map)
	newObject, isObject := after.(schemas.Map)
	keys := sortedKeys(union(oldObject, newObject))
	if len(keys) > 0 && (wasObject || before == nil) && (isObject || after == nil) {
		for _, key := range keys {
			d.value(append(slices.Clip(path), key), oldObject[key], newObject[key])
		}
		return
	}
	switch {
	case needsLines(before) || needsLines(after):
		d.lines(path, before, after)
	case before == nil:
		d.head(green.of("+ "), path, inline(after))
	case after == nil:
		d.head(red.of("- "), path, inline(before))
	case after == changedSecret{}:
		d.head(yellow.of("~ "), path, inline(after))
	default:
		d.head(yellow.of("~ "), path, inline(before)+" -> "+inline(after))
	}
}

// needsLines reports whether a value needs lines of its own.
func needsLines(v schemas.Value) bool {
	switch v.(type) {
	case schemas.List, schemas.Map:
		if len(inline(v)) > inlineWidth {
			return true
		}
	}
	return hasDocument(v)
}

func (d differ) unchanged(path []string, v schemas.Value) {
	if !needsLines(v) {
		d.head(plain.of("  "), path, inline(v))
		return
	}
	d.head(plain.of("  "), path, "")
	d.body(d.indent+4, block(v))
}

func (p *printer) body(indent int, lines []string) {
	for _, line := range lines {
		p.line(indent, plain.of(line))
	}
}

// head prints the line that names a part of an attribute, with its value if that fits on the line.
func (d differ) head(mark span, path []string, value string) {
	spans := []span{mark, plain.of(Path(path) + ":" + prefixed(" ", value))}
	if slices.ContainsFunc(d.replacePaths, func(forced []string) bool {
		n := min(len(forced), len(path))
		return slices.Equal(forced[:n], path[:n])
	}) {
		spans = append(spans, red.of("  # forces replacement"))
	}
	d.line(d.indent, spans...)
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

// Path returns the name that a diff gives to a part of an attribute.
func Path(path []string) string {
	var out strings.Builder
	for i, key := range path {
		switch {
		case !bareKey.MatchString(key):
			out.WriteString("[" + strconv.Quote(key) + "]")
		case i > 0:
			out.WriteString("." + key)
		default:
			out.WriteString(key)
		}
	}
	return out.String()
}

// lines prints a line diff.
func (d differ) lines(path []string, before, after schemas.Value) {
	mark := yellow.of("~ ")
	var oldText, newText string
	if before == nil {
		mark = green.of("+ ")
	} else {
		oldText = strings.Join(block(before), "\n") + "\n"
	}
	if after == nil {
		mark = red.of("- ")
	} else {
		newText = strings.Join(block(markGaps(after)), "\n") + "\n"
	}
	switch {
	case schemas.HasUnknown(after) && (oldText == newText || nothingKnown(after)):
		d.head(mark, path, schemas.UnknownText)
		return
	case oldText == newText:
		d.head(mark, path, "(differs only in white space, or in the order of sensitive values)")
		return
	}
	d.head(mark, path, "")

	engine := diffmatchpatch.New()
	oldRunes, newRunes, table := engine.DiffLinesToRunes(oldText, newText)
	hunks := engine.DiffCharsToLines(engine.DiffMainRunes(oldRunes, newRunes, false), table)
	for i, hunk := range hunks {
		if hunk.Text == "" {
			continue
		}
		lines := splitLines(showGaps(hunk.Text))
		switch hunk.Type {
		case diffmatchpatch.DiffEqual:
			d.context(lines, i > 0, i < len(hunks)-1)
		case diffmatchpatch.DiffDelete:
			d.marked(red, "- ", lines)
		case diffmatchpatch.DiffInsert:
			d.marked(green, "+ ", lines)
		}
	}
}

// nothingKnown reports whether a value is unknown, but for the newline that may end it.
func nothingKnown(v schemas.Value) bool {
	unknown, ok := v.(schemas.Unknown)
	return ok && (unknown.Opaque() || slices.Equal(unknown.Known, []string{"", "\n"}))
}

// markGaps turns each partly known text into a string with schemas.Gap in its gaps. A line with a gap then differs
// from every line that a user wrote, even one that will be printed the same.
func markGaps(v schemas.Value) schemas.Value {
	return schemas.MapLeaves(v, func(leaf schemas.Value) schemas.Value {
		if unknown, ok := leaf.(schemas.Unknown); ok && !unknown.Opaque() {
			return schemas.String(unknown.Text())
		}
		return leaf
	})
}

// showGaps makes the rendering of a value from markGaps fit to print.
func showGaps(text string) string { return strings.ReplaceAll(text, schemas.Gap, schemas.UnknownText) }

func (d differ) marked(c color, mark string, lines []string) {
	for _, line := range lines {
		d.line(d.indent+4, c.of(mark+line))
	}
}

// context prints the unchanged lines that are next to a change, and counts the others.
func (d differ) context(lines []string, followsChange, precedesChange bool) {
	var first, last int
	if followsChange {
		first = contextLines
	}
	if precedesChange {
		last = contextLines
	}
	left := len(lines) - first - last
	if d.Verbose || left < 2 {
		d.marked(plain, "  ", lines)
		return
	}
	d.marked(plain, "  ", lines[:first])
	d.marked(faint, "  ", []string{"... " + count(left, "unchanged line")})
	d.marked(plain, "  ", lines[len(lines)-last:])
}
