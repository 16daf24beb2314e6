package nodes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubectl/pkg/drain"
)

// remove drains and deletes machines, and returns those that it deleted. A failed drain does not stop the others.
func (r *rollout) remove(ctx context.Context, workers []worker) (deleted []worker, err error) {
	if len(workers) == 0 {
		return nil, nil
	}
	// Cordon all of them first, so that no pod moves from one to another.
	for _, w := range workers {
		if err := r.cordon(ctx, w); err != nil {
			return nil, err
		}
	}
	cordonedAt := time.Now()
	var failures []error
	if err := r.step.Wait(ctx, func(ctx context.Context) error {
		failures, _ = parallelMap(ctx, workers, func(ctx context.Context, w worker) (failure, _ error) {
			return r.drain(ctx, w), nil
		})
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
	if slices.ContainsFunc(drained, func(w worker) bool { return r.nodes[w.Name].registered() }) {
		if err = r.waitForBalancers(ctx, cordonedAt); err == nil {
			err = r.waitForVolumes(ctx, drained)
		}
	}
	if err == nil {
		deleted, err = r.delete(ctx, drained)
	}
	return deleted, errors.Join(append(failures, err)...)
}

func (r *rollout) drain(ctx context.Context, w worker) error {
	r.step.Progress("draining " + w.Name)
	deadline := time.Now().Add(r.drainTimeout)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	helper := &drain.Helper{
		Ctx: limited, Client: r.server, Out: io.Discard, ErrOut: io.Discard,
		Timeout: r.drainTimeout, GracePeriodSeconds: -1, EvictErrorRetryDelay: 2 * time.Second,
		Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true,
	}
	if !w.healthy() {
		helper.SkipWaitForDeleteTimeoutSeconds = 10 // no kubelet will confirm that a pod has gone
	}
	err := insist(limited, func() error { return drain.RunNodeDrain(helper, w.Name) })
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case time.Now().Before(deadline):
		return fmt.Errorf("%s could not be drained, and stays: %w", w.Name, err)
	}
	if blocking := r.exhaustedBudgets(ctx).blocking([]worker{w}); len(blocking) > 0 {
		err = errors.New(strings.Join(blocking, "; ") + "\nNext: " + unblockAdvice)
	}
	return fmt.Errorf("%s was not drained within its drain_timeout of %s, and stays: %w", w.Name, r.drainTimeout, err)
}

// delete deletes machines and then their Nodes. It waits until each machine is gone, because until then it counts
// against the surge and could register again.
func (r *rollout) delete(ctx context.Context, workers []worker) (deleted []worker, err error) {
	if err := checkInterrupt(ctx, r.step); err != nil {
		return nil, err
	}
	byGroup := map[string][]worker{}
	for _, w := range workers {
		byGroup[w.group] = append(byGroup[w.group], w)
	}
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		if err := r.cloud.DeleteInstances(ctx, group, idsOf(byGroup[group])); err != nil {
			return deleted, err
		}
		deleted = append(deleted, byGroup[group]...)
	}
	for _, w := range deleted {
		err := poll(ctx, r.step, r.bootTimeout, func() (string, error) {
			if m, err := r.machine(ctx, w.ID); !m.Exists {
				return "", err
			}
			return "deleting " + w.Name, nil
		})
		if err == nil {
			nodes := r.server.CoreV1().Nodes()
			err = insist(ctx, func() error { return nodes.Delete(ctx, w.Name, metav1.DeleteOptions{}) })
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return deleted, err
		}
	}
	return deleted, nil
}
