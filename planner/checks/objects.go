package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/pod-security-admission/policy"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/checks/internal/validate"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/schemas/minors/vocabulary"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// object is a Kubernetes object that the spec wants.
type object struct {
	*planner.Change
	kinds.Identity
	manifest schemas.Map
	kind     schema.GroupVersionKind
}

func objectsOf(plan *planner.Plan) (objects []object) {
	for _, c := range plan.Changes {
		if c.Kind == kinds.ObjectKind && c.Resource != nil {
			manifest := kinds.ManifestOf(c.After)
			objects = append(objects, object{c, kinds.IdentityOf(c.After), manifest, builtin.KindOf(manifest)})
		}
	}
	return objects
}

func (o object) finding(check schemas.Check, onlyWarns bool, format string, args ...any) Finding {
	where := o.Address.String()
	if o.Resource.Source != "" {
		where += " (" + o.Resource.Source + ")"
	}
	return Finding{Check: check, Warning: onlyWarns, Text: where + ": " + fmt.Sprintf(format, args...)}
}

// InquireCluster returns what Objects needs to know about the cluster. A plan that writes no object asks for nothing.
func InquireCluster(plan *planner.Plan) (inquiry kinds.ClusterInquiry) {
	for _, o := range objectsOf(plan) {
		if !writes(o.Change) {
			continue
		}
		appendNew(&inquiry.Kinds, o.kind)
		if o.Type() == kinds.NamespaceType {
			inquiry.Namespaces = append(inquiry.Namespaces, o.Name)
		} else if o.Namespace != "" {
			inquiry.Namespaces = append(inquiry.Namespaces, o.Namespace)
		}
	}
	inquiry.InUse = narrowedTo(plan) != nil
	slices.Sort(inquiry.Namespaces)
	inquiry.Namespaces = slices.Compact(inquiry.Namespaces)
	return inquiry
}

// clusterView is the cluster as the plan's objects will find it: what is there now, with the plan's own changes.
type clusterView struct {
	kinds.ClusterFacts
	// controlPlane is nil for a cluster that Slipway does not build.
	controlPlane *spec.ControlPlane
	// minor is 0 if the version is not known.
	minor uint
	// reconfigured says that the plan changes the control plane, so the kinds that it serves may change too.
	reconfigured bool
	declared     map[kinds.Identity]object
	definitions  map[kinds.Identity]schemas.Map
	schemas      map[schema.GroupVersionKind]func() (*validate.Schema, error)
	// workloads are the user's objects that the plan starts. An operator among them may add kinds and namespaces.
	workloads []object
	evaluator func() policy.Evaluator
}

// Objects checks the Kubernetes objects that a plan writes, and that an upgrade drops the API of no other.
func Objects(plan *planner.Plan, s *spec.Spec, facts kinds.ClusterFacts) (findings []Finding) {
	objects := objectsOf(plan)
	reconfigured := slices.ContainsFunc(plan.Changes, func(c *planner.Change) bool {
		return c.Kind == kinds.ControlPlaneKind && writes(c)
	})
	if !reconfigured && !slices.ContainsFunc(objects, func(o object) bool { return writes(o.Change) }) {
		return nil
	}
	c := &clusterView{
		ClusterFacts: facts,
		controlPlane: s.ControlPlane,
		declared:     map[kinds.Identity]object{},
		definitions:  map[kinds.Identity]schemas.Map{},
		schemas:      map[schema.GroupVersionKind]func() (*validate.Schema, error){},
		reconfigured: reconfigured,
	}
	c.evaluator = sync.OnceValue(c.newEvaluator)
	release := facts.Version
	if s.ControlPlane != nil {
		release = s.Cluster.KubernetesVersion
	}
	if parsed, err := utilversion.ParseGeneric(release); err == nil {
		c.minor = parsed.Minor()
	}
	for _, crd := range facts.Definitions {
		c.definitions[kinds.Defines(crd)] = crd
	}
	for _, o := range objects {
		c.declare(o)
	}
	for _, o := range objects {
		if writes(o.Change) {
			findings = append(findings, c.validity(o)...)
		} else if dropped := c.dropped(o); dropped != nil && reconfigured {
			findings = append(findings, *dropped)
		}
		findings = append(findings, c.podSecurity(o)...)
	}
	return findings
}

// declare adds one of the spec's objects to the view.
func (c *clusterView) declare(o object) {
	c.declared[o.Identity] = o
	switch o.Type() {
	case kinds.DefinitionType:
		c.definitions[kinds.Defines(o.manifest)] = o.manifest
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		c.Mutators = append(c.Mutators, o.manifest)
	}
	runs := o.Custom() || o.Type() == "Pod" ||
		slices.Contains([]string{"apps", "batch", "apiregistration.k8s.io"}, o.Group)
	if runs && writes(o.Change) && o.Resource.Source != "" {
		c.workloads = append(c.workloads, o)
	}
}

func (c *clusterView) namespace(name string) (declared object, ok bool) {
	declared, ok = c.declared[kinds.Identity{Kind: kinds.NamespaceType, Name: name}]
	return declared, ok
}

