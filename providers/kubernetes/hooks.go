package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// runHooks makes the hooks of a step one at a time, and deletes them when Helm would.
func (p *Provider) runHooks(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	hooks, attrs := kinds.HooksOf(step.Action, step.Before, step.After), step.After
	if step.Action == schemas.Delete {
		if attrs = step.Before; kinds.HooksHoldSecret(hooks) {
			return nil, nil // as the plan has said
		}
	}
	var made []*change
	var failure error
	for _, manifest := range hooks {
		one := schemas.Step{
			Action:  schemas.Create,
			Monitor: namedMonitor{step.Monitor, kinds.Object{Manifest: manifest}.Identity().Key()},
			After:   schemas.Encode(kinds.Object{Manifest: manifest, Timeout: attrs.Text("timeout")}),
		}
		c, err := p.begin(ctx, one)
		if errors.Is(err, kinds.ErrNoCluster) && step.Action == schemas.Delete {
			return nil, nil
		} else if err == nil {
			err = c.runHook(ctx)
		}
		if err != nil {
			failure = fmt.Errorf("the hook %s: %w", c.object.Identity().Key(), c.secrets.error(err))
			if c.hook != nil && kinds.HookIsDeleted(manifest, kinds.HookFailed) && !errors.Is(err, context.Canceled) {
				failure = errors.Join(failure, c.removeHook(ctx, c.hook))
			}
			break
		}
		made = append(made, c)
	}
	if errors.Is(failure, context.Canceled) { // the hook that still runs may need the others
		return nil, failure
	}
	for _, c := range slices.Backward(made) {
		if kinds.HookIsDeleted(c.object.Manifest, kinds.HookSucceeded) {
			failure = errors.Join(failure, c.removeHook(ctx, c.hook))
		}
	}
	if failure != nil || step.Action == schemas.Delete {
		return nil, failure
	}
	done := schemas.Attrs{"run": schemas.String(step.RequestID)}
	for name, value := range step.After {
		done[name] = value
	}
	return done, nil
}

// namedMonitor says which hook a line is about.
type namedMonitor struct {
	schemas.Monitor
	name string
}

func (m namedMonitor) Progress(text string) { m.Monitor.Progress(m.name + ": " + text) }
func (m namedMonitor) Warn(text string)     { m.Monitor.Warn(m.name + ": " + text) }

func (c *change) runHook(ctx context.Context) error {
	body, err := c.body(ctx)
	if err != nil {
		return err
	}
	// State has no record of a hook, so a mark would pass for a sign that state is out of date.
	for _, mark := range []string{clusterMark, uidMark} {
		delete(body.Object.Map("metadata", "annotations"), mark)
	}
	if err := c.retry(ctx, func() error { return c.clearForHook(ctx) }); err != nil {
		return err
	}
	body.setMetadata("namespace", c.at.namespace)
	watching, stop := context.WithCancel(ctx)
	defer stop()
	if typeOf(c.object) == kinds.JobType { // which may be gone as soon as it ends
		c.versions = c.watchFromNow(watching)
	}
	if err := c.retry(ctx, func() (err error) {
		c.hook, err = c.patch(ctx, body, nil)
		return err
	}); err != nil {
		return err
	}
	switch typeOf(c.object) {
	case kinds.JobType:
		_, err = c.awaitJob(ctx, c.hook)
	case "Pod":
		err = c.awaitPodEnd(ctx)
	case kinds.DefinitionType:
		err = c.awaitReady(ctx, c.hook)
	}
	return err
}

// clearForHook deletes what an earlier run has left. A Job or a Pod must go whatever its policy, or it would not run.
func (c *change) clearForHook(ctx context.Context) error {
	if err := c.resolve(ctx); err != nil {
		return err
	}
	present, err := c.client.get(ctx, c.at)
	switch kind := typeOf(c.object); {
	case err != nil || present == nil:
		return err
	case present.annotation(kinds.HookAnnotation) == "":
		return errors.New("an object of that name exists, and is no hook; delete it, or rename the release")
	case kind == kinds.JobType || kind == "Pod":
		return c.replaceHookRun(ctx, present)
	case kinds.HookIsDeleted(c.object.Manifest, kinds.BeforeHookCreation):
		return c.removeHook(ctx, present)
	}
	return nil
}

// replaceHookRun lets a run that a killed apply began come to its end first, since it may be half way through a
// migration.
func (c *change) replaceHookRun(ctx context.Context, earlier *liveObject) error {
	_, err := c.poll(ctx, c.timeout, func(ctx context.Context) (string, error) {
		live, err := c.client.get(ctx, c.at)
		if live != nil && (live.Object.Int("status", "ready") > 0 || live.Object.Text("status", "phase") == "Running") {
			return "waiting for its earlier run to end", nil
		}
		return "", err
	})
	if err != nil {
		return err
	}
	return c.removeHook(ctx, earlier)
}

func (c *change) removeHook(ctx context.Context, live *liveObject) error {
	if err := c.retry(ctx, func() error { return c.remove(ctx, c.at, live.uid()) }); err != nil {
		return fmt.Errorf("deleting the hook %s: %w", c.object.Identity().Key(), err)
	}
	return c.awaitGone(ctx, []*graphNode{{at: c.at, uid: live.uid()}})
}

func (c *change) awaitPodEnd(ctx context.Context) error {
	reason, err := c.poll(ctx, c.timeout, func(ctx context.Context) (string, error) {
		pod, err := c.client.get(ctx, c.at)
		switch {
		case err != nil:
			return "", err
		case pod == nil:
			return "", errors.New("it was deleted before it ended")
		case pod.Object.Text("status", "phase") == "Succeeded":
			return "", nil
		case pod.Object.Text("status", "phase") == "Failed":
			return "", errors.New(c.explain(ctx, pod, "the Pod failed"))
		}
		return c.explain(ctx, pod, "waiting for it to end"), nil
	})
	if err == nil && reason != "" {
		return fmt.Errorf("not complete after %s: %s", c.timeout, reason)
	}
	return err
}
