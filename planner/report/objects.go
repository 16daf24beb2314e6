package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (f facts) at(path ...string) facts { return facts(schemas.Map(f).Map(path...)) }

func (f facts) each(name string) (items []facts) {
	for _, item := range f.list(name) {
		fields, _ := item.(schemas.Map)
		items = append(items, facts(fields))
	}
	return items
}

// openedPorts says which ports a Kubernetes object opens beyond the cluster's own network, if any.
func openedPorts(manifest facts) string {
	spec := manifest.at("spec")
	var ports []string
	if how := spec.get("type"); manifest["kind"] == schemas.String("Service") && (how == "NodePort" || how == "LoadBalancer" || spec["externalIPs"] != nil) {
		for _, port := range spec.each("ports") {
			ports = append(ports, port.get("port")+labelled(":", port.get("nodePort")))
		}
		return phrases(how, spec.get("externalIPs")) + " on port " + strings.Join(ports, ", ")
	}
	for _, pod := range []facts{spec, spec.at("template", "spec"), spec.at("jobTemplate", "spec", "template", "spec")} {
		for _, container := range append(pod.each("initContainers"), pod.each("containers")...) {
			for _, port := range container.each("ports") {
				if pod["hostNetwork"] == schemas.Bool(true) {
					ports = append(ports, port.get("containerPort"))
				} else if port["hostPort"] != nil {
					ports = append(ports, port.get("hostPort"))
				}
			}
		}
	}
	return labelled("host port ", strings.Join(ports, ", "))
}

// abridge returns two sides of a change with each schema of a CustomResourceDefinition cut down to what changes in it.
func abridge(before, after schemas.Attrs) (_, _ schemas.Attrs) {
	if kinds.IdentityOf(before).Type() != kinds.DefinitionType && kinds.IdentityOf(after).Type() != kinds.DefinitionType {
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
			case path != "" && (old[version][parent] == nil || fields[parent] == nil): // its parent says it all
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
			// The server drops from every object what is removed, so each of those is named.
			if rest := len(paths) - listedFields; how == "reworded" {
				digest[how] = schemas.Int(len(paths))
			} else if digest[how] = paths; rest > 0 && how != "removed" {
				digest[how] = append(paths[:listedFields], schemas.String(fmt.Sprintf("and %d more", rest)))
			}
		}
		return digest
	})
}

const listedFields = 5

func withoutDescription(field schemas.Value) schemas.Value {
	rest := maps.Clone(field.(schemas.Map))
	delete(rest, "description")
	return rest
}

// withSchemas returns a definition with something else in the place of each version's schema.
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
			versions[i] = union(version, schemas.Map{"schema": replace(facts(version).get("name"), fields)})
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

// casualties lists what a deletion takes with it. What controllers made is only counted.
func (p *printer) casualties(casualties []schemas.Casualty) {
	made := map[string]int{}
	for _, c := range casualties {
		switch {
		case c.Data:
			p.prose(detailIndent, aboutIndent, red.of("- "), plain.of(c.ID), alarm.of("  goes with it, and holds data"))
		case c.Origin == schemas.Foreign:
			p.prose(detailIndent, aboutIndent, red.of("- "), plain.of(c.ID), alarm.of("  goes with it, and is not Slipway's"))
		case c.Origin == schemas.Derived && !p.Verbose:
			made[kinds.ParseIdentity(c.ID).Kind]++
		case c.Origin == schemas.Derived || p.Verbose:
			p.prose(detailIndent, aboutIndent, red.of("- "), plain.of(c.ID), faint.of("  goes with it"))
		}
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(made)) {
		counts = append(counts, fmt.Sprint(made[kind], " ", kind))
	}
	if counts != nil {
		p.prose(detailIndent, aboutIndent, red.of("- "), plain.of(phrases(counts...)), faint.of("  that controllers made for it"))
	}
}
