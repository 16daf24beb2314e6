package manifests

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// secretProblems checks a Secret's structure before the plan's own checks can quote it. A typing mistake can turn a
// value into a key, so a key that is not valid is never quoted.
func secretProblems(secret schemas.Map) (problems []*lang.Problem) {
	const entryFix = "write each entry as KEY: VALUE, with a space after the colon"
	add := func(fix, format string, args ...any) {
		problems = append(problems, lang.Problemf(fix, format, args...))
	}
	metadata, _ := schemas.Reveal(secret["metadata"]).(schemas.Map)
	if hasUnquotableField(secret, metadata) {
		add("check the indentation, and the spelling of type, data, stringData and what is in metadata",
			"the Secret has an unknown field (it is hidden, since it may be part of a value)")
	}
	for _, name := range []string{"labels", "annotations"} {
		for key := range metadata.Map(name) {
			if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
				add(entryFix, "a key of metadata.%s is not valid (it is hidden, since it may hold a value)", name)
				break
			}
		}
	}
	for _, name := range []string{"data", "stringData"} {
		value := schemas.Reveal(secret[name])
		entries, isMap := value.(schemas.Map)
		if !isMap && value != nil && !isPlaceholder(value) && !schemas.Is[schemas.Secret](value) {
			add(entryFix, "%s is not a map", name)
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			text, isText := entries[key].(schemas.String)
			switch {
			case len(validation.IsConfigMapKey(key)) > 0:
				add("use only letters, digits, -, _ and . in a key, and put a space after its colon",
					"a key of %s is not valid (it is hidden, since it may hold a value)", name)
			case schemas.Is[schemas.Secret](entries[key]): // a generated value that this user may not read
			case !isText && entries[key] != nil:
				add(quoteFix, "%s.%s is not text", name, key)
			case name == "data" && !isPlaceholder(text) && !isBase64(string(text)):
				add("encode it, or move it to stringData", "data.%s is not base64", key)
			}
		}
	}
	return problems
}

// quotableField matches the errors about unknown fields that are plainly misspelt or misplaced, and so hold no value.
var quotableField = regexp.MustCompile(
	`(?i)"(metadata\.)?(string_?datas?|datas?|type|immutable|spec|name|namespace|labels?|annotations?)"$`)

// hasUnquotableField reports whether a Secret has an unknown field whose name may be part of a value.
func hasUnquotableField(secret, metadata schemas.Map) bool {
	shape := keysOnly(secret)
	shape["apiVersion"], shape["kind"] = schemas.String("v1"), schemas.String("Secret")
	shape["metadata"] = keysOnly(metadata)
	delete(shape, "status")
	_, unknown, _ := builtin.Decode(shape)
	return slices.ContainsFunc(unknown, func(err error) bool { return !quotableField.MatchString(err.Error()) })
}

func keysOnly(fields schemas.Map) schemas.Map {
	keys := make(schemas.Map, len(fields))
	for key := range fields {
		keys[key] = nil
	}
	return keys
}

func isBase64(text string) bool {
	_, err := base64.StdEncoding.DecodeString(text)
	return err == nil
}
