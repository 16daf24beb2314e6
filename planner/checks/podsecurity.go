package checks

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	"github.com/slipway-dev/slipway/planner/checks/internal/validate"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/builtin"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// podSecurity finds whether Pod Security admission would reject an object's pods. It looks only at an object that the
// plan writes, or whose namespace gets another level.
func (c *clusterView) podSecurity(o object) []Finding {
	var settings spec.PodSecurity
	if cp := c.controlPlane; cp != nil {
		settings = cp.PodSecurity
		if slices.Contains(cp.Admission.Disable, "PodSecurity") || o.Namespace == "kube-system" {
			return nil
		}
	}
	labels, relabelled := c.labelsOf(o.Namespace)
	exempt := slices.Contains(settings.ExemptNamespaces, o.Namespace)
	if labels == nil || exempt || o.Custom() || !writes(o.Change) && !relabelled {
		return nil
	}
	typed, _, _ := builtin.Decode(schemas.Reveal(o.manifest).(schemas.Map))
	pods, runs := validate.PodsOf(typed)
	class := pods.Spec.RuntimeClassName
	if !runs || class != nil && slices.Contains(settings.ExemptRuntimeClasses, *class) {
		return nil
	}
	fallback := api.LevelVersion{Level: api.Level(cmp.Or(settings.Enforce, "privileged"))}
	// Neither error matters: the spec has checked the version, and the server refuses a bad label.
	fallback.Version, _ = api.ParseVersion(cmp.Or(settings.Version, api.VersionLatest))
	levels, _ := api.PolicyToEvaluate(labels, api.Policy{Enforce: fallback})
	judge := func(level api.Level) policy.AggregateCheckResult {
		standard := api.LevelVersion{Level: level, Version: levels.Enforce.Version}
		return policy.AggregateCheckResults(c.evaluator().EvaluatePod(standard, &pods.ObjectMeta, &pods.Spec))
	}
	verdict := judge(levels.Enforce.Level)
	if verdict.Allowed {
		return nil
	}

	enough, why := api.LevelPrivileged, verdict.ForbiddenDetail()
	if judge(api.LevelBaseline).Allowed {
		enough = api.LevelBaseline
	}
	if schemas.HasSecret(o.manifest) {
		why = verdict.ForbiddenReason()
	}
	// A webhook may add the fields that the restricted level requires, and the user who creates the pods may be exempt.
	unsure := enough == api.LevelBaseline && c.mutates("", "pods") || len(settings.ExemptUsers) > 0
	return []Finding{o.finding(schemas.PodSecurity, unsure || pods.Idle || !writes(o.Change),
		"Pod Security %q rejects its new pods for %s: change the pods, or give the Namespace %s the label %s: %s",
		levels.Enforce.Level, why, o.Namespace, api.EnforceLevelLabel, enough)}
}

func (c *clusterView) newEvaluator() policy.Evaluator {
	var emulated *api.Version
	if c.minor > 0 {
		emulated = new(api.MajorMinorVersion(1, int(c.minor)))
	}
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), emulated) // the default checks are valid
	return evaluator
}

// labelsOf returns the labels that a namespace will have, or nil if they are not known, and whether its level changes.
func (c *clusterView) labelsOf(name string) (labels map[string]string, relabelled bool) {
	declared, ok := c.namespace(name)
	if !ok {
		return c.Labels[name], false
	}
	labels = map[string]string{}
	maps.Copy(labels, c.Labels[name])
	before := kinds.ManifestOf(declared.Before).Map("metadata", "labels")
	after := kinds.ManifestOf(declared.After).Map("metadata", "labels")
	for _, key := range []string{api.EnforceLevelLabel, api.EnforceVersionLabel} {
		if before[key] != nil {
			delete(labels, key)
		}
		if value, isText := schemas.Reveal(after[key]).(schemas.String); isText {
			labels[key] = string(value)
		} else if after[key] != nil {
			return nil, false
		}
		relabelled = relabelled || !schemas.Equal(before[key], after[key])
	}
	return labels, relabelled
}
