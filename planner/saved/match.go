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
	case schemas.Map:
		object, isObject := now.(schemas.Map)
		if !isObject {
			break
		}
		for _, key := range keysOf(p, object) {
			found = append(found, mismatches(append(slices.Clip(path), key), p[key], object[key], set)...)
		}
		return found
	case schemas.List:
		list, isList := now.(schemas.List)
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
func within(items, others schemas.List, like func(other, item schemas.Value) bool) bool {
	return !slices.ContainsFunc(items, func(item schemas.Value) bool {
		return !slices.ContainsFunc(others, func(other schemas.Value) bool { return like(other, item) })
	})
}

func keysOf(a, b schemas.Map) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// filling is what may take a gap's place: part of one line, or a PEM block. So no line can be added unseen.
const filling = `[^\n]*(?:\s*-----BEGIN [A-Z ]+-----[\sA-Za-z0-9+/=]*-----END [A-Z ]+-----\s*|\n[\sA-Za-z0-9+/=]*-----END [A-Z ]+-----\s*)?`

// fillsIn reports whether a value has the promised text around its gaps.
func fillsIn(promised schemas.Unknown, now schemas.Value) bool {
	if promised.Opaque() {
		return true
	}
	text, isText := now.(schemas.String)
	if unknown, ok := now.(schemas.Unknown); ok {
		text, isText = schemas.String(strings.Join(unquoted(unknown), schemas.Gap)), true
	}
	known := unquoted(promised)
	for i, part := range known {
		known[i] = regexp.QuoteMeta(part)
	}
	pattern, err := regexp.Compile(`\A` + strings.Join(known, filling) + `\z`)
	return isText && err == nil && pattern.MatchString(string(text))
}

var quoteBeforeGap, quoteAfterGap = regexp.MustCompile(`['"]\z`), regexp.MustCompile(`\A['"]`)

// unquoted returns the known parts without the quotes around each gap, since YAML may quote the gap and not its value.
func unquoted(u schemas.Unknown) []string {
	parts := slices.Clone(u.Known)
	for i := 1; i < len(parts); i++ {
		parts[i-1], parts[i] = quoteBeforeGap.ReplaceAllString(parts[i-1], ""), quoteAfterGap.ReplaceAllString(parts[i], "")
	}
	return parts
}

// spelledOut reports whether the spec now has a plain value, which could be anything, where the plan had an unknown one.
func spelledOut(promised, source schemas.Value) bool {
	source = schemas.Reveal(source)
	if schemas.Is[schemas.Expr](source) {
		return false
	}
	if object, ok := promised.(schemas.Map); ok {
		sources, _ := source.(schemas.Map)
		return slices.ContainsFunc(keysOf(object, nil), func(key string) bool { return spelledOut(object[key], sources[key]) })
	}
	if list, ok := promised.(schemas.List); ok {
		// Sets are sorted, so items are only counted.
		sources, _ := source.(schemas.List)
		return countIf(sources, schemas.HasExpr) < countIf(list, schemas.HasUnknown)
	}
	return schemas.HasUnknown(promised)
}

func countIf(items schemas.List, test func(schemas.Value) bool) (n int) {
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}
