package drift

import (
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// ignoreList holds patterns of the form OBJECT or OBJECT:FIELD.
type ignoreList []string

// trim removes the ignored fields from a finding, and reports whether anything is left of it. An Unreadable finding is
// never ignored, so that no pattern can make a failed check look clean.
func (l ignoreList) trim(f *Finding) (kept bool) {
	if len(l) == 0 || f.Kind == Unreadable {
		return true
	}
	names := []string{f.Name, f.Block}
	if f.Address != (schemas.Address{}) {
		names = append(names, f.Address.String(), f.Address.Whole().String())
		for _, module := range f.Address.Module.Groups() {
			names = append(names, module.Name)
		}
	}
	matchesObject := func(pattern string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name != "" && matches(pattern, name) })
	}
	had := len(f.Fields)
	for _, pattern := range l {
		// Try the whole pattern first, since the name of a Kubernetes object may hold a colon.
		if matchesObject(pattern) {
			return false
		}
		if i := strings.LastIndexByte(pattern, ':'); i >= 0 && matchesObject(pattern[:i]) {
			f.Fields = slices.DeleteFunc(f.Fields, func(field Field) bool {
				return matches(pattern[i+1:], field.Path) || matches(pattern[i+1:]+".*", field.Path)
			})
		}
	}
	return had == 0 || len(f.Fields) > 0
}

// matches reports whether a text fits a pattern, in which * stands for any text. Nothing else is special, since
// addresses are full of brackets and slashes.
func matches(pattern, text string) bool {
	parts := strings.Split(pattern, "*")
	text, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return ok && text == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, text, ok = strings.Cut(text, part)
		}
	}
	return ok && strings.HasSuffix(text, parts[len(parts)-1])
}
