package kubernetes

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

var dryRunAll = []string{metav1.DryRunAll}

// DryRun asks the server about each write of a plan, and returns the refusals that its other steps will not lift.
// A step that deletes is there only to be known of, and one that replaces stands for the new object.
func (p *Provider) DryRun(ctx context.Context, steps []schemas.Step) []error {
	errs := make([]error, len(steps))
	if _, err := p.contact(ctx); errors.Is(err, ErrOtherCluster) {
		return slices.Repeat([]error{err}, len(steps))
	} else if err != nil {
		return errs // the steps wait for an API that is not up yet, or say why it is not
	}
	around := surroundingsOf(steps)
	inParallel(len(steps), func(i int) {
		step := steps[i]
		identity := kinds.IdentityOf(step.After)
		if step.After == nil || schemas.HasUnknown(step.After) || around.kinds[kinds.Identity{Group: identity.Group, Kind: identity.Kind}] {
			return
		}
		c, err := p.begin(ctx, step)
		if err == nil {
			err = c.rehearse(ctx)
		}
		if refused(err) && !around.mayLift(err, identity) {
			errs[i] = c.secrets.error(err)
		}
	})
	return errs
}

func (c *change) rehearse(ctx context.Context) error {
	wanted, err := c.body(ctx)
	if err != nil {
		return err
	}
	if c.step.Action == schemas.Create {
		if err := c.resolve(ctx); err != nil {
			return err
		}
		if err = c.tryCreate(ctx, wanted, nil); !lacksNamespace(err) {
			return err
		}
		// Another namespace can tell whether the object is valid, though not whether it will be let in.
		c.at.namespace = metav1.NamespaceDefault
		if err = c.tryCreate(ctx, wanted, nil); denied(err) {
			return nil
		}
		return err
	}
	present, err := c.present(ctx)
	if err != nil {
		return err
	}
	if present == nil || c.step.Action == schemas.Replace {
		return c.tryCreate(ctx, wanted, present)
	}
	body := c.fit(wanted, present)
	// Without its takeover an apply leaves in what it is to remove, and may be refused for just that.
	if _, err = c.patch(ctx, body, dryRunAll); err != nil && takeover(present, body) != nil {
		return c.tryCreate(ctx, wanted, present)
	}
	return err
}

// trySuccessor makes sure that the server will take the object that replaces the present one.
func (c *change) trySuccessor(ctx context.Context, present *liveObject) error {
	step := c.step
	step.Action = schemas.Replace
	next, err := c.begin(ctx, step)
	if err != nil {
		return err
	}
	wanted, err := next.body(ctx)
	if err != nil {
		return err
	}
	return next.secrets.error(next.retry(ctx, func() error {
		if err := next.resolve(ctx); err != nil {
			return err
		}
		return next.tryCreate(ctx, wanted, present)
	}))
}

// tryCreate is the dry run of a create, as if the present object were gone. The server looks at the name last, after
// validation and admission.
func (c *change) tryCreate(ctx context.Context, wanted, present *liveObject) error {
	body := c.fit(wanted, nil)
	body.setMetadata("resourceVersion", "")
	if present != nil {
		leaveOutHeld(body, present)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.client.in(c.at).Create(ctx, body.unstructured(), metav1.CreateOptions{
		DryRun: dryRunAll, FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict,
	})
	if apierrors.IsAlreadyExists(err) || present != nil && overQuota(err) {
		return nil
	}
	return err
}

func overQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

// leaveOutHeld removes what only one object can have, and the predecessor still has: an address, a port, being the default.
func leaveOutHeld(body, present *liveObject) {
	if present.Object.Bool("globalDefault") {
		delete(body.Object, "globalDefault")
	}
	if body.kind().Kind != "Service" {
		return
	}
	spec, old := body.Object.Map("spec"), present.Object.Map("spec")
	if address := spec.Text("clusterIP"); address != "" && address != "None" && address == old.Text("clusterIP") {
		delete(spec, "clusterIP")
		delete(spec, "clusterIPs")
	}
	held := []int64{old.Int("healthCheckNodePort")}
	for _, port := range old.Items("ports") {
		held = append(held, port.Int("nodePort"))
	}
	for _, fields := range append(spec.Items("ports"), spec) {
		for _, name := range []string{"nodePort", "healthCheckNodePort"} {
			if port := fields.Int(name); port != 0 && slices.Contains(held, port) {
				delete(fields, name)
			}
		}
	}
}

// refused reports whether the server has judged the object, and not merely failed to.
func refused(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && !transient(err) && !slices.Contains([]int32{http.StatusNotFound, http.StatusConflict}, refusal.Status().Code)
}

// denied reports whether a refusal is a matter of policy or of rights, which other objects decide.
func denied(err error) bool {
	return apierrors.IsForbidden(err) || err != nil && (strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request"))
}

// surroundings is what a plan changes around each of its objects.
type surroundings struct {
	names map[string]bool
	// kinds are those whose definition changes, and namespaces those whose rules do; "" stands for all.
	kinds      map[kinds.Identity]bool
	namespaces map[string]bool
	// addresses says that some Service may give up an address or a port.
	addresses bool
}

func surroundingsOf(steps []schemas.Step) surroundings {
	s := surroundings{names: map[string]bool{}, kinds: map[kinds.Identity]bool{}, namespaces: map[string]bool{}}
	for _, step := range steps {
		attrs := step.After
		if attrs == nil {
			attrs = step.Before
		}
		identity := kinds.IdentityOf(attrs)
		s.names[identity.Name] = true
		switch kind := identity.Type(); {
		case kind == kinds.DefinitionType:
			s.kinds[kinds.Defines(kinds.ManifestOf(attrs))] = true
		case kind == kinds.NamespaceType:
			s.namespaces[identity.Name] = true
		case kind == "Service":
			s.addresses = s.addresses || step.Action != schemas.Create
		case kind == "LimitRange", kind == "ResourceQuota", identity.Group == "admissionregistration.k8s.io":
			s.namespaces[identity.Namespace] = true
		}
	}
	return s
}

// mayLift reports whether a refusal could be gone once the steps before the object's have run.
func (s surroundings) mayLift(err error, object kinds.Identity) bool {
	message := err.Error()
	if strings.Contains(message, "already allocated") { // for an address, perhaps by a create of ours that was cut off
		return s.addresses || strings.Contains(message, "provided IP")
	}
	words := strings.FieldsFunc(message, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit) && r != '-' && r != '.' })
	return denied(err) && (s.namespaces[""] || s.namespaces[object.Namespace] ||
		slices.ContainsFunc(words, func(word string) bool { return s.names[word] && word != object.Name && word != object.Namespace }))
}
