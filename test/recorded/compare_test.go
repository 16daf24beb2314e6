//go:build recorded

package recorded_test

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// flatten gives the values of each field by its dotted path. The items of a list share one path, since the sandbox
// reorders sets on purpose.
func flatten(at string, value any, into map[string][]string) {
	switch v := value.(type) {
	case object:
		for name, inner := range v {
			flatten(at+"."+name, inner, into)
		}
	case []any:
		for _, item := range v {
			flatten(at, item, into)
		}
	default:
		into[at] = append(into[at], fmt.Sprint(v))
	}
}

// differences compares the sandbox's reply with Google's.
func differences(collection string, google, sandbox object) (found []string) {
	want, got := map[string][]string{}, map[string][]string{}
	flatten(collection, google, want)
	flatten(collection, sandbox, got)
	fields := maps.Clone(want)
	maps.Copy(fields, got)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		w, g := normalise(field, want[field]), normalise(field, got[field])
		if !slices.Equal(w, g) && !incomparable.MatchString(field) && (len(g) > 0 || !unmodelled.MatchString(field)) {
			found = append(found, fmt.Sprintf("%s is %.100q at Google and %.100q in the sandbox", field, w, g))
		}
	}
	return found
}

var namesake = regexp.MustCompile(`--n\d+`)

func normalise(field string, values []string) (out []string) {
	for _, value := range values {
		if arbitrary.MatchString(field) {
			value = "*"
		}
		if field == "operations.status" && value == "PENDING" {
			value = "RUNNING"
		}
		out = append(out, namesake.ReplaceAllString(value, ""))
	}
	slices.Sort(out)
	return out
}

// strip takes the fields that the sandbox does not model out of a request.
func strip(at string, value any) (stripped bool) {
	switch v := value.(type) {
	case object:
		for name, inner := range v {
			if unmodelled.MatchString(at + "." + name) {
				delete(v, name)
				stripped = true
			} else if strip(at+"."+name, inner) {
				stripped = true
			}
		}
	case []any:
		for _, item := range v {
			stripped = strip(at, item) || stripped
		}
	}
	return stripped
}

// fieldPattern matches the paths in a list, and whatever lies under them. A * stands for any start.
func fieldPattern(paths string) *regexp.Regexp {
	choices := strings.NewReplacer(".", `\.`, "*", ".*").Replace(strings.Join(strings.Fields(paths), "|"))
	return regexp.MustCompile(`^(` + choices + `)(\.|$)`)
}
