package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// abridgeSchemas replaces each schema of a CustomResourceDefinition, on both sides of a change, with a count of its
// fields and a list of those that change. It leaves other objects as they are.
func abridgeSchemas(before, after schemas.Attrs) (_, _ schemas.Attrs) {
	isCRD := func(attrs schemas.Attrs) bool { return kinds.IdentityOf(attrs).Type() == kinds.DefinitionType }
	if !isCRD(before) && !isCRD(after) {
		return before, after
	}
	old := map[string]schemas.Map{}
	before = withSchemas(before, func(version string, fields schemas.Map) schemas.Value {
		old[version] = fields
		return schemas.Map{"fields": schemas.Int(len(fields) - 1)}
	})
	return before, withSchemas(after, func(version string, fields schemas.Map) schemas.Value {
		digest := schemas.Map{"fields": schemas.Int(len(fields) - 1)}
		if old[version] == nil {
			return digest
		}
		changes := map[string]schemas.List{}
		for _, path := range sortedKeys(union(old[version], fields)) {
			parent := path[:max(strings.LastIndexByte(path, '.'), 0)]
			switch was, is := old[version][path], fields[path]; {
			case path != "" && (old[version][parent] == nil || fields[parent] == nil): // only its parent is listed
			case was == nil:
				changes["added"] = append(changes["added"], schemas.String(path))
			case is == nil:
				changes["removed"] = append(changes["removed"], schemas.String(path))
			case !schemas.Equal(withoutDescription(was), withoutDescription(is)):
				changes["changed"] = append(changes["changed"], schemas.String(path))
			case !schemas.Equal(was, is):
				changes["reworded"] = append(changes["reworded"], schemas.String(path))
			}
		}
		for how, paths := range changes {
			// Name every removed field, since the server drops it from all objects of the kind.
			if rest := len(paths) - maxListedFields; how == "reworded" {
				digest[how] = schemas.Int(len(paths))
			} else if digest[how] = paths; rest > 0 && how != "removed" {
				digest[how] = append(paths[:maxListedFields], schemas.String(fmt.Sprintf("and %d more", rest)))
			}
		}
		return digest
	})
}

const maxListedFields = 5

func withoutDescription(field schemas.Value) schemas.Value {
	rest := maps.Clone(field.(schemas.Map))
	delete(rest, "description")
	return rest
}

// withSchemas returns a copy of a CustomResourceDefinition's attributes with each version's schema replaced.
func withSchemas(attrs schemas.Attrs, replace func(version string, fields schemas.Map) schemas.Value) schemas.Attrs {
	spec := attrs.Map(manifestAttr, "spec")
	versions := slices.Clone(spec.List("versions"))
	if versions == nil {
		return attrs
	}
	for i, item := range versions {
		version, _ := item.(schemas.Map)
		if schema := version.Map("schema", "openAPIV3Schema"); schema != nil {
			fields := schemas.Map{}
			collectFields(fields, "", schema)
			versions[i] = union(version, schemas.Map{"schema": replace(describer(version).get("name"), fields)})
		}
	}
	manifest := union(kinds.ManifestOf(attrs), schemas.Map{"spec": union(spec, schemas.Map{"versions": versions})})
	return union(attrs, schemas.Map{manifestAttr: manifest})
}

// collectFields maps the path of each field of a schema to what the schema says of that field alone.
func collectFields(fields schemas.Map, path string, schema schemas.Map) {
	var own func(schema schemas.Map) schemas.Map
	own = func(schema schemas.Map) schemas.Map {
		rest := maps.Clone(schema)
		delete(rest, "properties")
		for name := range schema.Map("properties") {
			child := strings.TrimPrefix(path+"."+strings.ReplaceAll(name, ".", "_"), ".")
			collectFields(fields, child, schema.Map("properties", name))
		}
		for _, name := range []string{"items", "additionalProperties"} {
			if inner := schema.Map(name); inner != nil {
				rest[name] = own(inner)
			}
		}
		return rest
	}
	fields[path] = own(schema)
}
