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
	doomed, err := c.doomed(ctx)
	if err != nil || doomed == nil {
		return err
	}
	if native(doomed) {
		return c.retry(ctx, func() error { return c.release(ctx, doomed) })
	}
	if c.step.After != nil {
		if err := c.trySuccessor(ctx, doomed); err != nil {
			return fmt.Errorf("it was left as it is, because its replacement would be refused: %w", err)
		}
	}
	var followers []*resident
	if !doomed.terminating() {
		if followers, err = c.lookAgain(ctx); err != nil {
			return err
		}
		if err := c.retry(ctx, func() error { return c.remove(ctx, c.at, doomed.uid()) }); err != nil {
			return err
		}
	}
	// The operator may be the next to go, and what it made for the object still needs it.
	return c.awaitGone(ctx, append([]*resident{{at: c.at, uid: doomed.uid()}}, followers...))
}

// empty deletes the custom objects that the object would take with it, while their operators still run.
func (c *change) empty(ctx context.Context) error {
	doomed, err := c.doomed(ctx)
	if err != nil || doomed == nil {
		return err
	}
	custom, err := c.lookAgain(ctx)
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
			return nil // another object has its name by now
		}
	}
	return err
}

// doomed returns the object to delete, or nil if ours is gone already.
func (c *change) doomed(ctx context.Context) (live *liveObject, err error) {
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

// lookAgain refuses a deletion that would now cost more than the plan showed. It returns the custom objects that go.
func (c *change) lookAgain(ctx context.Context) (custom []*resident, err error) {
	var s *census
	if err := c.step.Wait(ctx, func(ctx context.Context) error {
		s = c.client.lookout.look(c.at, func(doomed []location) *census { return c.takeCensus(ctx, c.client, doomed) })
		return ctx.Err()
	}); err != nil {
		return nil, err
	}
	root := s.find(c.object, c.at)
	planned, now := c.step.Cascade, c.cascade(s, c.object, root, s.closure([]*resident{root}, nil))
	if now.Unread != "" && planned.Unread == "" {
		return nil, fmt.Errorf("it was not deleted, because what it would take along cannot be read: %s", now.Unread)
	}
	if unseen := now.Beyond(planned); len(unseen) > 0 {
		return nil, fmt.Errorf("it was not deleted, because it would now also delete %s, which the plan did not show; plan again", schemas.Some(unseen))
	}
	for _, casualty := range now.Casualties {
		if r := s.byUID[types.UID(casualty.UID)]; r.Custom() {
			custom = append(custom, r)
		}
	}
	return custom, nil
}

func (c *change) awaitGone(ctx context.Context, going []*resident) error {
	timeout := cmp.Or(c.timeout, c.patience.deletion)
	reason, err := c.poll(ctx, timeout, func(ctx context.Context) (string, error) {
		for ; len(going) > 0; going = going[1:] {
			r := going[0]
			live, err := c.client.get(ctx, r.at)
			if err != nil {
				return "", err
			}
			if live == nil || live.uid() != r.uid {
				continue
			}
			if message, stuck := awaitsDeadAPI(live); stuck {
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

// awaitsDeadAPI reports whether all that keeps a namespace is an aggregated API that does not answer.
func awaitsDeadAPI(live *liveObject) (message string, stuck bool) {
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
