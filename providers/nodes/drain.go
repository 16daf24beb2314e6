package nodes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/drain"
)

// Each annotation of ours says that a setting on the Node is a rollout's, so that only those are taken back.
const (
	ourCordon    = "slipway.dev/cordoned"
	ourExclusion = "slipway.dev/left-balancers"
	ourHold      = "slipway.dev/scale-down-held" // its value is the pool's size
	noScaleDown  = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

func (r *rollout) patch(ctx context.Context, name, format string, args ...any) error {
	_, err := r.server.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// holdScaleDown keeps the autoscaler from taking a surge, which is empty at first, for a machine too many. It notes
// the size, which no spec has, for a run that is killed between a machine's going and its successor's coming.
func (r *rollout) holdScaleDown(ctx context.Context, a agenda) error {
	if !r.goal.Autoscaled && (len(r.goal.Limits) > 0 || len(r.goal.Groups) == 0) {
		return nil
	}
	for _, w := range slices.Concat(a.current, a.leaving()) {
		if marks := r.nodes[w.Name].Annotations; marks[noScaleDown] == "" || marks[ourHold] != "" && w.held != a.size() {
			if err := r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: "%d", %q: "true"}}}`, ourHold, a.size(), noScaleDown); err != nil {
				return err
			}
		}
	}
	return nil
}

// release takes back what a rollout set on the machines that are left, a killed run's too.
func (r *rollout) release(ctx context.Context) error {
	nodes, err := r.server.nodes(ctx)
	if err != nil {
		return err
	}
	workers, err := r.workers(ctx, r.groups, nodes)
	for _, w := range workers {
		if nodes[w.Name].Annotations[ourCordon] != "" {
			err = errors.Join(err, r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: null}}, "spec": {"unschedulable": null}}`, ourCordon))
		}
		if nodes[w.Name].Annotations[ourExclusion] != "" {
			err = errors.Join(err, r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: null}, "labels": {%q: null}}}`,
				ourExclusion, corev1.LabelNodeExcludeBalancers))
		}
		if nodes[w.Name].Annotations[ourHold] != "" && !r.short {
			err = errors.Join(err, r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: null, %q: null}}}`, ourHold, noScaleDown))
		}
	}
	return err
}

// remove drains and deletes machines, and returns those that went. One that cannot be drained does not stop the others.
func (r *rollout) remove(ctx context.Context, workers []worker) (gone []worker, err error) {
	if len(workers) == 0 {
		return nil, nil
	}
	// All are cordoned first, so that no pod moves from one to another.
	for _, w := range workers {
		if err := r.cordon(ctx, w); err != nil {
			return nil, err
		}
	}
	cordoned := time.Now()
	var failures []error
	if err := r.step.Wait(ctx, func(ctx context.Context) error {
		failures, _ = each(ctx, workers, func(ctx context.Context, w worker) (error, error) { return r.drain(ctx, w), nil })
		return ctx.Err()
	}); err != nil {
		return nil, err
	}
	var drained []worker
	for i, w := range workers {
		if failures[i] == nil {
			drained = append(drained, w)
		}
	}
	if slices.ContainsFunc(drained, func(w worker) bool { return r.nodes[w.Name].Name != "" }) {
		if err = r.awaitBalancers(ctx, cordoned); err == nil {
			err = r.awaitVolumes(ctx, drained)
		}
	}
	if err == nil {
		gone, err = r.delete(ctx, drained)
	}
	return gone, errors.Join(append(failures, err)...)
}

// cordon also takes the node out of the Services' balancers, which a cordon alone does not.
func (r *rollout) cordon(ctx context.Context, w worker) error {
	n := r.nodes[w.Name]
	if !n.Spec.Unschedulable {
		if err := r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: "true"}}, "spec": {"unschedulable": true}}`, ourCordon); err != nil {
			return err
		}
	}
	if _, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]; excluded {
		return nil
	}
	return r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: "true"}, "labels": {%q: "true"}}}`, ourExclusion, corev1.LabelNodeExcludeBalancers)
}

func (r *rollout) drain(ctx context.Context, w worker) error {
	r.step.Progress("draining " + w.Name)
	helper := &drain.Helper{
		Ctx: ctx, Client: r.server, Timeout: r.drainTimeout, GracePeriodSeconds: -1, EvictErrorRetryDelay: 2 * time.Second,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, Out: io.Discard, ErrOut: io.Discard,
	}
	if w.problem != "" {
		helper.SkipWaitForDeleteTimeoutSeconds = 10 // no kubelet will confirm that a pod has gone
	}
	err := drain.RunNodeDrain(helper, w.Name)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if blocking := r.spentBudgets(ctx).blocking([]worker{w}); len(blocking) > 0 {
		err = errors.New(strings.Join(blocking, "; "))
	}
	return fmt.Errorf("%s was not drained within its drain_timeout of %s, and stays: %w", w.Name, r.drainTimeout, err)
}

// delete waits until the machines are gone, so that they count against the surge until then, and cannot register again.
func (r *rollout) delete(ctx context.Context, workers []worker) (gone []worker, err error) {
	if err := proceed(ctx, r.step); err != nil {
		return nil, err
	}
	ids := map[string][]string{}
	for _, w := range workers {
		ids[w.group] = append(ids[w.group], w.ID)
	}
	if err := inGroups(ctx, ids, func(ctx context.Context, group string, ids []string) error {
		err := r.cloud.DeleteMembers(ctx, group, ids)
		if err == nil {
			gone = append(gone, slices.DeleteFunc(slices.Clone(workers), func(w worker) bool { return w.group != group })...)
		}
		return err
	}); err != nil {
		return gone, err
	}
	for _, w := range gone {
		err := poll(ctx, r.step, r.bootTimeout, func() (string, error) {
			if m, err := r.cloud.Machine(ctx, w.ID); !m.Exists {
				return "", err
			}
			return "deleting " + w.Name, nil
		})
		if err == nil {
			err = r.server.CoreV1().Nodes().Delete(ctx, w.Name, metav1.DeleteOptions{})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return gone, err
		}
	}
	return gone, nil
}
