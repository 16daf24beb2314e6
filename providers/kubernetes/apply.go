package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var errTerminating = errors.New("an earlier object of that name is still being deleted")

// change is one step as it runs.
type change struct {
	*Provider
	step    schemas.Step
	client  *client
	object  kinds.Object // as wanted or, for a delete, as recorded; its UID is the recorded one
	timeout time.Duration
	at      location
	secrets scrubber
}

// Apply implements schemas.Provider.
func (p *Provider) Apply(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	if step.Monitor == nil {
		step.Monitor = schemas.Unwatched{}
	}
	c := &change{Provider: p, step: step}
	c.secrets.learn(step.Before)
	c.secrets.learn(step.After)
	attrs, err := c.run(ctx)
	return attrs, c.secrets.error(err)
}

func (c *change) progress(text string) { c.step.Progress(c.secrets.text(text)) }
func (c *change) warn(text string)     { c.step.Warn(c.secrets.text(text)) }

func (c *change) run(ctx context.Context) (_ schemas.Attrs, err error) {
	attrs, deleting := c.step.After, c.step.Action == schemas.Delete
	if deleting {
		attrs = c.step.Before
	}
	if c.object, err = schemas.Decode[kinds.Object](attrs); err != nil {
		return nil, err
	}
	c.object.UID = c.step.Before.Text("uid")
	if err := checkIdentity(c.object); err != nil {
		return nil, err
	}
	if c.timeout, err = time.ParseDuration(cmp.Or(c.object.Timeout, "0s")); err != nil {
		return nil, fmt.Errorf("timeout: %w", err)
	}
	c.client, err = c.connect(ctx)
	switch {
	case deleting && errors.Is(err, ErrNoCluster):
		return nil, nil
	case err != nil:
		return nil, err
	case deleting:
		return nil, c.delete(ctx)
	}
	return c.write(ctx)
}

func (c *change) write(ctx context.Context) (schemas.Attrs, error) {
	body, err := c.body(ctx)
	if err != nil {
		return nil, err
	}
	var live *liveObject
	err = c.retry(ctx, func() (err error) {
		live, err = c.send(ctx, body)
		return err
	})
	if err != nil {
		return nil, err
	}

	// We have just forced every field, so whatever differs now is the server's doing.
	learnt := comparison{respelled: tree{}, excuse: func(at position, _, kept schemas.Value) bool {
		return !c.secrets.foundIn(kept, at.hidden)
	}}
	learnt.object(c.object, live)
	result := c.object
	result.Respelled, result.UID = learnt.respelled, string(live.GetUID())
	if c.timeout > 0 {
		err = c.awaitReady(ctx, live)
	}
	return schemas.Encode(result), err
}

// send makes one attempt at a server-side apply.
func (c *change) send(ctx context.Context, body *liveObject) (*liveObject, error) {
	if err := c.resolve(ctx); err != nil {
		return nil, err
	}
	present, err := c.client.get(ctx, c.at)
	if err != nil {
		return nil, err
	}
	// An apply both creates and updates. These preconditions keep it from landing on an object that was not checked.
	var uid types.UID
	var resourceVersion string
	switch {
	case present == nil:
		resourceVersion = "1" // which a create ignores, and no stored object has
	case present.GetDeletionTimestamp() != nil && c.step.Action == schemas.Create:
		return nil, fmt.Errorf("%w: %s", errTerminating, whyNotGone(present))
	case !c.owns(present, c.object.UID):
		return nil, c.stranger(present)
	default:
		uid = present.GetUID()
		c.secrets.learn((&comparison{}).object(c.object, present)) // a refusal may quote the old values
		if claim := strategyClaim(typeOf(c.object), present, body); claim != nil {
			if _, err := c.patch(ctx, claim); err != nil {
				return nil, err
			}
		}
	}
	body.SetNamespace(c.at.namespace)
	body.SetUID(uid)
	body.SetResourceVersion(resourceVersion)
	live, err := c.patch(ctx, body)
	if present == nil && apierrors.IsInvalid(err) && c.freeOwnAddress(ctx) {
		return c.patch(ctx, body)
	}
	return live, err
}

func (c *change) patch(ctx context.Context, body *liveObject) (*liveObject, error) {
	data, err := body.MarshalJSON()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(withWarnings(ctx, c.warn), requestTimeout)
	defer cancel()
	live, err := c.client.in(c.at).Patch(ctx, c.at.name, types.ApplyPatchType, data, metav1.PatchOptions{
		FieldManager: fieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict,
	})
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		if details := refusal.Status().Details; details != nil && details.Kind == "namespaces" {
			return nil, fmt.Errorf("%w; add the Namespace to a manifest", err)
		}
		c.client.resolved.Delete(kindOf(c.object))
		return nil, fmt.Errorf("%w: %w", errNoKind, err)
	}
	return live, err
}

// resolve sets the object's location, in the very version that its manifest is written in.
func (c *change) resolve(ctx context.Context) error {
	kind := kindOf(c.object)
	if served, ok := c.client.resolved.Load(kind); ok {
		c.at = served.(servedKind).locate(c.object.Identity())
		return nil
	}
	served, err := (&discovery{client: c.client}).exact(ctx, kind)
	if errors.Is(err, errNoKind) {
		return fmt.Errorf("%w as %s in %s; check apiVersion and kind, or add its CustomResourceDefinition to a manifest",
			err, kind.Kind, kind.GroupVersion())
	}
	if err != nil {
		return err
	}
	c.client.resolved.Store(kind, served)
	c.at = served.locate(c.object.Identity())
	return nil
}

func (c *change) stranger(live *liveObject) error {
	whose := "Slipway did not create it"
	if cluster := live.GetAnnotations()[clusterMark]; cluster != "" {
		whose = fmt.Sprintf("it belongs to another Slipway state, of a cluster named %q", cluster)
	}
	return fmt.Errorf("%s already exists, and %s; delete it, or give the one in the spec another name", c.object.Identity().Key(), whose)
}

// retry repeats an attempt for as long as its failure may pass.
func (c *change) retry(ctx context.Context, attempt func() error) error {
	start := time.Now()
	for {
		err := attempt()
		var patience time.Duration
		switch {
		case errors.Is(err, errNoKind):
			patience = c.patience.kind
		case transient(err), apierrors.IsConflict(err), errors.Is(err, errTerminating):
			patience = c.patience.transient
		}
		if time.Since(start) >= patience {
			return err
		}
		c.progress("trying again: " + err.Error())
		if stopped := c.step.Wait(ctx, func(ctx context.Context) error { return sleep(ctx, backoff(start)) }); stopped != nil {
			return fmt.Errorf("%w, after: %w", stopped, err)
		}
	}
}
