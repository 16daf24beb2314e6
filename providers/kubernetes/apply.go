package kubernetes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/googleapis/gax-go/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var errTerminating = errors.New("an earlier object of that name is still being deleted")

// change is one step while it runs.
type change struct {
	*Provider
	step    schemas.Step
	client  *client
	object  kinds.Object // as wanted or, for a delete, as recorded; its UID is the recorded one
	timeout time.Duration
	at      location
	secrets scrubber
	// hook is the object that a hook has made. versions, if set, has watched it from before that.
	hook     *liveObject
	versions <-chan *liveObject
}

// Apply implements schemas.Provider.
func (p *Provider) Apply(ctx context.Context, step schemas.Step) (attrs schemas.Attrs, err error) {
	switch step.Address.Type {
	case kinds.HooksKind.Type:
		return p.runHooks(ctx, step)
	case kinds.ReleaseKind.Type:
		return p.applyRelease(ctx, step)
	}
	c, err := p.begin(ctx, step)
	switch {
	case step.Action != schemas.Create && step.Action != schemas.Update && errors.Is(err, kinds.ErrNoCluster):
		return nil, nil
	case err != nil:
	case step.Action == schemas.Empty:
		err = c.empty(ctx)
	case step.Action == schemas.Delete:
		err = c.delete(ctx)
	default:
		attrs, err = c.write(ctx)
	}
	return attrs, c.secrets.error(err)
}

// begin prepares a step. It returns a change even with an error, so that the caller can scrub secrets from the error.
func (p *Provider) begin(ctx context.Context, step schemas.Step) (c *change, err error) {
	if step.Monitor == nil {
		step.Monitor = schemas.Unwatched{}
	}
	attrs := step.After
	if step.Action == schemas.Delete || step.Action == schemas.Empty {
		attrs = step.Before
	}
	identity := kinds.IdentityOf(attrs)
	c = &change{Provider: p, step: step, secrets: scrubber{public: []string{identity.Namespace, identity.Name}}}
	c.secrets.learn(step.Before)
	c.secrets.learn(step.After)
	if c.object, err = schemas.Decode[kinds.Object](attrs); err != nil {
		return c, err
	}
	c.object.UID = step.Before.Text("uid")
	if err := checkIdentity(c.object); err != nil {
		return c, err
	}
	if c.timeout, err = time.ParseDuration(cmp.Or(c.object.Timeout, "0s")); err != nil {
		return c, fmt.Errorf("timeout: %w", err)
	}
	c.client, err = p.connect(ctx)
	return c, err
}

func (c *change) progress(text string) { c.step.Progress(c.secrets.text(text)) }
func (c *change) warn(text string)     { c.step.Warn(c.secrets.text(text)) }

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
	result := c.object
	if result.ClusterUID = c.client.clusterUID; live == nil {
		return schemas.Encode(result), nil
	}

	// The write forced every field, so any difference now was made by the server. Record those that quote no secret.
	afterWrite := comparison{respelled: schemas.Map{}, isServerChange: func(at *position, kept schemas.Value) bool {
		return !isSecret(c.object) && !c.secrets.foundIn(kept, at.nearSecret)
	}}
	afterWrite.object(c.object, live)
	result.Respelled, result.UID, result.Outcome = afterWrite.respelled, string(live.uid()), outcomeOf(live)
	switch {
	case c.timeout == 0:
	case typeOf(c.object) == kinds.JobType:
		result.Outcome, err = c.awaitJob(ctx, live)
	default:
		err = c.awaitReady(ctx, live)
	}
	return schemas.Encode(result), err
}

