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

// podSecurity judges the pods of an object that changes, or whose namespace's level does.
func (c *clusterView) podSecurity(o object) []Finding {
	var settings spec.PodSecurity
	if cp := c.controlPlane; cp != nil {
		if settings = cp.PodSecurity; slices.Contains(cp.Admission.Disable, "PodSecurity") || o.Namespace == "kube-system" {
			return nil
		}
	}
	labels, relabelled := c.labelsOf(o.Namespace)
	if labels == nil || o.Custom() || !makes(o.Change) && !relabelled || slices.Contains(settings.ExemptNamespaces, o.Namespace) {
		return nil
	}
	typed, _, _ := builtin.Decode(schemas.Reveal(o.manifest).(tree))
	pods, runs := validate.PodsOf(typed)
	if class := pods.Spec.RuntimeClassName; !runs || class != nil && slices.Contains(settings.ExemptRuntimeClasses, *class) {
		return nil
	}
	fallback := api.LevelVersion{Level: api.Level(cmp.Or(settings.Enforce, "privileged"))}
	fallback.Version, _ = api.ParseVersion(cmp.Or(settings.Version, api.VersionLatest)) // the spec has checked it
	levels, _ := api.PolicyToEvaluate(labels, api.Policy{Enforce: fallback})            // the server refuses a bad label
	judge := func(level api.Level) policy.AggregateCheckResult {
		return policy.AggregateCheckResults(c.evaluator().EvaluatePod(api.LevelVersion{Level: level, Version: levels.Enforce.Version}, &pods.ObjectMeta, &pods.Spec))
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
	// A webhook may add what the level restricted asks for, and who creates the pods may be exempt.
	unsure := enough == api.LevelBaseline && c.mutates("", "pods") || len(settings.ExemptUsers) > 0
	return []Finding{o.finding(schemas.PodSecurity, unsure || pods.Idle || !makes(o.Change),
		"Pod Security %q rejects its new pods for %s: change the pods, or give the Namespace %s the label %s: %s",
		levels.Enforce.Level, why, o.Namespace, api.EnforceLevelLabel, enough)}
}

func (c *clusterView) newEvaluator() policy.Evaluator {
	var emulated *api.Version
	if c.minor > 0 {
		emulated = new(api.MajorMinorVersion(1, int(c.minor)))
	}
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), emulated) // it fails only for checks that are not its own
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
	before, after := labelsIn(declared.Before), labelsIn(declared.After)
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

func labelsIn(attrs schemas.Attrs) tree {
	metadata, _ := kinds.ManifestOf(attrs)["metadata"].(tree)
	labels, _ := metadata["labels"].(tree)
	return labels
}
