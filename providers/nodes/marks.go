package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Each of these annotations says that a rollout made a setting on the Node, so that it undoes only its own.
const (
	cordonedByUs = "slipway.dev/cordoned"
	excludedByUs = "slipway.dev/left-balancers"
	heldByUs     = "slipway.dev/scale-down-held" // its value is the pool's size
)

// renewedByUs marks the machines that an unfinished renewal has made, so that the next attempt spares them.
const renewedByUs = "slipway.dev/renewed"

const (
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	dropAnnotation    = `{"metadata": {"annotations": {%q: null}}}`
)

func (r *rollout) listNodes(ctx context.Context) (nodes map[string]kubeNode, err error) {
	err = insist(ctx, func() error {
		nodes, err = r.server.nodes(ctx)
		return err
	})
	return nodes, err
}

// patchNode sends a JSON merge patch. A Node that does not exist needs none.
func (r *rollout) patchNode(ctx context.Context, name, format string, args ...any) error {
	patch := fmt.Appendf(nil, format, args...)
	err := insist(ctx, func() error {
		_, err := r.server.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// holdScaleDown keeps the autoscaler from removing a surge machine, which is empty at first. It also notes the pool's
// size on each Node. No spec has an autoscaled pool's size, and the next run needs it if this one is killed after
// deleting a machine and before making its successor.
func (r *rollout) holdScaleDown(ctx context.Context, state rolloutState) error {
	sizeIsFixed := !r.goal.Autoscaled && (len(r.goal.Limits) > 0 || len(r.goal.Groups) == 0)
	if sizeIsFixed {
		return nil
	}
	const hold = `{"metadata": {"annotations": {%q: "%d", %q: "true"}}}`
	size := state.finalSize()
	for _, w := range slices.Concat(state.current, state.leaving()) {
		annotations := r.nodes[w.Name].Annotations
		if annotations[scaleDownDisabled] == "" || annotations[heldByUs] != "" && w.heldSize != size {
			if err := r.patchNode(ctx, w.Name, hold, heldByUs, size, scaleDownDisabled); err != nil {
				return err
			}
		}
	}
	return nil
}

// markRenewed must come before a machine's predecessor goes, since only that tells it from the old ones. An old one may
// have a mark that a restore brought back.
func (r *rollout) markRenewed(ctx context.Context, state rolloutState) (err error) {
	for _, w := range state.current {
		if slices.Contains(r.goal.Renew, w.group) && !w.renewed && err == nil {
			err = r.patchNode(ctx, w.Name, `{"metadata": {"annotations": {%q: "true"}}}`, renewedByUs)
		}
	}
	for _, w := range state.leaving() {
		if w.renewed && err == nil {
			err = r.patchNode(ctx, w.Name, dropAnnotation, renewedByUs)
		}
	}
	return err
}

// cordon also takes the node out of the Services' balancers, which a cordon alone does not.
func (r *rollout) cordon(ctx context.Context, w worker) error {
	const (
		cordon  = `{"metadata": {"annotations": {%q: "true"}}, "spec": {"unschedulable": true}}`
		exclude = `{"metadata": {"annotations": {%q: "true"}, "labels": {%q: "true"}}}`
	)
	n := r.nodes[w.Name]
	if !n.Spec.Unschedulable {
		if err := r.patchNode(ctx, w.Name, cordon, cordonedByUs); err != nil {
			return err
		}
	}
	if _, excluded := n.Labels[corev1.LabelNodeExcludeBalancers]; excluded {
		return nil
	}
	return r.patchNode(ctx, w.Name, exclude, excludedByUs, corev1.LabelNodeExcludeBalancers)
}

// unmarkNodes undoes what this rollout, or a killed one, set on the Nodes that are left. An undersized pool keeps its
// holds, since they are the only record of its size.
func (r *rollout) unmarkNodes(ctx context.Context, finished bool) error {
	const (
		uncordon = `{"metadata": {"annotations": {%q: null}}, "spec": {"unschedulable": null}}`
		include  = `{"metadata": {"annotations": {%q: null}, "labels": {%q: null}}}`
		unhold   = `{"metadata": {"annotations": {%q: null, %q: null}}}`
	)
	nodes, err := r.listNodes(ctx)
	if err != nil {
		return err
	}
	workers, err := r.workers(ctx, r.groups, nodes)
	for _, w := range workers {
		annotations := nodes[w.Name].Annotations
		if annotations[cordonedByUs] != "" {
			err = errors.Join(err, r.patchNode(ctx, w.Name, uncordon, cordonedByUs))
		}
		if annotations[excludedByUs] != "" {
			err = errors.Join(err, r.patchNode(ctx, w.Name, include, excludedByUs, corev1.LabelNodeExcludeBalancers))
		}
		if annotations[heldByUs] != "" && !r.undersized {
			err = errors.Join(err, r.patchNode(ctx, w.Name, unhold, heldByUs, scaleDownDisabled))
		}
		if w.renewed && finished {
			err = errors.Join(err, r.patchNode(ctx, w.Name, dropAnnotation, renewedByUs))
		}
	}
	return err
}
