package addons

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
)

//go:embed *.yaml
var files embed.FS

type tree = map[string]schemas.Value

// manifest is an addon while it is being completed. It gathers errors, so that addons need no checks.
type manifest struct {
	Addon
	formulas schemas.Formulas
	err      error
}

func load(name string, formulas schemas.Formulas) *manifest {
	m := &manifest{formulas: formulas}
	text, err := files.ReadFile(name + ".yaml")
	m.fail(err)
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var object tree
		data, err := yaml.YAMLToJSONStrict([]byte(document))
		if err == nil {
			err = strictjson.UnmarshalCaseSensitivePreserveInts(data, &object)
		}
		m.fail(err)
		m.Objects = append(m.Objects, object)
	}
	return m
}

func (m *manifest) fail(err error) { m.err = errors.Join(m.err, err) }

// fill replaces each ${NAME} in the objects' strings with its value. A value is never searched for further names.
func (m *manifest) fill(values map[string]string) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] == "" {
			m.fail(fmt.Errorf("it needs the cluster's %s, so it works only with a control_plane block", name))
		}
		pairs = append(pairs, "${"+name+"}", values[name])
	}
	replacer := strings.NewReplacer(pairs...)
	for i, object := range m.Objects {
		m.Objects[i] = schemas.MapLeaves(object, func(leaf schemas.Value) schemas.Value {
			if text, ok := leaf.(string); ok {
				return replacer.Replace(text)
			}
			return leaf
		}).(tree)
	}
}

// object finds an object by Kind/name.
func (m *manifest) object(key string) tree {
	kind, name, _ := strings.Cut(key, "/")
	for _, object := range m.Objects {
		if object["kind"] == kind && at(object, "metadata")["name"] == name {
			return object
		}
	}
	m.fail(fmt.Errorf("its manifest has no %s", key))
	return tree{}
}

// container finds a container of a workload by name.
func (m *manifest) container(workload, name string) tree {
	containers, _ := at(m.object(workload), "spec", "template", "spec")["containers"].([]schemas.Value)
	for _, item := range containers {
		if container, ok := item.(tree); ok && container["name"] == name {
			return container
		}
	}
	m.fail(fmt.Errorf("%s has no container %s", workload, name))
	return tree{}
}

// rollWith makes a workload's pods restart when a ConfigMap that they read only at start changes.
func (m *manifest) rollWith(workload, configMap string) {
	data := at(m.object(configMap), "data")
	var content []string
	for _, key := range slices.Sorted(maps.Keys(data)) {
		content = append(content, key, fmt.Sprint(data[key]))
	}
	sum := checksum(content)
	if slices.ContainsFunc(content, schemas.Deferred) {
		sum = m.formulas.Add(schemas.Formula{
			Inputs:  content,
			Compute: func(content []string) (schemas.Value, error) { return checksum(content), nil },
		})
	}
	at(m.object(workload), "spec", "template", "metadata", "annotations")["slipway.dev/config-checksum"] = sum
}

func checksum(content []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", content))
	return fmt.Sprintf("%x", sum[:8])
}

func addArgs(container tree, args ...schemas.Value) {
	present, _ := container["args"].([]schemas.Value)
	container["args"] = append(present, args...)
}

// at returns the map at a path, and makes it if it is missing.
func at(node tree, path ...string) tree {
	for _, name := range path {
		child, ok := node[name].(tree)
		if !ok {
			child = tree{}
			node[name] = child
		}
		node = child
	}
	return node
}
