package nodes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/drain"
)

// Each annotation of ours says that a setting on the Node is a rollout's, so that only those are taken back.
const (
	ourCordon   = "slipway.dev/cordoned"
	ourHold     = "slipway.dev/scale-down-held"
	noScaleDown = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

func (r *rollout) patch(ctx context.Context, name, format string, args ...any) error {
	_, err := r.server.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// holdScaleDown keeps the autoscaler from taking a surge, which is empty at first, for a machine too many.
func (r *rollout) holdScaleDown(ctx context.Context, a agenda) error {
	for _, w := range slices.Concat(a.current, a.leaving()) {
		if r.pool.Autoscaled && r.nodes[w.Name].Annotations[noScaleDown] == "" {
			if err := r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: "true", %q: "true"}}}`, ourHold, noScaleDown); err != nil {
				return err
			}
		}
	}
	return nil
}

// release takes back the cordons and holds on the machines that are left, a killed run's too.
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
		if nodes[w.Name].Annotations[ourHold] != "" {
			err = errors.Join(err, r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: null, %q: null}}}`, ourHold, noScaleDown))
		}
	}
	return err
}

// remove drains and deletes machines. All are cordoned first, so that no pod moves from one to another.
func (r *rollout) remove(ctx context.Context, workers []worker) error {
	for _, w := range workers {
		if !r.nodes[w.Name].Spec.Unschedulable {
			if err := r.patch(ctx, w.Name, `{"metadata": {"annotations": {%q: "true"}}, "spec": {"unschedulable": true}}`, ourCordon); err != nil {
				return err
			}
		}
	}
	// One machine that cannot be drained does not stop the others halfway.
	failures, _ := each(ctx, workers, func(ctx context.Context, w worker) (error, error) {
		if err := r.drain(ctx, w); err != nil {
			return err, nil
		}
		return r.delete(ctx, w), nil
	})
	return errors.Join(failures...)
}

func (r *rollout) drain(ctx context.Context, w worker) error {
	timeout, err := time.ParseDuration(r.pool.DrainTimeout)
	if err != nil {
		return err
	}
	r.step.Progress("draining " + w.Name)
	helper := &drain.Helper{
		Ctx: ctx, Client: r.server, Timeout: timeout, GracePeriodSeconds: -1, EvictErrorRetryDelay: 2 * time.Second,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true, Out: io.Discard, ErrOut: io.Discard,
	}
	if w.problem != "" {
		helper.SkipWaitForDeleteTimeoutSeconds = 10 // no kubelet will confirm that a pod has gone
	}
	if err = drain.RunNodeDrain(helper, w.Name); err == nil || ctx.Err() != nil {
		return err
	}
	if blocking := r.spentBudgets(ctx).blocking([]worker{w}); len(blocking) > 0 {
		err = errors.New(strings.Join(blocking, "; "))
	}
	return fmt.Errorf("%s was not drained within its drain_timeout of %s, and stays: %w", w.Name, timeout, err)
}

// delete waits until the machine is gone, so that it counts against the surge until then, and cannot register again.
func (r *rollout) delete(ctx context.Context, w worker) error {
	if err := r.Cloud.DeleteMember(ctx, w.group, w.ID); err != nil {
		return err
	}
	err := poll(ctx, r.step, r.BootTimeout, func() (string, error) {
		if m, err := r.Cloud.Machine(ctx, w.ID); !m.Exists {
			return "", err
		}
		return "deleting " + w.Name, nil
	})
	if err == nil {
		err = r.server.CoreV1().Nodes().Delete(ctx, w.Name, metav1.DeleteOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
