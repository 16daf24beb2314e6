package report

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// Values are shown as YAML, but not through an encoder. An encoder folds long lines, and quotes a whole script for one
// trailing space, which makes a line diff useless.

var (
	bareText = regexp.MustCompile(`^(?:(?:--)?[A-Za-z_/]|[0-9.]+/|[0-9]+\.[0-9]+\.)(?:[\w./@=+:-]*[\w./@=+-])?$`)
	keywords = []string{"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
)

// quoteIfNeeded quotes a text unless YAML can only read it as that text. So a user's string never looks like the text
// for an unknown or a sensitive value, which is not quoted.
func quoteIfNeeded(text string) string {
	if bareText.MatchString(text) && !slices.Contains(keywords, strings.ToLower(text)) {
		return text
	}
	return strconv.Quote(text)
}

func sortedKeys(object schemas.Map) []string { return slices.Sorted(maps.Keys(object)) }

// inline renders any value on one line.
func inline(v schemas.Value) string {
	var parts []string
	switch v := v.(type) {
	case nil:
		return "null"
	case schemas.String:
		if description, ok := describePEM(string(v)); ok {
			return "(" + description + ")"
		}
		return quoteIfNeeded(abbreviate(string(v)))
	case schemas.Unknown:
		if !v.Opaque() {
			return inline(schemas.String(v.String()))
		}
	case schemas.List:
		for _, item := range v {
			parts = append(parts, inline(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case schemas.Map:
		for _, key := range sortedKeys(v) {
			parts = append(parts, quoteIfNeeded(key)+": "+inline(v[key]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(v)
}

// document returns the text of a string, or of a partly known one, that has several lines.
func document(v schemas.Value) (text string, ok bool) {
	text = schemas.Text(v)
	if unknown, ok := v.(schemas.Unknown); ok {
		text = unknown.String()
	}
	if _, isPEM := describePEM(text); isPEM {
		return "", false
	}
	text = abbreviate(text)
	return text, strings.Contains(text, "\n")
}

func hasDocument(v schemas.Value) bool {
	return schemas.AnyLeaf(v, func(leaf schemas.Value) bool {
		_, ok := document(leaf)
		return ok
	})
}

func splitLines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

// block renders a value as YAML's block style, with a line for each field and item.
func block(v schemas.Value) (lines []string) {
	if text, ok := document(v); ok {
		return splitLines(text)
	}
	switch v := v.(type) {
	case schemas.Map:
		for _, key := range sortedKeys(v) {
			lines = append(lines, nested(quoteIfNeeded(key)+":", v[key])...)
		}
	case schemas.List:
		for _, item := range v {
			itemLines := nested("-", item)
			if len(itemLines) > 1 && itemLines[0] == "-" {
				itemLines = itemLines[1:]
				itemLines[0] = "-" + itemLines[0][1:]
			}
			lines = append(lines, itemLines...)
		}
	}
	if lines == nil {
		return []string{inline(v)}
	}
	return lines
}

// nested renders a value after its key or its dash.
func nested(head string, v schemas.Value) []string {
	object, _ := v.(schemas.Map)
	list, _ := v.(schemas.List)
	switch text, isDocument := document(v); {
	case isDocument && strings.HasSuffix(text, "\n"):
		head += " |"
	case isDocument:
		head += " |-"
	case len(object)+len(list) == 0:
		return []string{head + " " + inline(v)}
	}
	lines := []string{head}
	for _, line := range block(v) {
		lines = append(lines, "  "+line)
	}
	return lines
}
