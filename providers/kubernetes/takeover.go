package kubernetes

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/slipway-dev/slipway/schemas"
)

// The server removes a field that is dropped from a manifest only if we are its sole owner. So before a write we edit
// managedFields, to become the sole owner of what we declared and of what people added. Fields that controllers wrote
// stay theirs.

// writer says what sort of client a field manager is.
type writer int

const (
	controller writer = iota
	person
	slipway
)

// handover is the field manager that holds spec.replicas once it is dropped from the manifest, so that the count stays
// as it is until someone sets another.
const handover = fieldManager + "-handover"

// humanManagers matches the field managers of tools that people edit or deploy with. Any other counts as a controller.
var humanManagers = regexp.MustCompile(`(?i)^(` +
	`kubectl.*|oc|k9s|curl|mozilla|dashboard|headlamp.*|lens|node-fetch|openapi-generator|` +
	`helm|helm-controller|kustomize-controller|argocd-controller|argocd-application-controller|` +
	`kapp|terraform.*|hashicorp|pulumi.*)$`)

func writerOf(manager string) writer {
	switch {
	case manager == fieldManager:
		return slipway
	case humanManagers.MatchString(manager):
		return person
	}
	return controller
}

var (
	replicas        = fieldpath.MakePathOrDie("spec", "replicas")
	ownerReferences = fieldpath.MakePathOrDie("metadata", "ownerReferences")
)

// allowedByHand reports whether a person may set a field that the manifest lacks, without that being drift.
func allowedByHand(path fieldpath.Path) bool {
	name := func(i int) string {
		if i < 0 || i >= len(path) || path[i].FieldName == nil {
			return ""
		}
		return *path[i].FieldName
	}
	last := len(path) - 1
	return path.Equals(replicas) || name(0) == "status" || name(last) == "caBundle" ||
		name(0) == "metadata" && (name(1) == "finalizers" || name(1) == "ownerReferences") ||
		name(last-1) == "annotations" && slices.Contains([]string{
			"kubectl.kubernetes.io/restartedAt", "kubernetes.io/change-cause",
			"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
		}, name(last))
}

// fixedOnceSet reports whether the server refuses to remove a field, or would keep it anyway.
func fixedOnceSet(kind string, path fieldpath.Path) bool {
	within := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool {
			return strings.HasPrefix(path.String(), prefix)
		})
	}
	switch kind {
	case "Pod", claimType:
		return within(".spec")
	case volumeType:
		return within(".spec") && !within(".spec.persistentVolumeReclaimPolicy", ".spec.mountOptions")
	case "Service":
		return within(".spec.clusterIP", ".spec.ipFamil", ".spec.loadBalancerClass", ".spec.healthCheckNodePort")
	}
	return false
}

// writersOf returns a function that classifies the field managers of one object. Until Slipway first writes the object,
// whatever created it counts as a person. The creator is taken to be the manager with the most fields.
func writersOf(live *liveObject) func(manager string) writer {
	ours := func(entry schemas.Map) bool { return entry.Text("manager") == fieldManager }
	if slices.ContainsFunc(live.managedFields(), ours) || isSystemObject(live) {
		return writerOf
	}
	var creator string
	var most int
	for _, entry := range live.decodeManagedFields() {
		if size := fieldsOf(entry).Size(); size > most && entry.Subresource == "" {
			creator, most = entry.Manager, size
		}
	}
	return func(manager string) writer {
		if manager == creator {
			return person
		}
		return writerOf(manager)
	}
}

// managerEntry is one entry of managedFields, with its fields parsed.
type managerEntry struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
	writer writer
}

type managerEntries []managerEntry

func entriesOf(live *liveObject) (all managerEntries) {
	who := writersOf(live)
	for _, entry := range live.decodeManagedFields() {
		all = append(all, managerEntry{entry, fieldsOf(entry), who(entry.Manager)})
	}
	return all
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = fields.FromJSON(entry.FieldsV1.GetRawReader()) // the server keeps no entry that it cannot read
	}
	return fields
}

func encodeSet(fields *fieldpath.Set) []byte {
	data, _ := fields.ToJSON() // its keys all came from JSON
	return data
}

