package addons

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/schemas"
)

//go:embed *.yaml
var files embed.FS

type tree = schemas.Map

// manifest is an addon's objects while they are being completed.
type manifest struct {
	addon   string
	objects []tree
	rolls   []roll
	places  map[string]hcl.Range
	diags   hcl.Diagnostics
}

// roll ties a workload to a ConfigMap that its pods read only at start.
type roll struct{ workload, configMap string }

const (
	ownFix = "set enabled = false, and bring your own with a manifest block"
	// A built-in manifest has all that its Go file asks for, so only a download can lack something.
	sourceFix = "name a manifest that is laid out like the addon's own release"
)

func (m *manifest) load() {
	text, err := files.ReadFile(m.addon + ".yaml")
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		var object tree
		var data []byte
		if err == nil {
			data, err = yaml.YAMLToJSONStrict([]byte(document))
		}
		if err == nil {
			err = strictjson.UnmarshalCaseSensitivePreserveInts(data, &object)
		}
		if err != nil {
			m.refuse("", ownFix, "its manifest cannot be read: %v", err)
			return
		}
		m.objects = append(m.objects, object)
	}
}

func clone(object tree) tree {
	return schemas.MapLeaves(object, func(leaf schemas.Value) schemas.Value { return leaf }).(tree)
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
		}).(tree)
	}
}

// keyOf returns Kind/name.
func keyOf(object tree) string {
	metadata, _ := object["metadata"].(tree)
	return fmt.Sprint(object["kind"], "/", metadata["name"])
}

func (m *manifest) object(key string) tree {
	if i := slices.IndexFunc(m.objects, func(object tree) bool { return keyOf(object) == key }); i >= 0 {
		return m.objects[i]
	}
	m.refuse("url", sourceFix, "its manifest has no %s", key)
	return tree{}
}

func (m *manifest) drop(key string) {
	m.objects = slices.DeleteFunc(m.objects, func(object tree) bool { return keyOf(object) == key })
}

func podOf(workload tree) tree { return at(workload, "spec", "template", "spec") }

// pods returns the pod spec of each workload.
func (m *manifest) pods() (pods []tree) {
	for _, object := range m.objects {
		if object["apiVersion"] == schemas.String("apps/v1") {
			pods = append(pods, podOf(object))
		}
	}
	return pods
}

func containersOf(pods ...tree) (containers []tree) {
	for _, pod := range pods {
		containers = slices.Concat(containers, items(pod, "initContainers"), items(pod, "containers"))
	}
	return containers
}

// container finds a container by name, which no two of an addon's share.
func (m *manifest) container(name string) tree {
	for _, container := range containersOf(m.pods()...) {
		if container["name"] == schemas.String(name) {
			return container
		}
	}
	m.refuse("url", sourceFix, "its manifest has no container %s", name)
	return tree{}
}

// rollWith makes a workload's pods restart when a ConfigMap changes.
func (m *manifest) rollWith(workload, configMap string) {
	m.rolls = append(m.rolls, roll{workload, configMap})
}

// stampChecksums comes last, so that a patch to a ConfigMap restarts its pods too.
func (m *manifest) stampChecksums(formulas schemas.Formulas) {
	for _, r := range m.rolls {
		data, _ := m.object(r.configMap)["data"].(tree)
		var content []string
		for _, key := range slices.Sorted(maps.Keys(data)) {
			content = append(content, key, fmt.Sprint(data[key]))
		}
		sum := checksum(content)
		if slices.ContainsFunc(content, schemas.HasPlaceholder) {
			sum = formulas.Add(schemas.Formula{
				Inputs:  content,
				Compute: func(content []string) (schemas.Value, error) { return schemas.String(checksum(content)), nil },
			})
		}
		at(m.object(r.workload), "spec", "template", "metadata", "annotations")["slipway.dev/config-checksum"] = schemas.String(sum)
	}
}

func checksum(content []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", content))
	return fmt.Sprintf("%x", sum[:8])
}

// add appends to a list, and makes it if it is missing.
func add(node tree, list string, values ...schemas.Value) {
	present := node.List(list)
	node[list] = append(present, values...)
}

// addText appends to a file of a ConfigMap.
func (m *manifest) addText(configMap, file, text string) {
	data := at(m.object("ConfigMap/"+configMap), "data")
	data[file] = schemas.String(data.Text(file) + text)
}

// items returns the maps in a list.
func items(node tree, list string) (found []tree) {
	values := node.List(list)
	for _, value := range values {
		if item, ok := value.(tree); ok {
			found = append(found, item)
		}
	}
	return found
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
