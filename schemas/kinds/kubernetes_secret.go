package kinds

import (
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

// IsSecret reports whether a manifest is a Secret, or was meant as one and has its type misspelt.
func IsSecret(manifest schemas.Map) bool {
	kind := strings.TrimSuffix(strings.ToLower(manifest.Text("kind")), "s")
	custom := Object{Manifest: manifest}.Identity().Custom()
	return kind == "secret" && (!custom || manifest["data"] != nil || manifest["stringData"] != nil)
}

// hideSecret returns a Secret's manifest with every value hidden except its identity, type and immutable flag. It hides
// more than data, since people and tools also put secrets in annotations and misspelt fields.
func hideSecret(manifest schemas.Map) schemas.Map {
	out := make(schemas.Map, len(manifest))
	for name, value := range manifest {
		isText, isFlag := schemas.Is[schemas.String](value), schemas.Is[schemas.Bool](value)
		switch {
		case isText && (name == "apiVersion" || name == "kind" || name == "type"), isFlag && name == "immutable":
			out[name] = value
		case name == "data", name == "stringData":
			out[name] = hideEntries(value, func(_ string, entry schemas.Value) schemas.Value {
				return hideData(entry, name == "data")
			})
		case name == "metadata":
			out[name] = hideEntries(value, func(field string, value schemas.Value) schemas.Value {
				if field == "name" || field == "namespace" {
					return value
				}
				return schemas.MapLeaves(value, hideLeaf)
			})
		default:
			out[name] = hideLeaf(value)
		}
	}
	return out
}

// hideEntries hides each value of a map and leaves its keys visible. It hides anything but a map whole.
func hideEntries(value schemas.Value, hide func(key string, entry schemas.Value) schemas.Value) schemas.Value {
	if secret, whole := value.(schemas.Secret); whole {
		if entries, ok := schemas.Reveal(secret).(schemas.Map); ok {
			value = entries
		}
	}
	entries, ok := value.(schemas.Map)
	if !ok {
		return hideLeaf(value)
	}
	out := make(schemas.Map, len(entries))
	for key, entry := range entries {
		out[key] = hide(key, entry)
	}
	return out
}

func hideLeaf(value schemas.Value) schemas.Value {
	switch value.(type) {
	case nil, schemas.Secret, schemas.Unknown:
		return value
	}
	return schemas.NewSecret(value)
}

// hideData hides one entry of data or stringData, in the form that the server returns: "" for null, and base64 without
// line breaks.
func hideData(entry schemas.Value, base64 bool) schemas.Value {
	switch value := schemas.Reveal(entry).(type) {
	case nil:
		entry = schemas.String("")
	case schemas.String:
		if base64 {
			entry = schemas.String(lineBreaks.Replace(string(value)))
		}
	}
	return hideLeaf(entry)
}

var lineBreaks = strings.NewReplacer("\n", "", "\r", "")
