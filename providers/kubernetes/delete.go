package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
)

func (c *change) delete(ctx context.Context) error {
	target, err := c.findTarget(ctx)
	if err != nil || target == nil {
		return err
	}
	if isSystemObject(target) {
		return c.retry(ctx, func() error { return c.release(ctx, target) })
	}
	if c.step.After != nil {
		if err := c.dryRunReplacement(ctx, target); err != nil {
			return fmt.Errorf("it was left as it is, because its replacement would be refused: %w", err)
		}
	}
	var dependants []*graphNode
	if !target.terminating() {
		if dependants, err = c.recheckCascade(ctx); err != nil {
			return err
		}
		if err := c.retry(ctx, func() error { return c.remove(ctx, c.at, target.uid()) }); err != nil {
			return err
		}
	}
	// Wait for the custom dependants too. Their operator may be deleted next, and they need it to run their finalizers.
	return c.awaitGone(ctx, append([]*graphNode{{at: c.at, uid: target.uid()}}, dependants...))
}

// empty deletes the custom objects that would be deleted with this one, while their operators still run.
func (c *change) empty(ctx context.Context) error {
	target, err := c.findTarget(ctx)
	if err != nil || target == nil {
		return err
	}
	custom, err := c.recheckCascade(ctx)
	if err != nil {
		return err
	}
	for _, r := range custom {
		if err := c.retry(ctx, func() error { return c.remove(ctx, r.at, r.uid) }); err != nil {
			return fmt.Errorf("%s: %w", r.ID(), err)
		}
	}
	return c.awaitGone(ctx, custom)
}

func (c *change) remove(ctx context.Context, at location, uid types.UID) error {
	err := c.client.delete(withWarnings(ctx, c.warn), at, uid)
	if apierrors.IsConflict(err) {
		if live, unread := c.client.get(ctx, at); unread == nil && (live == nil || live.uid() != uid) {
			return nil // it is gone, and another object may have taken its name
		}
	}
	return err
}

// findTarget returns the live object to delete, or nil if ours is already gone.
func (c *change) findTarget(ctx context.Context) (live *liveObject, err error) {
	err = c.retry(ctx, func() (err error) {
		if c.at, err = (&discovery{client: c.client}).find(ctx, c.object); errors.Is(err, errNoKind) {
			return nil
		} else if err == nil {
			live, err = c.client.get(ctx, c.at)
		}
		return err
	})
	if live != nil && !c.owns(live, c.object.UID) {
		c.warn("an object that Slipway did not create has taken its name, and was left alone")
		return nil, nil
	}
	return live, err
}

// recheckCascade fails if the deletion would now delete more than the plan showed. It returns the custom objects that
// go with it.
func (c *change) recheckCascade(ctx context.Context) (custom []*graphNode, err error) {
	var graph *objectGraph
	if err := c.step.Wait(ctx, func(ctx context.Context) error {
		graph = c.client.scans.scan(c.at, func(targets []location) *objectGraph {
			return c.scanObjects(ctx, c.client, targets)
		})
		return ctx.Err()
	}); err != nil {
		return nil, err
	}
	root := graph.find(c.object, c.at)
	planned, now := c.step.Cascade, c.cascade(graph, c.object, root, graph.closure([]*graphNode{root}, nil))
	if now.Unread != "" && planned.Unread == "" {
		return nil, fmt.Errorf("it was not deleted, because what it would take along cannot be read: %s", now.Unread)
	}
	if unplanned := now.Beyond(planned); len(unplanned) > 0 {
		return nil, fmt.Errorf("it was not deleted, because it would now also delete %s, "+
			"which the plan did not show; plan again", schemas.Some(unplanned))
	}
	for _, casualty := range now.Casualties {
		if r := graph.byUID[types.UID(casualty.UID)]; r.Custom() {
			custom = append(custom, r)
		}
	}
	return custom, nil
}

func (c *change) awaitGone(ctx context.Context, objects []*graphNode) error {
	timeout := cmp.Or(c.timeout, c.limits.deletion)
	reason, err := c.poll(ctx, timeout, func(ctx context.Context) (string, error) {
		for ; len(objects) > 0; objects = objects[1:] {
			r := objects[0]
			live, err := c.client.get(ctx, r.at)
			if err != nil {
				return "", err
			}
			if live == nil || live.uid() != r.uid {
				continue
			}
			if message, stuck := blockedByUnavailableAPI(live); stuck {
				c.warn("the namespace is empty, and will go once every aggregated API answers: " + message)
			} else if r.at == c.at {
				return whyNotGone(live), nil
			} else {
				return r.ID() + ": " + whyNotGone(live), nil
			}
		}
		return "", nil
	})
	if err == nil && reason != "" {
		return fmt.Errorf("not gone after %s: %s", timeout, reason)
	}
	return err
}

// blockedByUnavailableAPI reports whether a terminating namespace waits only for an aggregated API that is down.
func blockedByUnavailableAPI(live *liveObject) (message string, stuck bool) {
	const discoveryFailure = "NamespaceDeletionDiscoveryFailure"
	for _, c := range live.Object.Items("status", "conditions") {
		if c.Text("status") == "True" && c.Text("type") != discoveryFailure {
			return "", false
		}
	}
	status, message := live.condition(discoveryFailure)
	return message, status == "True" && len(live.Object.Texts("metadata", "finalizers")) == 0
}

func whyNotGone(live *liveObject) string {
	var reasons []string
	if finalizers := live.Object.Texts("metadata", "finalizers"); len(finalizers) > 0 {
		reasons = append(reasons, "waiting for the finalizers "+strings.Join(finalizers, ", "))
	}
	if live.Object.Text("apiVersion") == "v1" && live.kind().Kind == "Namespace" {
		for _, c := range live.Object.Items("status", "conditions") {
			if c.Text("status") == "True" {
				reasons = append(reasons, c.Text("message"))
			}
		}
	}
	return cmp.Or(strings.Join(reasons, "; "), "waiting for it to terminate")
}
