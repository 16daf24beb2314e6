package nodes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// takesInPlace reports whether a worker gets the pool's template while it runs.
func takesInPlace(pool kinds.NodePool, w worker) bool {
	return slices.Contains(pool.Groups, w.group) &&
		slices.ContainsFunc(pool.InPlace, func(former kinds.FormerTemplate) bool { return former.ID == w.Template })
}

// plannedInPlace returns the workers as the update in place will leave them, and what a reviewer should know of it.
func plannedInPlace(pool kinds.NodePool, workers []worker) (updated []worker, work []schemas.Risk) {
	updated, n := slices.Clone(workers), 0
	for i, w := range workers {
		if takesInPlace(pool, w) {
			updated[i].Template, n = pool.Template, n+1
		}
	}
	if n > 0 {
		text := fmt.Sprintf("will update %s of pool %s in place, with no restart", machineCount(n), pool.Name)
		work = append(work, schemas.Risk{Code: kinds.InPlaceRisk, Text: text})
	}
	added, _ := taintChanges(pool)
	for _, taint := range added {
		if taint.Effect == corev1.TaintEffectNoExecute && len(workers) > 0 {
			work = append(work, schemas.Risk{Code: kinds.EvictionRisk, Text: fmt.Sprintf(
				"will evict at once, whatever their disruption budgets, all pods of pool %s that do not tolerate %s",
				pool.Name, taint.ToString())})
		}
	}
	return updated, work
}

// updateInPlace gives running machines the pool's template, and returns the names of all that then have it.
func (r *rollout) updateInPlace(ctx context.Context, pool kinds.NodePool) (names []string, err error) {
	if len(pool.InPlace) == 0 {
		return nil, nil
	}
	asked := map[string]bool{}
	err = poll(ctx, r.step, r.bootTimeout, func() (status string, _ error) {
		workers, err := r.workers(ctx, pool.Groups, nil)
		due := map[string][]string{}
		names = nil
		for _, w := range workers {
			switch {
			case takesInPlace(pool, w) && !asked[w.ID]:
				due[w.group], asked[w.ID] = append(due[w.group], w.ID), true
				fallthrough
			case takesInPlace(pool, w), w.Action == "REFRESHING":
				status = "updating the machines in place"
			case w.Template == pool.Template:
				names = append(names, w.Name)
			}
		}
		for _, group := range slices.Sorted(maps.Keys(due)) {
			if err == nil {
				err = r.cloud.RefreshInstances(ctx, group, due[group])
			}
		}
		return status, err
	})
	return names, err
}

// taintChanges returns the taints that the spec adds and removes. One that it leaves alone is in neither, since an
// agent on the Node may have removed it for good reason.
func taintChanges(pool kinds.NodePool) (added, removed []corev1.Taint) {
	parse := func(text string) corev1.Taint {
		text, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(text, "=")
		return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
	}
	appendMissing := func(to []corev1.Taint, all, from []string) []corev1.Taint {
		for _, text := range all {
			if !slices.Contains(from, text) && !slices.Contains(to, parse(text)) {
				to = append(to, parse(text))
			}
		}
		return to
	}
	for _, former := range pool.InPlace {
		added = appendMissing(added, pool.Taints, former.Taints)
		removed = appendMissing(removed, former.Taints, pool.Taints)
	}
	return added, removed
}

// nodePatch returns the merge patch that makes the spec's changes to a Node, or nil. What others changed stays.
func nodePatch(pool kinds.NodePool, n *corev1.Node) ([]byte, error) {
	var patch struct {
		Metadata struct {
			Version string             `json:"resourceVersion"` // the taints are written as a whole
			Labels  map[string]*string `json:"labels"`
		} `json:"metadata"`
		Spec struct {
			Taints []corev1.Taint `json:"taints"`
		} `json:"spec"`
	}
	labels := map[string]*string{}
	for _, former := range pool.InPlace {
		for key, value := range former.Labels {
			if _, stays := pool.Labels[key]; !stays && hasLabel(n.Labels, key, value) {
				labels[key] = nil
			}
		}
		for key, value := range pool.Labels {
			if !hasLabel(former.Labels, key, value) && !hasLabel(n.Labels, key, value) {
				labels[key] = &value
			}
		}
	}
	added, removed := taintChanges(pool)
	same := func(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }
	taints := slices.DeleteFunc(slices.Clone(n.Spec.Taints), func(live corev1.Taint) bool {
		return slices.ContainsFunc(removed, func(t corev1.Taint) bool { return same(t, live) })
	})
	for _, taint := range added {
		if i := slices.IndexFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }); i >= 0 {
			taints[i].Value = taint.Value
		} else {
			taints = append(taints, taint)
		}
	}
	if len(labels) == 0 && slices.EqualFunc(taints, n.Spec.Taints, same) {
		return nil, nil
	}
	patch.Metadata.Version, patch.Metadata.Labels, patch.Spec.Taints = n.ResourceVersion, labels, taints
	return json.Marshal(patch)
}

func hasLabel(labels map[string]string, key, value string) bool {
	live, set := labels[key]
	return set && live == value
}

// updateNodes gives Nodes the pool's labels and taints, and returns the names that have no Node yet.
func (a api) updateNodes(ctx context.Context, pool kinds.NodePool, names []string) ([]string, error) {
	nodes := a.CoreV1().Nodes()
	missing, err := parallelMap(ctx, names, func(ctx context.Context, name string) (string, error) {
		update := func() error {
			var patch []byte
			live, err := nodes.Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				patch, err = nodePatch(pool, live)
			}
			if patch != nil {
				_, err = nodes.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
			}
			return err
		}
		err := insist(ctx, func() error { return retry.RetryOnConflict(retry.DefaultRetry, update) })
		if apierrors.IsNotFound(err) {
			return name, nil
		}
		return "", err
	})
	return slices.DeleteFunc(missing, func(name string) bool { return name == "" }), err
}

// Relabel makes changes in place again, for Nodes that a restore took back to before them. They are by the pool's id.
func (p *Provider) Relabel(ctx context.Context, records []schemas.Record, lost map[string][]kinds.Relabelling) error {
	for _, record := range records {
		if record.Address.Type != kinds.NodePoolKind.Type || lost[record.ID] == nil {
			continue
		}
		pool, errPool := schemas.Decode[kinds.NodePool](record.Attrs)
		workers, errWorkers := p.workers(ctx, pool.Groups, nil)
		server, err := p.currentAPI(ctx)
		if err := errors.Join(errPool, errWorkers, err); err != nil {
			return err
		}
		// In the middle of a change in place, machines have its template, and the next apply starts from the record.
		alike := map[string]bool{pool.Template: true}
		for _, change := range lost[record.ID] {
			if pool.InPlace = append(pool.InPlace, change.From); change.From.ID == pool.Template {
				alike[change.To] = true
			}
		}
		current := slices.DeleteFunc(workers, func(w worker) bool { return !alike[w.Template] })
		if _, err := server.updateNodes(ctx, pool, namesOf(idsOf(current))); err != nil {
			return fmt.Errorf("updating the labels and taints of pool %s: %w", pool.Name, err)
		}
	}
	return nil
}
