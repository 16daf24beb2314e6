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

// mismatches compares a saved value with a new one. Any value matches a sensitive one, and an unknown one promises only
// the known parts of its text. In a set, order does not matter.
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
			reversed := func(now, promised schemas.Value) bool { return same(promised, now) }
			ok = len(list) <= len(p) && eachMatches(list, p, same) && eachMatches(p, list, reversed)
		}
	case schemas.Unknown:
		ok = fillsGaps(p, now)
	default:
		ok = report.Masked(promised) && now != nil || schemas.Equal(promised, now) && !schemas.HasSecret(now)
	}
	if ok {
		return nil
	}
	return []mismatch{{path, promised, now}}
}

// eachMatches reports whether each item is like at least one of the others.
func eachMatches(items, others schemas.List, like func(other, item schemas.Value) bool) bool {
	return !slices.ContainsFunc(items, func(item schemas.Value) bool {
		return !slices.ContainsFunc(others, func(other schemas.Value) bool { return like(other, item) })
	})
}

func keysOf(a, b schemas.Map) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// gapPattern matches what may fill a gap: part of one line, or a PEM block. So no line can be added unreviewed.
const gapPattern = `[^\n]*(?:(?:\s*-----BEGIN [A-Z ]+-----|\n)[\sA-Za-z0-9+/=]*-----END [A-Z ]+-----\s*)?`

// fillsGaps reports whether a value has the promised text around its gaps.
func fillsGaps(promised schemas.Unknown, now schemas.Value) bool {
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
	pattern, err := regexp.Compile(`\A` + strings.Join(known, gapPattern) + `\z`)
	return isText && err == nil && pattern.MatchString(string(text))
}

var quoteBeforeGap, quoteAfterGap = regexp.MustCompile(`['"]\z`), regexp.MustCompile(`\A['"]`)

// unquoted returns the known parts without the quotes around each gap, since YAML may quote the gap and not its value.
func unquoted(u schemas.Unknown) []string {
	parts := slices.Clone(u.Known)
	for i := 1; i < len(parts); i++ {
		parts[i-1] = quoteBeforeGap.ReplaceAllString(parts[i-1], "")
		parts[i] = quoteAfterGap.ReplaceAllString(parts[i], "")
	}
	return parts
}

// isLiteralNow reports whether the spec now has a literal where the saved plan had an unknown value. The literal could
// be anything, and has not been reviewed.
func isLiteralNow(promised, source schemas.Value) bool {
	source = schemas.Reveal(source)
	if schemas.Is[schemas.Expr](source) {
		return false
	}
	if object, ok := promised.(schemas.Map); ok {
		sources, _ := source.(schemas.Map)
		literal := func(key string) bool { return isLiteralNow(object[key], sources[key]) }
		return slices.ContainsFunc(keysOf(object, nil), literal)
	}
	if list, ok := promised.(schemas.List); ok {
		// The items of a set have been sorted, so they cannot be paired with their sources. Count them instead.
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
