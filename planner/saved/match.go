package saved

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
)

// mismatch is a place where a value is not as promised.
type mismatch struct {
	path          []string
	promised, now schemas.Value
}

// mismatches compares a saved value with a new one. A sensitive value promises nothing, and an unknown one only the
// parts of its text that were known. In a set, order means nothing.
func mismatches(path []string, promised, now schemas.Value, set bool) (found []mismatch) {
	same := func(promised, now schemas.Value) bool { return mismatches(nil, promised, now, set) == nil }
	ok := false
	switch p := promised.(type) {
	case map[string]schemas.Value:
		object, isObject := now.(map[string]schemas.Value)
		if !isObject {
			break
		}
		for _, key := range keysOf(p, object) {
			found = append(found, mismatches(append(slices.Clip(path), key), p[key], object[key], set)...)
		}
		return found
	case []schemas.Value:
		list, isList := now.([]schemas.Value)
		if ok = isList && slices.EqualFunc(p, list, same); !ok && isList && set {
			ok = len(list) <= len(p) && within(list, p, same) && within(p, list, func(now, promised schemas.Value) bool { return same(promised, now) })
		}
	case schemas.Unknown:
		ok = fillsIn(p, now)
	default:
		ok = report.Masked(promised) && now != nil || schemas.Equal(promised, now) && !schemas.HasSecret(now)
	}
	if ok {
		return nil
	}
	return []mismatch{{path, promised, now}}
}

// within reports whether each item has its like among the others.
func within(items, others []schemas.Value, like func(other, item schemas.Value) bool) bool {
	return !slices.ContainsFunc(items, func(item schemas.Value) bool {
		return !slices.ContainsFunc(others, func(other schemas.Value) bool { return like(other, item) })
	})
}

func keysOf(a, b map[string]schemas.Value) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// gap finds what was unknown. YAML may have folded the words, or quoted them and not the value.
var gap = regexp.MustCompile(`['"]?` + strings.ReplaceAll(regexp.QuoteMeta(schemas.UnknownText), " ", `\s+`) + `['"]?`)

// filling is what may take a gap's place: part of one line, or a PEM block. So no line can be added unseen.
const filling = `[^\n]*(?:\s*-----BEGIN [A-Z ]+-----[\sA-Za-z0-9+/=]*-----END [A-Z ]+-----\s*|\n[\sA-Za-z0-9+/=]*-----END [A-Z ]+-----\s*)?`

func fillsIn(promised schemas.Unknown, now schemas.Value) bool {
	text, isText := now.(string)
	if unknown, ok := now.(schemas.Unknown); ok {
		text, isText = unknown.Preview, true
	}
	if promised.String() == schemas.UnknownText || text == promised.Preview {
		return true
	}
	known := gap.Split(promised.Preview, -1)
	for i, part := range known {
		known[i] = regexp.QuoteMeta(part)
	}
	pattern, err := regexp.Compile(`\A` + strings.Join(known, filling) + `\z`)
	return isText && err == nil && pattern.MatchString(gap.ReplaceAllString(text, "?"))
}

// spelledOut reports whether the spec now has a plain value, which could be anything, where the plan had an unknown one.
func spelledOut(promised, source schemas.Value) bool {
	source = schemas.Reveal(source)
	if text, _ := source.(string); schemas.HasPlaceholder(text) {
		return false
	}
	if object, ok := promised.(map[string]schemas.Value); ok {
		sources, _ := source.(map[string]schemas.Value)
		return slices.ContainsFunc(keysOf(object, nil), func(key string) bool { return spelledOut(object[key], sources[key]) })
	}
	if list, ok := promised.([]schemas.Value); ok {
		// Sets are sorted, so items are only counted.
		sources, _ := source.([]schemas.Value)
		return countIf(sources, deferred) < countIf(list, schemas.HasUnknown)
	}
	return schemas.HasUnknown(promised)
}

func deferred(v schemas.Value) bool {
	return schemas.AnyLeaf(v, func(leaf schemas.Value) bool {
		text, _ := leaf.(string)
		return schemas.HasPlaceholder(text)
	})
}

func countIf(items []schemas.Value, test func(schemas.Value) bool) (n int) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}
