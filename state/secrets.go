package state

import (
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
)

// A secret is stored as the text schemas.SecretText. A user's own string may read the same, so a document that holds
// such a string lists its path under "literal_texts".

const secretText = schemas.String(schemas.SecretText)

// literalTexts returns the paths of the user's strings that read like a stored secret.
func literalTexts(records []schemas.Record, outputs schemas.Attrs) (paths []string) {
	eachSecretText(records, outputs, func(path string, _ func()) { paths = append(paths, path) })
	slices.Sort(paths)
	return paths
}

// restoreSecrets replaces each stored secret of a freshly decoded document with a redacted Secret, in place. literals
// are the sorted paths to leave as text.
func restoreSecrets(records []schemas.Record, outputs schemas.Attrs, literals []string) {
	eachSecretText(records, outputs, func(path string, redact func()) {
		if _, literal := slices.BinarySearch(literals, path); !literal {
			redact()
		}
	})
}

// eachSecretText visits each string that reads like a stored secret, with a function that puts a Secret in its place.
func eachSecretText(records []schemas.Record, outputs schemas.Attrs, visit func(path string, redact func())) {
	hasSecretText := func(v schemas.Value) bool {
		return schemas.AnyLeaf(v, func(leaf schemas.Value) bool { return leaf == secretText })
	}
	var walk func(path string, v schemas.Value, redact func())
	walk = func(path string, v schemas.Value, redact func()) {
		if !hasSecretText(v) {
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
		if hasSecretText(record.Attrs) {
			walk(record.Address.String()+record.Key().Retired, record.Attrs, nil)
		}
	}
}