// definitionOf returns the CustomResourceDefinition of an object's kind, or nil.
func (c *clusterView) definitionOf(o object) schemas.Map {
	return c.definitions[kinds.Identity{Group: o.Group, Kind: o.kind.Kind}]
}

// validity finds why the API server would refuse an object. What is not certain only warns.
func (c *clusterView) validity(o object) (findings []Finding) {
	clusterScoped := c.definitionOf(o).Text("spec", "scope") == "Cluster"
	if labels, asked := c.Labels[o.Namespace]; asked && labels == nil && !clusterScoped {
		if _, declared := c.namespace(o.Namespace); !declared {
			mayCome := slices.ContainsFunc(c.workloads, func(w object) bool { return w.Namespace != o.Namespace })
			findings = append(findings, Finding{Check: schemas.ObjectValid, Warning: mayCome, Text: fmt.Sprintf(
				"%s has objects in the namespace %q, which does not exist: add the Namespace to a manifest",
				o.Block, o.Namespace)})
		}
	}
	check, unserved := c.checker(o)
	if unserved != nil {
		return append(findings, *unserved)
	}
	problems := check(o.manifest)
	if len(problems) > 0 && o.Action == schemas.Update {
		// The server has accepted the object as it is, and lets an update keep an old fault.
		old := check(kinds.ManifestOf(o.Before))
		problems = slices.DeleteFunc(problems, func(p validate.Problem) bool { return slices.Contains(old, p) })
	}
	for _, p := range problems {
		mayBeNewField := p.Unknown && !o.Custom() && c.minor > builtin.Minor
		mayBeFilled := p.Fillable && o.Custom() && c.mutates(o.Group, "")
		findings = append(findings, o.finding(schemas.ObjectValid, mayBeNewField || mayBeFilled, "%s", p))
	}
	return findings
}

// checker returns the function that validates an object's manifest, or a finding if the cluster does not serve its
// kind.
func (c *clusterView) checker(o object) (check func(schemas.Map) []validate.Problem, unserved *Finding) {
	refuse := func(onlyWarns bool, format string, args ...any) (func(schemas.Map) []validate.Problem, *Finding) {
		return nil, new(o.finding(schemas.ObjectValid, onlyWarns, format, args...))
	}
	if crd := c.definitionOf(o); crd != nil {
		if c.schemas[o.kind] == nil {
			c.schemas[o.kind] = sync.OnceValues(func() (*validate.Schema, error) {
				return validate.NewSchema(crd, o.kind.Version)
			})
		}
		if s, err := c.schemas[o.kind](); err != nil {
			return refuse(false, "%v", err)
		} else if s != nil {
			return s.Check, nil
		}
		return validate.BuiltIn, nil
	}
	served, asked := c.Served[o.kind]
	switch dropped := c.dropped(o); {
	case dropped != nil && (!served || c.reconfigured):
		return nil, dropped
	case served, builtin.Scheme().Recognizes(o.kind) && (!asked || c.reconfigured):
	case o.Custom() && asked:
		mayCome := slices.ContainsFunc(c.workloads, func(w object) bool { return w.kind != o.kind })
		return refuse(mayCome, "the cluster has no kind %s in %s: "+
			"check apiVersion and kind, or add its CustomResourceDefinition to a manifest", o.kind.Kind,
			o.kind.GroupVersion())
	case !o.Custom() && o.Type() != "APIService.apiregistration.k8s.io":
		mayBeNew := c.minor > builtin.Minor && (!asked || c.reconfigured)
		return refuse(mayBeNew, "the cluster has no kind %s in %s: check apiVersion and kind",
			o.kind.Kind, o.kind.GroupVersion())
	}
	return validate.BuiltIn, nil
}

// dropped returns a finding if the cluster's version has stopped serving an object's kind in its API version.
func (c *clusterView) dropped(o object) *Finding {
	minor := cmp.Or(int(c.minor), minors.Oldest.Number())
	announced, advice := builtin.Removal(o.kind)
	// Go types outlast their API for a while, or go with it. So the records of the real servers come first.
	removed := cmp.Or(vocabulary.Dropped(min(minor, minors.Newest.Number()), vocabulary.Kinds,
		o.kind.GroupVersion().String()+"/"+o.kind.Kind), int(announced))
	if removed == 0 || removed > minor {
		return nil
	}
	return new(o.finding(schemas.ObjectValid, false, "Kubernetes 1.%d stopped serving %s as %s: %s",
		removed, o.kind.Kind, o.kind.GroupVersion(), cmp.Or(advice, "rewrite it for a current version")))
}

// mutates reports whether a webhook may edit a resource before it is validated. The resource "" is any of the group.
func (c *clusterView) mutates(group, resource string) bool {
	covers := func(patterns []string, name string) bool {
		return slices.ContainsFunc(patterns, func(p string) bool { return p == name || strings.HasPrefix(p, "*") })
	}
	for _, configuration := range c.Mutators {
		for _, webhook := range configuration.Items("webhooks") {
			for _, rule := range webhook.Items("rules") {
				if covers(rule.Texts("apiGroups"), group) &&
					(resource == "" || covers(rule.Texts("resources"), resource)) {
					return true
				}
			}
		}
	}
	return false
}
