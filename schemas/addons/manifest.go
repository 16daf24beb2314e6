package addons

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
)

//go:embed *.yaml
var files embed.FS

// manifest is an addon's objects while they are being completed.
type manifest struct {
	addon       string
	objects     []schemas.Map
	configUsers []configUser
	places      map[string]hcl.Range
	diags       hcl.Diagnostics
}

const checksumAnnotation = "slipway.dev/config-checksum"

// configUser is a workload and a ConfigMap that its pods read only when they start.
type configUser struct{ workload, configMap string }

const (
	fixUseOwn = "set enabled = false, and bring your own with a manifest block"
	// Only a downloaded manifest can lack an object or a container that the addon's Go file looks for.
	fixSource = "name a manifest that is laid out like the addon's own release"
)

func (m *manifest) load() {
	text, err := files.ReadFile(m.addon + ".yaml")
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var object schemas.Map
		if err == nil {
			err = yaml.UnmarshalStrict([]byte(document), &object)
		}
		if err != nil {
			m.refuse("", fixUseOwn, "its manifest cannot be read: %v", err)
			return
		}
		m.objects = append(m.objects, object)
	}
}

func clone(object schemas.Map) schemas.Map {
	return schemas.MapLeaves(object, func(leaf schemas.Value) schemas.Value { return leaf }).(schemas.Map)
}

// fill replaces each ${NAME} in the objects' strings with its value. A value is never searched for further names.
func (m *manifest) fill(values map[string]string) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, "${"+name+"}", values[name])
	}
	replacer := strings.NewReplacer(pairs...)
	for i, object := range m.objects {
		m.objects[i] = schemas.MapLeaves(object, func(leaf schemas.Value) schemas.Value {
			if text, ok := leaf.(schemas.String); ok {
				return schemas.String(replacer.Replace(string(text)))
			}
			return leaf
		}).(schemas.Map)
	}
}

// keyOf returns Kind/name.
func keyOf(object schemas.Map) string {
	return object.Text("kind") + "/" + object.Text("metadata", "name")
}

func (m *manifest) object(key string) schemas.Map {
	if i := slices.IndexFunc(m.objects, func(object schemas.Map) bool { return keyOf(object) == key }); i >= 0 {
		return m.objects[i]
	}
	m.refuse("url", fixSource, "its manifest has no %s", key)
	return schemas.Map{}
}

func (m *manifest) drop(key string) {
	m.objects = slices.DeleteFunc(m.objects, func(object schemas.Map) bool { return keyOf(object) == key })
}

func podOf(workload schemas.Map) schemas.Map { return ensureMap(workload, "spec", "template", "spec") }

// pods returns the pod spec of each workload.
func (m *manifest) pods() (pods []schemas.Map) {
	for _, object := range m.objects {
		if object.Text("apiVersion") == "apps/v1" {
			pods = append(pods, podOf(object))
		}
	}
	return pods
}

func containersOf(pods ...schemas.Map) (containers []schemas.Map) {
	for _, pod := range pods {
		containers = slices.Concat(containers, pod.Items("initContainers"), pod.Items("containers"))
	}
	return containers
}

// container finds a container by name. Names are unique within an addon.
func (m *manifest) container(name string) schemas.Map {
	for _, container := range containersOf(m.pods()...) {
		if container.Text("name") == name {
			return container
		}
	}
	m.refuse("url", fixSource, "its manifest has no container %s", name)
	return schemas.Map{}
}

// restartOnChange makes a workload's pods restart when a ConfigMap changes.
func (m *manifest) restartOnChange(workload, configMap string) {
	m.configUsers = append(m.configUsers, configUser{workload, configMap})
}

// addChecksums annotates each pod template with the checksum of its ConfigMap. It runs after the patches, so that
// patching a ConfigMap restarts its pods too.
func (m *manifest) addChecksums(formulas schemas.Formulas) {
	for _, r := range m.configUsers {
		data := m.object(r.configMap).Map("data")
		var content []string
		for _, key := range slices.Sorted(maps.Keys(data)) {
			content = append(content, key, fmt.Sprint(data[key]))
		}
		sum := checksum(content)
		if slices.ContainsFunc(content, schemas.HasPlaceholder) {
			sum = formulas.Add(schemas.Formula{
				Inputs: content,
				Compute: func(content []string) (schemas.Value, error) {
					return schemas.String(checksum(content)), nil
				},
			})
		}
		setText(m.object(r.workload), sum, "spec", "template", "metadata", "annotations", checksumAnnotation)
	}
}

func checksum(content []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", content))
	return fmt.Sprintf("%x", sum[:8])
}

// add appends to a list, and makes it if it is missing.
func add(node schemas.Map, list string, values ...schemas.Value) {
	node[list] = append(node.List(list), values...)
}

// addArgs appends to a container's arguments.
func (m *manifest) addArgs(container string, args ...string) {
	add(m.container(container), "args", schemas.Strings(args...)...)
}

// setText sets a string at a path, and makes the maps on the way if they are missing.
func setText(node schemas.Map, text string, path ...string) {
	last := len(path) - 1
	ensureMap(node, path[:last]...)[path[last]] = schemas.String(text)
}

// addText appends to a file of a ConfigMap.
func (m *manifest) addText(configMap, file, text string) {
	data := ensureMap(m.object("ConfigMap/"+configMap), "data")
	data[file] = schemas.String(data.Text(file) + text)
}

// ensureMap returns the map at a path, and makes it if it is missing.
func ensureMap(node schemas.Map, path ...string) schemas.Map {
	for _, name := range path {
		child, ok := node[name].(schemas.Map)
		if !ok {
			child = schemas.Map{}
			node[name] = child
		}
		node = child
	}
	return node
}
