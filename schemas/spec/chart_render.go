package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/manifests"
	"github.com/slipway-dev/slipway/schemas/minors"
)

// rendering turns the charts of a draft into releases, for one plan.
type rendering struct {
	*draft
	records map[schemas.Object]schemas.Record
	// defined holds the entries of .Capabilities.APIVersions that definitions add: by the ID of their chart, with
	// those of the charts that it depends on, and under "" for the manifests.
	defined map[string][]string
	// shared holds the IDs of the objects that are declared, which a namespace or a folder crds then need not be.
	shared map[string]bool
}

// Render returns the spec with its Releases. That takes state's records, and what the cluster has of each chart, by its
// ID. The Spec is nil if there are errors.
func (s *Spec) Render(records []schemas.Record, facts map[string]kinds.ReleaseFacts) (*Spec, Diagnostics) {
	d := s.draft
	r := rendering{
		draft: d, records: map[schemas.Object]schemas.Record{}, shared: map[string]bool{},
		defined: map[string][]string{},
	}
	claims, left := maps.Clone(d.claims), d.ResourcesLeft()
	defer func() { // for the next plan of the same run
		d.AddResources(s.Cluster.Range, d.ResourcesLeft()-left)
		d.claims, d.List = claims, nil
	}()
	d.List = nil
	for _, record := range records {
		r.records[record.Object()] = record
	}
	for _, manifest := range s.Manifests {
		r.learn("", manifest.Objects...)
	}
	out := *s
	started := map[string]bool{}
	var render func(c Chart)
	render = func(c Chart) {
		if c.template == nil || started[c.ID()] {
			return
		}
		started[c.ID()] = true
		for _, other := range s.Charts {
			if c.dependsOn(other) {
				render(other)
				r.defined[c.ID()] = slices.Concat(r.defined[c.ID()], r.defined[other.ID()])
			}
		}
		r.defined[c.ID()] = slices.Compact(slices.Sorted(slices.Values(r.defined[c.ID()])))
		if !d.Damage.Runaway {
			out.Releases = append(out.Releases, r.release(c, facts[c.ID()]))
		}
	}
	for _, chart := range s.Charts {
		render(chart)
	}
	if d.Finish(); d.HasErrors() {
		return nil, d.diagnostics()
	}
	return &out, d.diagnostics()
}

func (r *rendering) learn(chart string, objects ...schemas.Map) {
	for _, object := range objects {
		identity := kinds.Object{Manifest: object}.Identity()
		if r.shared[identity.ID()] = true; identity.Type() == kinds.DefinitionType {
			r.defined[chart] = append(r.defined[chart], kinds.DefinedAPIs(object)...)
		}
	}
}

func (c Chart) dependsOn(other Chart) bool {
	return slices.Contains(c.DependsOn, other.Path()) || slices.ContainsFunc(other.Home.Groups(),
		func(module schemas.Address) bool { return slices.Contains(c.DependsOn, module.Name) })
}

func (r *rendering) release(c Chart, facts kinds.ReleaseFacts) Release {
	b, out := c.block, Release{Chart: c}
	record, recorded := r.records[schemas.Object{Type: kinds.ReleaseKind.Type, ID: c.ID()}]
	if recorded && !record.Creating() {
		facts.Helm = nil
	}
	if !r.checkRelease(c, record, recorded, facts) {
		return out
	}
	if out.Installing = !recorded && facts.Helm == nil; facts.Helm != nil {
		out.HelmSecrets = facts.Helm.Secrets
	}
	version := cmp.Or(r.spec.Cluster.KubernetesVersion, facts.ServerVersion, minors.Newest.Version)
	store := kinds.Identity{Kind: "Secret", Namespace: c.Namespace, Name: kinds.StoreName(c.Release)}
	_, stored := r.records[schemas.Object{Type: kinds.ObjectKind.Type, ID: store.ID()}]
	rendered, ok := c.template.Render(manifests.Setting{
		ReleaseFacts: facts, Install: out.Installing, Stored: stored, KubeVersion: version,
		SkipDefinitions: b.Bool("skip_crds"),
		APIVersions: slices.Concat(kinds.BuiltInAPIs(minors.Number(strings.TrimPrefix(version, "v"))), r.defined[""],
			r.defined[c.ID()], b.Texts("api_versions")),
	})
	if !ok {
		return out
	}
	out.Settles = rendered.Settles
	now, install := splitHooks(rendered.Now)
	_, upgrade := splitHooks(rendered.Later)
	out.Install, out.Upgrade = r.hooks(c, install), r.hooks(c, upgrade)
	out.Objects = r.claimAll(c, now)
	for i, object := range out.Objects {
		out.Objects[i].Keep, out.Objects[i].Adopt = kinds.HelmKeeps(object.Fields), rendered.Adopts(object.Fields)
	}
	out.First = r.first(c, facts, rendered, out.Objects)
	if len(rendered.Left) > 0 {
		r.Warnf(b.Range, "Helm's release also has %s, which the chart no longer makes", schemas.Some(rendered.Left)).
			Fix("import it with the version and values that Helm last had, or delete those by hand afterwards")
	}
	return out
}

