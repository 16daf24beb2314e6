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
	"github.com/slipway-dev/slipway/schemas/spec"
)

type tree = schemas.Map

// object is a Kubernetes object that the spec wants.
type object struct {
	*planner.Change
	kinds.Identity
	manifest tree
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

func (o object) finding(check schemas.Check, warning bool, format string, args ...any) Finding {
	where := o.Address.String()
	if o.Resource.Source != "" {
		where += " (" + o.Resource.Source + ")"
	}
	return Finding{Check: check, Warning: warning, Text: where + ": " + fmt.Sprintf(format, args...)}
}

// InquireCluster says what Objects needs to know. For a plan that writes no object, that is nothing.
func InquireCluster(plan *planner.Plan) (inquiry kinds.ClusterInquiry) {
	for _, o := range objectsOf(plan) {
		if !makes(o.Change) {
			continue
		}
		include(&inquiry.Kinds, o.kind)
		if o.Type() == kinds.NamespaceType {
			inquiry.Namespaces = append(inquiry.Namespaces, o.Name)
		} else if o.Namespace != "" {
			inquiry.Namespaces = append(inquiry.Namespaces, o.Namespace)
		}
	}
	slices.Sort(inquiry.Namespaces)
	inquiry.Namespaces = slices.Compact(inquiry.Namespaces)
	return inquiry
}

// clusterView is what the objects of a plan will meet: what is there now, with the plan's own changes.
type clusterView struct {
	kinds.ClusterFacts
	// controlPlane is nil for a cluster that Slipway does not build.
	controlPlane *spec.ControlPlane
	// minor is 0 if the version is not known.
	minor uint
	// reconfigured says that the control plane changes, and with it what it serves.
	reconfigured bool
	declared     map[kinds.Identity]object
	definitions  map[kinds.Identity]tree
	schemas      map[schema.GroupVersionKind]func() (*validate.Schema, error)
	// agents are the user's objects that the plan sets going, and that may make kinds and namespaces of their own.
	agents    []object
	evaluator func() policy.Evaluator
}

// Objects checks the Kubernetes objects that a plan writes.
func Objects(plan *planner.Plan, s *spec.Spec, facts kinds.ClusterFacts) (findings []Finding) {
	objects := objectsOf(plan)
	if !slices.ContainsFunc(objects, func(o object) bool { return makes(o.Change) }) {
		return nil
	}
	c := &clusterView{
		ClusterFacts: facts, controlPlane: s.ControlPlane, declared: map[kinds.Identity]object{}, definitions: map[kinds.Identity]tree{},
		schemas:      map[schema.GroupVersionKind]func() (*validate.Schema, error){},
		reconfigured: slices.ContainsFunc(plan.Changes, func(c *planner.Change) bool { return c.Kind == kinds.ControlPlaneKind && makes(c) }),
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
		c.learn(o)
	}
	for _, o := range objects {
		if makes(o.Change) {
			findings = append(findings, c.validity(o)...)
		}
		findings = append(findings, c.podSecurity(o)...)
	}
	return findings
}

func (c *clusterView) learn(o object) {
	switch c.declared[o.Identity] = o; o.Type() {
	case kinds.DefinitionType:
		c.definitions[kinds.Defines(o.manifest)] = o.manifest
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		c.Mutators = append(c.Mutators, o.manifest)
	}
	runs := o.Custom() || slices.Contains([]string{"apps", "batch", "apiregistration.k8s.io"}, o.Group) || o.Type() == "Pod"
	if runs && makes(o.Change) && o.Resource.Source != "" {
		c.agents = append(c.agents, o)
	}
}

func (c *clusterView) namespace(name string) (declared object, ok bool) {
	declared, ok = c.declared[kinds.Identity{Kind: kinds.NamespaceType, Name: name}]
	return declared, ok
}

func (c *clusterView) validity(o object) (findings []Finding) {
	definition, _ := c.definitions[kinds.Identity{Group: o.Group, Kind: o.kind.Kind}]["spec"].(tree)
	if labels, asked := c.Labels[o.Namespace]; asked && labels == nil && definition["scope"] != schemas.String("Cluster") {
		if _, declared := c.namespace(o.Namespace); !declared {
			mayCome := slices.ContainsFunc(c.agents, func(agent object) bool { return agent.Namespace != o.Namespace })
			findings = append(findings, Finding{Check: schemas.ObjectValid, Warning: mayCome, Text: fmt.Sprintf(
				"%s has objects in the namespace %q, which does not exist: add the Namespace to a manifest", o.Block, o.Namespace)})
		}
	}
	check, unserved := c.checker(o)
	if unserved != nil {
		return append(findings, *unserved)
	}
	problems := check(o.manifest)
	if len(problems) > 0 && o.Action == schemas.Update {
		// The server has taken the object as it is, and lets an old fault stand.
		old := check(kinds.ManifestOf(o.Before))
		problems = slices.DeleteFunc(problems, func(p validate.Problem) bool { return slices.Contains(old, p) })
	}
	for _, p := range problems {
		unsure := p.Unknown && !o.Custom() && c.minor > builtin.Minor || p.Fillable && o.Custom() && c.mutates(o.Group, "")
		findings = append(findings, o.finding(schemas.ObjectValid, unsure, "%s", p))
	}
	return findings
}

// checker returns what finds the problems of an object's manifest, or else why the cluster will not take its kind.
func (c *clusterView) checker(o object) (check func(tree) []validate.Problem, unserved *Finding) {
	refuse := func(warning bool, format string, args ...any) (func(tree) []validate.Problem, *Finding) {
		return nil, new(o.finding(schemas.ObjectValid, warning, format, args...))
	}
	if crd := c.definitions[kinds.Identity{Group: o.Group, Kind: o.kind.Kind}]; crd != nil {
		if c.schemas[o.kind] == nil {
			c.schemas[o.kind] = sync.OnceValues(func() (*validate.Schema, error) { return validate.NewSchema(crd, o.kind.Version) })
		}
		if s, err := c.schemas[o.kind](); err != nil {
			return refuse(false, "%v", err)
		} else if s != nil {
			return s.Check, nil
		}
		return validate.BuiltIn, nil
	}
	served, asked := c.Served[o.kind]
	switch removed, successor := builtin.Removal(o.kind); {
	case removed > 0 && removed <= cmp.Or(c.minor, builtin.OldestMinor) && (!served || c.reconfigured):
		return refuse(false, "Kubernetes 1.%d stopped serving %s as %s: %s", removed, o.kind.Kind, o.kind.GroupVersion(), successor)
	case served, builtin.Scheme().Recognizes(o.kind) && (!asked || c.reconfigured):
	case o.Custom() && asked:
		mayCome := slices.ContainsFunc(c.agents, func(agent object) bool { return agent.kind != o.kind })
		return refuse(mayCome, "the cluster has no kind %s in %s: check apiVersion and kind, or add its CustomResourceDefinition to a manifest",
			o.kind.Kind, o.kind.GroupVersion())
	case !o.Custom() && o.Type() != "APIService.apiregistration.k8s.io":
		return refuse(c.minor > builtin.Minor && (!asked || c.reconfigured), "the cluster has no kind %s in %s: check apiVersion and kind", o.kind.Kind, o.kind.GroupVersion())
	}
	return validate.BuiltIn, nil
}

// mutates reports whether a webhook may edit the objects of a group before they are judged; "" is any resource.
func (c *clusterView) mutates(group, resource string) bool {
	list := func(v schemas.Value, name string) schemas.List {
		fields, _ := v.(tree)
		return fields.List(name)
	}
	names := func(items schemas.List, name string) bool {
		return slices.ContainsFunc(items, func(item schemas.Value) bool {
			return item == schemas.String(name) || strings.HasPrefix(fmt.Sprint(item), "*")
		})
	}
	for _, configuration := range c.Mutators {
		for _, webhook := range list(configuration, "webhooks") {
			for _, rule := range list(webhook, "rules") {
				if names(list(rule, "apiGroups"), group) && (resource == "" || names(list(rule, "resources"), resource)) {
					return true
				}
			}
		}
	}
	return false
}