func (all managerEntries) of(who writer) *fieldpath.Set {
	fields := fieldpath.NewSet()
	for _, c := range all {
		if c.writer == who && c.Subresource == "" {
			fields = fields.Union(c.fields)
		}
	}
	return fields
}

// byHand returns the fields that people have set. It leaves out an edit inside a list item that a controller added,
// since removing that field would not restore the controller's value.
func (all managerEntries) byHand(live *liveObject) *fieldpath.Set {
	people, fields := all.of(person), fieldpath.NewSet()
	known := people.Union(all.of(slipway))
	people.Iterate(func(path fieldpath.Path) {
		for i, step := range path {
			if step.Key != nil && !known.Has(path[:i+1]) {
				return
			}
		}
		if !allowedByHand(path) && !fixedOnceSet(live.groupKind(), path) {
			fields.Insert(path)
		}
	})
	return fields
}

// takeover returns the JSON patch of managedFields that must come before a write of body, or nil if none is needed.
func takeover(live, body *liveObject) []byte {
	all := entriesOf(live)
	before := all.of(slipway)
	ours := before.Union(all.byHand(live)).Union(staleRollingUpdate(live, body))
	if ours.Has(replicas) && replicasIn(body.Object) == nil {
		ours = ours.Difference(fieldpath.NewSet(replicas))
		all = slices.DeleteFunc(all, func(c managerEntry) bool { return c.Manager == handover })
		all = append(all, newEntry(live, handover, metav1.ManagedFieldsOperationUpdate, fieldpath.NewSet(replicas)))
	}
	changed := !ours.Equals(before)
	all = slices.DeleteFunc(all, func(c managerEntry) bool { return c.Manager == fieldManager })
	for i, c := range all {
		shared := c.fields.Intersection(ours)
		if !shared.Empty() && c.Subresource == "" && (c.writer == person || !isSystemObject(live)) {
			all[i].fields, changed = c.fields.Difference(withParents(shared)), true
		}
	}
	if !changed {
		return nil
	}

	var entries []metav1.ManagedFieldsEntry
	for _, c := range append(all, newEntry(live, fieldManager, metav1.ManagedFieldsOperationApply, ours)) {
		if c.FieldsV1 = metav1.NewFieldsV1(string(encodeSet(c.fields))); !c.fields.Empty() {
			entries = append(entries, c.ManagedFieldsEntry)
		}
	}
	patch, _ := json.Marshal([]map[string]any{ // these values always encode
		{"op": "add", "path": "/metadata/managedFields", "value": entries},
		{"op": "replace", "path": "/metadata/resourceVersion", "value": live.resourceVersion()},
	})
	return patch
}

func newEntry(
	live *liveObject, manager string, operation metav1.ManagedFieldsOperationType, fields *fieldpath.Set,
) managerEntry {
	return managerEntry{metav1.ManagedFieldsEntry{
		Manager: manager, Operation: operation, APIVersion: live.Object.Text("apiVersion"), FieldsType: "FieldsV1",
		Time: new(metav1.Now()),
	}, fields, writerOf(manager)}
}

// withParents adds the maps and list items that hold the fields. Otherwise they would stay behind, empty.
func withParents(fields *fieldpath.Set) *fieldpath.Set {
	out := fieldpath.NewSet()
	fields.Iterate(func(path fieldpath.Path) {
		for i := range path {
			out.Insert(path[:i+1])
		}
	})
	return out
}

// staleRollingUpdate returns the live rollingUpdate fields if the manifest asks for another strategy. They are defaults
// with no owner, so they would stay, and the server would then reject the object.
func staleRollingUpdate(live, body *liveObject) *fieldpath.Set {
	fields := fieldpath.NewSet()
	for _, name := range []string{"strategy", "updateStrategy"} {
		wanted := body.Object.Text("spec", name, "type")
		if live.kind().Group != "apps" || wanted == "" || wanted == "RollingUpdate" {
			continue
		}
		for setting := range live.Object.Map("spec", name, "rollingUpdate") {
			fields.Insert(fieldpath.MakePathOrDie("spec", name, "rollingUpdate", setting))
		}
	}
	return fields
}