func (r *rendering) checkRelease(c Chart, record schemas.Record, recorded bool, facts kinds.ReleaseFacts) bool {
	was := record.Attrs
	switch {
	case !c.Locked && was.Text("repository") == c.Source.Repository && was.Text("chart") == c.Source.Name &&
		was.Text("version") == c.Source.Version && was.Text("digest") != c.Digest:
		r.Errorf(c.block.At("version"), "%s has changed since it was applied", c.Source).
			Fix("find out why; if the new content is what you want, run `slipway lock`")
	case len(c.Imports) == 0 || recorded || facts.Helm != nil || !facts.Asked:
		return true
	case facts.Unread != "":
		r.Errorf(c.Range, "the release %s cannot be imported unseen: %s", c.ID(), facts.Unread).
			Fix("plan as someone who may read the Secrets of its namespace")
	default:
		r.Errorf(c.Range, "Helm has no deployed release %s to import", c.ID()).
			Fix("see `helm list --all --all-namespaces`, or remove the import block to install the chart")
	}
	return false
}

// first returns what a chart's hooks and objects wait for.
func (r *rendering) first(
	c Chart, facts kinds.ReleaseFacts, rendered manifests.Rendering, objects []ChartObject,
) []ChartObject {
	var docs []manifests.Document
	namespace := kinds.Identity{Kind: kinds.NamespaceType, Name: c.Namespace}
	_, recorded := r.records[schemas.Object{Type: kinds.ObjectKind.Type, ID: namespace.ID()}]
	labels := c.block.Map("namespace_labels")
	if c.block.Bool("create_namespace") && (recorded || !facts.NamespaceExists || labels != nil) {
		docs = append(docs,
			manifests.Document{Value: kinds.NamespaceOf(c.Namespace, labels), Origin: "create_namespace"})
	}
	docs = slices.DeleteFunc(append(docs, rendered.Definitions...), func(doc manifests.Document) bool {
		object, _ := doc.Value.(schemas.Map)
		id := kinds.Object{Manifest: object}.Identity().ID()
		declared := r.shared[id]
		if r.shared[id] = true; declared && labels != nil && id == namespace.ID() {
			r.Warnf(c.block.At("namespace_labels"), "namespace_labels has no effect, since another block makes %s", id).
				Fix("move the labels there")
		}
		return declared
	})
	first := r.claimAll(c, docs)
	for i := range first {
		first[i].Keep, first[i].Adopt = true, facts.Helm != nil
	}
	if rendered.Store == nil {
		return first
	}
	for _, store := range r.claimAll(c, []manifests.Document{*rendered.Store}) {
		// A later install must find the values that are in what was kept.
		store.Keep = slices.ContainsFunc(objects, func(o ChartObject) bool {
			return o.Keep && schemas.HasSecret(o.Fields)
		})
		if rendered.Regenerates {
			store.Risk = "has " + c.Path() + " generate a password, a key or another value that it has not had"
		}
		first = append(first, store)
	}
	return first
}

func (r *rendering) claimAll(c Chart, docs []manifests.Document) (objects []ChartObject) {
	manifests.Objects(r.Module, c.Range, docs, c.Namespace, func(object manifests.Object) {
		if r.claim(c.block, c.Range, object.ID, "declare it once; this one is in "+object.Origin) {
			objects = append(objects, ChartObject{Fields: object.Fields, Source: object.Origin})
			r.learn(c.ID(), object.Fields)
		}
	})
	return objects
}

func splitHooks(docs []manifests.Document) (objects, hooks []manifests.Document) {
	for _, doc := range docs {
		if manifests.IsHook(doc.Value) {
			hooks = append(hooks, doc)
		} else {
			objects = append(objects, doc)
		}
	}
	return objects, hooks
}

func (r *rendering) hooks(c Chart, docs []manifests.Document) (hooks []schemas.Map) {
	manifests.Objects(r.Module, c.Range, docs, c.Namespace, func(hook manifests.Object) {
		events := kinds.HookEvents(hook.Fields)
		if i := slices.IndexFunc(events, kinds.UnknownHookEvent); i >= 0 {
			r.Warnf(c.Range, "%s is left out, as Helm would leave it: there is no hook %q", hook.Origin, events[i]).
				Fix("use a version of the chart that is made for Helm 3 or later")
		} else {
			hooks = append(hooks, hook.Fields)
		}
	})
	return hooks
}
