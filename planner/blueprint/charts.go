package blueprint

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// release adds a chart, in Helm's order: what comes first, the hooks before, the objects, the hooks after, and the
// record that all this is done.
func (s *objectSet) release(r spec.Release) {
	first, objects := schemas.Group(r.Target().String()+"/first"), schemas.Group(r.Target().String()+"/objects")
	var wait time.Duration
	if r.Wait {
		wait = r.Timeout
	}
	for _, object := range r.First {
		s.chartObject(r, object, r.Timeout).in(first)
	}
	start, end := []schemas.Address{first}, []schemas.Address{first, objects}
	if len(r.Install)+len(r.Upgrade) > 0 {
		before := s.hooks(r, kinds.Before, "").after(first)
		after := s.hooks(r, kinds.After, before.attr("run")).after(objects)
		start, end = []schemas.Address{before.Address}, []schemas.Address{after.Address}
	}
	for _, object := range r.Objects {
		added := s.chartObject(r, object, wait)
		// The first objects and the hooks may need the release's namespace, which a chart can hold too.
		if object.Fields.Text("kind") != kinds.NamespaceType {
			added.after(start...).in(objects)
		}
	}
	release := s.inCluster(s.add(r.Block, r.Label, r.ID(), kinds.Release{
		Namespace: r.Namespace, Name: r.Release, Chart: r.Source.Name, Version: r.Source.Version,
		Repository: r.Source.Repository, Digest: r.Digest, Settling: r.Settles, HelmSecrets: r.HelmSecrets,
	})).after(end...)
	release.Import, release.Ignore = "", [][]string{{"helm_secrets"}}
	if r.Settles {
		s.continues = true
		release.Risks = append(release.Risks, schemas.Risk{
			Code: "chart-settles",
			Text: "has other objects once it is installed, so the same apply goes on with a plan that updates them",
		})
	}
}

func (s *objectSet) chartObject(r spec.Release, object spec.ChartObject, timeout time.Duration) ref {
	added := s.object(r.Block, object.Fields, timeout)
	if added.Source, added.Keep = object.Source, object.Keep; object.Adopt {
		added.Import, added.ImportIfExists = kinds.IdentityOf(added.Attrs).ID(), true
	}
	if object.Risk != "" {
		added.Risks = append(added.Risks, schemas.Risk{Code: "chart-generates", Text: object.Risk})
	}
	return added
}

func (s *objectSet) hooks(r spec.Release, side, follows string) ref {
	prefix, inReverse := "pre-", "post-delete"
	if side == kinds.After {
		prefix, inReverse = "post-", "pre-delete"
	}
	hooks := kinds.Hooks{
		Release: r.ID(), Side: side, Timeout: r.Timeout.String(), Follows: follows,
		OnUpdate: s.hooksFor(r.Upgrade, prefix+"upgrade"), OnDelete: s.hooksFor(r.Upgrade, inReverse),
	}
	if hooks.OnCreate = hooks.OnUpdate; r.Installing {
		hooks.OnCreate = s.hooksFor(r.Install, prefix+"install")
	}
	added := s.inCluster(s.add(r.Block, r.Label, hooks.ID(""), hooks))
	if !r.Installing {
		added.Ignore = [][]string{{"on_create"}}
	}
	s.addedHooks = append(s.addedHooks, addedHooks{added, hooks})
	return added
}

type addedHooks struct {
	ref
	kinds.Hooks
}

// hooksFor returns the hooks of one event in Helm's order, which is by weight and then by name.
func (s *objectSet) hooksFor(all []schemas.Map, event string) (hooks []schemas.Map) {
	for _, hook := range all {
		if slices.Contains(kinds.HookEvents(hook), event) {
			hooks = append(hooks, kinds.NewObject(hook, s.definitions).Manifest)
		}
	}
	weight := func(hook schemas.Map) int {
		n, _ := strconv.Atoi(hook.Text("metadata", "annotations", kinds.HookWeightAnnotation)) // 0, as in Helm
		return n
	}
	slices.SortStableFunc(hooks, func(a, b schemas.Map) int {
		x, y := kinds.Object{Manifest: a}.Identity(), kinds.Object{Manifest: b}.Identity()
		return cmp.Or(cmp.Compare(weight(a), weight(b)), cmp.Compare(x.Name, y.Name), cmp.Compare(tierOf(x), tierOf(y)),
			cmp.Compare(roleOrder(x), roleOrder(y)))
	})
	return hooks
}

// roleOrder puts a binding after the account and the role of the same name.
func roleOrder(identity kinds.Identity) int {
	return slices.Index([]string{"ClusterRoleBinding", "RoleBinding"}, identity.Kind)
}
