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

// The server removes a field that leaves a manifest only if we alone own it. So before a write, managedFields is
// edited to make ours alone all that we declared and all that people added. What controllers wrote stays theirs.

// writer is who stands behind a field manager.
type writer int

const (
	controller writer = iota
	person
	slipway
)

// handover owns a number of replicas that has left its manifest, until someone sets another.
const handover = fieldManager + "-handover"

// peoplesTools are the field managers of what people edit or deploy with. Any other is taken for a controller.
var peoplesTools = regexp.MustCompile(`(?i)^(kubectl.*|oc|k9s|curl|mozilla|dashboard|headlamp.*|lens|node-fetch|openapi-generator|` +
	`helm|helm-controller|kustomize-controller|argocd-controller|argocd-application-controller|kapp|terraform.*|hashicorp|pulumi.*)$`)

func writerOf(manager string) writer {
	switch {
	case manager == fieldManager:
		return slipway
	case peoplesTools.MatchString(manager):
		return person
	}
	return controller
}

var (
	replicas        = fieldpath.MakePathOrDie("spec", "replicas")
	ownerReferences = fieldpath.MakePathOrDie("metadata", "ownerReferences")
)

// anyonesToSet reports whether a person may set a field that the manifest lacks, without that being drift.
func anyonesToSet(path fieldpath.Path) bool {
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
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(path.String(), prefix) })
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

// writersOf tells who wrote the entries of one object. Whatever made an object that Slipway has yet to take over
// counts as a person, and that is the manager with the most fields.
func writersOf(live *liveObject) func(manager string) writer {
	entries := live.managedFields()
	if slices.ContainsFunc(entries, func(entry schemas.Map) bool { return entry.Text("manager") == fieldManager }) || native(live) {
		return writerOf
	}
	var maker string
	var most int
	for _, entry := range live.decodeManagedFields() {
		if size := fieldsOf(entry).Size(); size > most && entry.Subresource == "" {
			maker, most = entry.Manager, size
		}
	}
	return func(manager string) writer {
		if manager == maker {
			return person
		}
		return writerOf(manager)
	}
}

// claim is one entry of managedFields.
type claim struct {
	metav1.ManagedFieldsEntry
	fields *fieldpath.Set
	writer writer
}

type claims []claim

func claimsOn(live *liveObject) (all claims) {
	who := writersOf(live)
	for _, entry := range live.decodeManagedFields() {
		all = append(all, claim{entry, fieldsOf(entry), who(entry.Manager)})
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

func (all claims) of(who writer) *fieldpath.Set {
	fields := fieldpath.NewSet()
	for _, c := range all {
		if c.writer == who && c.Subresource == "" {
			fields = fields.Union(c.fields)
		}
	}
	return fields
}

// byHand returns what people have set. An edit inside a controller's list item is left out: removing the field would
// not put back what was there.
func (all claims) byHand(live *liveObject) *fieldpath.Set {
	people, fields := all.of(person), fieldpath.NewSet()
	known := people.Union(all.of(slipway))
	people.Iterate(func(path fieldpath.Path) {
		for i, step := range path {
			if step.Key != nil && !known.Has(path[:i+1]) {
				return
			}
		}
		if !anyonesToSet(path) && !fixedOnceSet(live.groupKind(), path) {
			fields.Insert(path)
		}
	})
	return fields
}

// takeover returns the JSON patch that readies an object for a write of body, or nil if it is ready.
func takeover(live, body *liveObject) []byte {
	all := claimsOn(live)
	before := all.of(slipway)
	ours := before.Union(all.byHand(live)).Union(strandedDefaults(live, body))
	if ours.Has(replicas) && replicasIn(body.Object) == nil {
		ours = ours.Difference(fieldpath.NewSet(replicas))
		all = slices.DeleteFunc(all, func(c claim) bool { return c.Manager == handover })
		all = append(all, newClaim(live, handover, metav1.ManagedFieldsOperationUpdate, fieldpath.NewSet(replicas)))
	}
	changed := !ours.Equals(before)
	all = slices.DeleteFunc(all, func(c claim) bool { return c.Manager == fieldManager })
	for i, c := range all {
		if shared := c.fields.Intersection(ours); !shared.Empty() && c.Subresource == "" && (c.writer == person || !native(live)) {
			all[i].fields, changed = c.fields.Difference(withParents(shared)), true
		}
	}
	if !changed {
		return nil
	}

	var entries []metav1.ManagedFieldsEntry
	for _, c := range append(all, newClaim(live, fieldManager, metav1.ManagedFieldsOperationApply, ours)) {
		if c.FieldsV1 = metav1.NewFieldsV1(string(encodeSet(c.fields))); !c.fields.Empty() {
			entries = append(entries, c.ManagedFieldsEntry)
		}
	}
	patch, _ := json.Marshal([]map[string]any{ // of plain values
		{"op": "add", "path": "/metadata/managedFields", "value": entries},
		{"op": "replace", "path": "/metadata/resourceVersion", "value": live.resourceVersion()},
	})
	return patch
}

func newClaim(live *liveObject, manager string, operation metav1.ManagedFieldsOperationType, fields *fieldpath.Set) claim {
	return claim{metav1.ManagedFieldsEntry{
		Manager: manager, Operation: operation, APIVersion: live.Object.Text("apiVersion"), FieldsType: "FieldsV1", Time: new(metav1.Now()),
	}, fields, writerOf(manager)}
}

// withParents adds the maps and items that the fields are in, which would otherwise stay behind empty.
func withParents(fields *fieldpath.Set) *fieldpath.Set {
	out := fieldpath.NewSet()
	fields.Iterate(func(path fieldpath.Path) {
		for i := range path {
			out.Insert(path[:i+1])
		}
	})
	return out
}

// strandedDefaults returns the settings of a rolling update, if the wanted strategy is another. Defaults belong to
// nobody, so they would stay, and the server would refuse them.
func strandedDefaults(live, body *liveObject) *fieldpath.Set {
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
