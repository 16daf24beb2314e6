package cluster

import (
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// updateInPlace tells a template's pool which of the recorded templates differ from it only in what a running machine
// can take. State keeps a template until its pool's step has succeeded, so this also holds after a kill or a revert.
func updateInPlace(d *planner.Draft, template *planner.Entry) {
	var alike []kinds.FormerTemplate
	var pool *planner.Entry
	for _, e := range d.Entries {
		switch {
		case e.Kind == kinds.NodePoolKind && e.Resource != nil && sameBlock(e.Resource.Place, template.Resource.Place):
			pool = e
		case e.Kind != kinds.InstanceTemplateKind, e.Record == nil, e.Record.ID == template.Change.AfterID,
			e.Record.Attrs.Text("name_prefix") != template.Change.After.Text("name_prefix"):
		default:
			before, settings := splitTemplate(e.Record.Attrs)
			if after, _ := splitTemplate(template.Change.After); before != nil && schemas.Equal(before, after) {
				alike = append(alike, kinds.FormerTemplate{ID: e.Record.ID, NodeSettings: settings})
				if e == template && e.Change.Cause == planner.CannotUpdate {
					e.Change.Reason = "a template cannot be edited, though its machines can"
				}
			}
		}
	}
	if pool != nil && alike != nil {
		encoded := schemas.Encode(kinds.NodePool{InPlace: alike})
		pool.StepAfter = schemas.Attrs{kinds.InPlaceAttr: encoded[kinds.InPlaceAttr]}
	}
}

// splitTemplate returns the part of a template that only a new machine can get, and what it gives the Nodes. The first
// is nil if it is not wholly known.
func splitTemplate(attrs schemas.Attrs) (fixed schemas.Attrs, settings kinds.NodeSettings) {
	fixed = kinds.InstanceTemplateKind.Config(attrs)
	metadata := maps.Clone(fixed.Map("metadata"))
	env, err := node.ParseEnv(metadata.Text(node.EnvKey))
	var join schemas.Map
	if schemas.HasUnknown(fixed) || err != nil ||
		yaml.Unmarshal([]byte(metadata.Text(node.KubeadmKey)), &join) != nil || join.Map("nodeRegistration") == nil {
		return nil, settings
	}
	isComma := func(r rune) bool { return r == ',' }
	settings = kinds.NodeSettings{Labels: map[string]string{}, Taints: strings.FieldsFunc(env["NODE_TAINTS"], isComma)}
	for pair := range strings.FieldsFuncSeq(env["NODE_LABELS"], isComma) {
		key, value, _ := strings.Cut(pair, "=")
		settings.Labels[key] = value
	}

	// A kubelet reads these only to register, and the autoscaler reads them from the template.
	for _, name := range []string{"NODE_LABELS", "NODE_TAINTS", "AUTOSCALER_ENV_VARS"} {
		delete(env, name)
	}
	registration := join.Map("nodeRegistration")
	delete(registration, "taints")
	registration["kubeletExtraArgs"] = slices.DeleteFunc(registration.List("kubeletExtraArgs"),
		func(flag schemas.Value) bool {
			named, _ := flag.(schemas.Map)
			return named.Text("name") == "node-labels"
		})
	metadata[node.EnvKey], metadata[node.KubeadmKey] = schemas.String(env.String()), join
	// Google's guest agent acts on these at once.
	for _, key := range []string{"ssh-keys", "block-project-ssh-keys", "enable-oslogin"} {
		delete(metadata, key)
	}
	fixed["metadata"] = metadata
	delete(fixed, "labels")
	delete(fixed, "tags")
	return fixed, settings
}
