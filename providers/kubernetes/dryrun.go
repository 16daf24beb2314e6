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

// DryRun sends each write of a plan as a dry run, and returns the refusals that the plan's other steps will not
// resolve. A delete step only informs that judgement. A replace step is tried as the create of the new object.
func (p *Provider) DryRun(ctx context.Context, steps []schemas.Step) []error {
	errs := make([]error, len(steps))
	if _, err := p.contact(ctx); errors.Is(err, kinds.ErrOtherCluster) {
		return slices.Repeat([]error{err}, len(steps))
	} else if err != nil {
		return errs // the steps themselves will wait for the API, or report why it is down
	}
	planned := plannedChangesOf(steps)
	inParallel(len(steps), func(i int) {
		step := steps[i]
		identity := kinds.IdentityOf(step.After)
		if step.After == nil || schemas.HasUnknown(step.After) ||
			planned.kinds[kinds.Identity{Group: identity.Group, Kind: identity.Kind}] {
			return
		}
		c, err := p.begin(ctx, step)
		if err == nil {
			err = c.dryRun(ctx)
		}
		if refused(err) && !planned.mayResolve(err, identity) {
			errs[i] = c.secrets.error(err)
		}
	})
	return errs
}

func (c *change) dryRun(ctx context.Context) error {
	wanted, err := c.body(ctx)
	if err != nil {
		return err
	}
	if c.step.Action == schemas.Create {
		if err := c.resolve(ctx); err != nil {
			return err
		}
		if err = c.dryRunCreate(ctx, wanted, nil); !lacksNamespace(err) {
			return err
		}
		// The namespace does not exist yet. A dry run in default still checks validity, though not admission policy.
		c.at.namespace = metav1.NamespaceDefault
		if err = c.dryRunCreate(ctx, wanted, nil); denied(err) {
			return nil
		}
		return err
	}
	present, err := c.readExisting(ctx)
	if err != nil {
		return err
	}
	if present == nil || c.step.Action == schemas.Replace {
		return c.dryRunCreate(ctx, wanted, present)
	}
	body := c.prepareWrite(wanted, present)
	// A dry run skips the takeover, so it keeps fields that the real write removes, and may be refused only for them.
	if _, err = c.patch(ctx, body, dryRunAll); err != nil && takeover(present, body) != nil {
		return c.dryRunCreate(ctx, wanted, present)
	}
	return err
}

// dryRunReplacement checks that the server will accept the object that replaces the present one.
func (c *change) dryRunReplacement(ctx context.Context, present *liveObject) error {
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
		return next.dryRunCreate(ctx, wanted, present)
	}))
}

// dryRunCreate tries a create as if the present object were gone. The server checks for a duplicate name last, so
// AlreadyExists means that validation and admission passed.
func (c *change) dryRunCreate(ctx context.Context, wanted, present *liveObject) error {
	body := c.prepareWrite(wanted, nil)
	body.setMetadata("resourceVersion", "")
	if present != nil {
		dropExclusiveFields(body, present)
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

// dropExclusiveFields removes values that only one object may have and that the present one still holds: a cluster IP,
// a node port, or globalDefault.
func dropExclusiveFields(body, present *liveObject) {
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

// refused reports whether the server rejected the object itself, as opposed to failing to handle the request.
func refused(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && !transient(err) &&
		!slices.Contains([]int32{http.StatusNotFound, http.StatusConflict}, refusal.Status().Code)
}

// denied reports whether a refusal comes from admission policy or RBAC, which depend on other objects.
func denied(err error) bool {
	return apierrors.IsForbidden(err) ||
		err != nil &&
			(strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request"))
}

// plannedChanges sums up the changes of a plan that can affect whether the server accepts another of its objects.
type plannedChanges struct {
	// names are those of all the plan's objects.
	names map[string]bool
	// kinds are those whose CRD changes. namespaces are those whose admission rules change, where "" means all.
	kinds      map[kinds.Identity]bool
	namespaces map[string]bool
	// addresses says that some Service may release a cluster IP or a node port.
	addresses bool
}

func plannedChangesOf(steps []schemas.Step) plannedChanges {
	s := plannedChanges{names: map[string]bool{}, kinds: map[kinds.Identity]bool{}, namespaces: map[string]bool{}}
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

// mayResolve reports whether the plan's earlier steps could remove the cause of a refusal.
func (s plannedChanges) mayResolve(err error, object kinds.Identity) bool {
	message := err.Error()
	// An interrupted create of ours may hold the IP; see freeOwnAddress.
	if strings.Contains(message, "already allocated") {
		return s.addresses || strings.Contains(message, "provided IP")
	}
	words := strings.FieldsFunc(message, func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Digit) && r != '-' && r != '.'
	})
	namesAnother := slices.ContainsFunc(words, func(word string) bool {
		return s.names[word] && word != object.Name && word != object.Namespace
	})
	return denied(err) && (s.namespaces[""] || s.namespaces[object.Namespace] || namesAnother)
}
