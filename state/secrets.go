package state

import (
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// A secret is stored as the text schemas.SecretText. A user's own string may read the same, so a document that holds
// such a string lists its path under "literal_texts".

const masked = schemas.String(schemas.SecretText)

// literalTexts returns the paths of the user's strings that read like a stored secret.
func literalTexts(records []schemas.Record, outputs schemas.Attrs) (paths []string) {
	eachMasked(records, outputs, func(path string, _ func()) { paths = append(paths, path) })
	slices.Sort(paths)
	return paths
}

// restoreSecrets turns the stored secrets of a document that was just decoded into redacted ones, in place.
func restoreSecrets(records []schemas.Record, outputs schemas.Attrs, literals []string) {
	eachMasked(records, outputs, func(path string, redact func()) {
		if _, literal := slices.BinarySearch(literals, path); !literal {
			redact()
		}
	})
}

// eachMasked visits each string that reads like a stored secret, with a function that puts a Secret in its place.
func eachMasked(records []schemas.Record, outputs schemas.Attrs, visit func(path string, redact func())) {
	hasMasked := func(v schemas.Value) bool {
		return schemas.AnyLeaf(v, func(leaf schemas.Value) bool { return leaf == masked })
	}
	var walk func(path string, v schemas.Value, redact func())
	walk = func(path string, v schemas.Value, redact func()) {
		if !hasMasked(v) {
			return
		}
		switch v := v.(type) {
		case schemas.Map:
			for key, child := range v {
				walk(fmt.Sprintf("%s[%q]", path, key), child, func() { v[key] = schemas.Secret{} })
			}
		case schemas.List:
			for i, child := range v {
				walk(fmt.Sprintf("%s[%d]", path, i), child, func() { v[i] = schemas.Secret{} })
			}
		default:
			visit(path, redact)
		}
	}
	walk("outputs", outputs, nil)
	for _, record := range records {
		if hasMasked(record.Attrs) {
			walk(record.Address.String()+record.Key().Retired, record.Attrs, nil)
		}
	}
}