// send makes one attempt at a server-side apply. It returns nil for a Job that need not run again.
func (c *change) send(ctx context.Context, wanted *liveObject) (*liveObject, error) {
	present, err := c.readExisting(ctx)
	if err != nil || present == nil && c.hasRun() {
		return nil, err
	}
	body := c.prepareWrite(wanted, present)
	if present == nil {
		live, err := c.patch(ctx, body, nil)
		if apierrors.IsInvalid(err) && c.freeOwnAddress(ctx) {
			return c.patch(ctx, body, nil)
		}
		return live, err
	}
	if patch := takeover(present, body); patch != nil {
		if present, err = c.client.patch(ctx, c.at, types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
			return nil, fmt.Errorf("taking over its fields: %w", err)
		}
		if body.resourceVersion() != "" {
			body.setMetadata("resourceVersion", present.resourceVersion())
		}
	}
	return c.patch(ctx, body, nil)
}

// readExisting returns the object that a write would update, or nil if there is none. It fails if the object is not
// ours.
func (c *change) readExisting(ctx context.Context) (*liveObject, error) {
	if err := c.resolve(ctx); err != nil {
		return nil, err
	}
	switch present, err := c.client.get(ctx, c.at); {
	case err != nil || present == nil:
		return nil, err
	case present.terminating() && c.step.Action == schemas.Create:
		return nil, fmt.Errorf("%w: %s", errTerminating, whyNotGone(present))
	case !c.owns(present, c.object.UID):
		return nil, c.notOursError(present)
	default:
		return present, nil
	}
}

func (c *change) patch(ctx context.Context, body *liveObject, dryRun []string) (*liveObject, error) {
	data, err := json.Marshal(body.Object)
	if err != nil {
		return nil, err
	}
	live, err := c.client.patch(withWarnings(ctx, c.warn), c.at, types.ApplyPatchType, data, metav1.PatchOptions{
		Force: new(true), FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun,
	})
	switch {
	case lacksNamespace(err):
		return nil, fmt.Errorf("%w; add the Namespace to a manifest", err)
	case apierrors.IsNotFound(err):
		c.client.resolved.Delete(kindOf(c.object))
		return nil, fmt.Errorf("%w: %w", errNoKind, err)
	}
	return live, err
}

func lacksNamespace(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	details := refusal.Status().Details
	return details != nil && details.Kind == "namespaces"
}

// resolve sets the object's location, in exactly the API version of its manifest.
func (c *change) resolve(ctx context.Context) error {
	kind := kindOf(c.object)
	if served, ok := c.client.resolved.Load(kind); ok {
		c.at = served.(servedKind).locate(c.object.Identity())
		return nil
	}
	served, err := (&discovery{client: c.client}).exact(ctx, kind)
	if errors.Is(err, errNoKind) {
		return fmt.Errorf(
			"%w as %s in %s; check apiVersion and kind, or add its CustomResourceDefinition to a manifest",
			err, kind.Kind, kind.GroupVersion())
	}
	if err != nil {
		return err
	}
	c.client.resolved.Store(kind, served)
	c.at = served.locate(c.object.Identity())
	return nil
}

func (c *change) notOursError(live *liveObject) error {
	whose := "Slipway did not create it"
	if cluster := live.annotation(clusterMark); cluster != "" {
		whose = fmt.Sprintf("it belongs to another Slipway state, of a cluster named %q", cluster)
	}
	return fmt.Errorf("%s already exists, and %s; delete it, or give the one in the spec another name",
		c.object.Identity().Key(), whose)
}

// retry repeats an attempt while its error may be temporary, up to the limit for that kind of error.
func (c *change) retry(ctx context.Context, attempt func() error) error {
	start := time.Now()
	for {
		err := attempt()
		var limit time.Duration
		switch {
		case errors.Is(err, errNoKind):
			limit = c.limits.kind
		case transient(err), apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), errors.Is(err, errTerminating):
			limit = c.limits.transient
		}
		if time.Since(start) >= limit {
			return err
		}
		c.progress("trying again: " + err.Error())
		pause := func(ctx context.Context) error { return gax.Sleep(ctx, backoff(start)) }
		if stopped := c.step.Wait(ctx, pause); stopped != nil {
			return fmt.Errorf("%w, after: %w", stopped, err)
		}
	}
}
