package builtin

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/schemas"
)

// Defaults reports whether the server gives a field that value when a manifest leaves it out. The path is the kind
// followed by field names, without list indexes. parent is the map that holds the field.
type Defaults func(path []string, parent schemas.Map, value schemas.Value) bool

// Strip returns a value without the fields in it that are at their defaults.
func (isDefault Defaults) Strip(path []string, value schemas.Value) schemas.Value {
	switch value := value.(type) {
	case schemas.Map:
		out := schemas.Map{}
		for name, field := range value {
			if rest, ok := isDefault.StripField(append(slices.Clip(path), name), value, field); ok {
				out[name] = rest
			}
		}
		return out
	case schemas.List:
		out := make(schemas.List, len(value))
		for i, item := range value {
			out[i] = isDefault.Strip(path, item)
		}
		return out
	}
	return value
}

// StripField is Strip for a field, which may be a default as a whole. It reports whether anything is left.
func (isDefault Defaults) StripField(
	path []string, parent schemas.Map, value schemas.Value,
) (rest schemas.Value, ok bool) {
	if value == nil || isDefault(path, parent, value) {
		return nil, false
	}
	rest = isDefault.Strip(path, value)
	return rest, !isDefault(path, parent, rest)
}

// IsDefault is the Defaults of the built-in kinds. The API server's defaulting code cannot be imported, so these tables
// repeat it, and the provider's tests check them against a real server.
func IsDefault(path []string, parent schemas.Map, value schemas.Value) bool {
	for start := range len(path) - 1 {
		if fallback, ok := defaults()[strings.Join(path[start:], ".")]; ok {
			return schemas.Equal(fallback(parent), value)
		}
	}
	return false
}

const (
	container = "containers|initContainers|ephemeralContainers"
	probe     = "livenessProbe|readinessProbe|startupProbe"
)

// fixed has the constant defaults as JSON, keyed by the end of their path. A|B matches either name. The longest match
// wins.
var fixed = map[string]string{
	"metadata.labels|annotations": `{}`, "template|jobTemplate.metadata": `{}`,

	"spec.dnsPolicy": `"ClusterFirst"`, "spec.restartPolicy": `"Always"`, "spec.schedulerName": `"default-scheduler"`,
	"spec.securityContext": `{}`, "spec.terminationGracePeriodSeconds": `30`, "Pod.spec.enableServiceLinks": `true`,
	container + ".resources":                `{}`,
	container + ".terminationMessagePath":   `"/dev/termination-log"`,
	container + ".terminationMessagePolicy": `"File"`,
	probe + ".timeoutSeconds":               `1`,
	probe + ".periodSeconds":                `10`,
	probe + ".successThreshold":             `1`,
	probe + ".failureThreshold":             `3`,
	"ports.protocol":                        `"TCP"`,
	"httpGet.path":                          `"/"`, "httpGet.scheme": `"HTTP"`, "grpc.service": `""`,
	"fieldRef.apiVersion": `"v1"`, "resourceFieldRef.divisor": `"0"`, "fileKeyRef.optional": `false`,
	"configMap|secret|projected|downwardAPI.defaultMode": `420`,
	"serviceAccountToken.expirationSeconds":              `3600`, "hostPath.type": `""`,

	"spec.revisionHistoryLimit": `10`, "spec.progressDeadlineSeconds": `600`,
	"spec.podManagementPolicy":     `"OrderedReady"`,
	"spec.strategy|updateStrategy": `{}`, "strategy|updateStrategy.type": `"RollingUpdate"`,
	"strategy|updateStrategy.rollingUpdate":           `{}`,
	"strategy.rollingUpdate.maxSurge|maxUnavailable":  `"25%"`,
	"updateStrategy.rollingUpdate.maxSurge|partition": `0`, "updateStrategy.rollingUpdate.maxUnavailable": `1`,
	"spec.persistentVolumeClaimRetentionPolicy":                   `{}`,
	"persistentVolumeClaimRetentionPolicy.whenDeleted|whenScaled": `"Retain"`,
	"StatefulSet.spec.serviceName":                                `""`,
	"volumeClaimTemplates.apiVersion":                             `"v1"`,
	"volumeClaimTemplates.kind":                                   `"PersistentVolumeClaim"`,
	"volumeClaimTemplates.status":                                 `{}`,
	"volumeClaimTemplates.status.phase":                           `"Pending"`,
	"volumeClaimTemplate.metadata":                                `{}`,

	"Job.spec.backoffLimit": `6`, "Job.spec.completions|parallelism": `1`, "Job.spec.completionMode": `"NonIndexed"`,
	"Job.spec.manualSelector": `false`, "Job|CronJob.spec.suspend": `false`, "onPodConditions.status": `"True"`,
	"spec.concurrencyPolicy": `"Allow"`, "spec.successfulJobsHistoryLimit": `3`, "spec.failedJobsHistoryLimit": `1`,

	"Service.spec.type": `"ClusterIP"`, "spec.sessionAffinity": `"None"`, "spec.allocateLoadBalancerNodePorts": `true`,
	"spec.internalTrafficPolicy|externalTrafficPolicy": `"Cluster"`,
	"spec.sessionAffinityConfig":                       `{"clientIP": {"timeoutSeconds": 10800}}`,
	"NetworkPolicy.spec.podSelector":                   `{}`, "IngressClass.spec.parameters.scope": `"Cluster"`,
	"EndpointSlice.ports.name": `""`, "endpoints.conditions": `{}`,

	"Secret.type": `"Opaque"`, "spec.volumeMode": `"Filesystem"`, "spec.persistentVolumeReclaimPolicy": `"Retain"`,
	"StorageClass.reclaimPolicy": `"Delete"`, "StorageClass.volumeBindingMode": `"Immediate"`,
	"CSIDriver.spec.attachRequired": `true`, "CSIDriver.spec.volumeLifecycleModes": `["Persistent"]`,
	"CSIDriver.spec.podInfoOnMount|storageCapacity|requiresRepublish|seLinuxMount": `false`,
	"CSIDriver.spec.fsGroupPolicy":   `"ReadWriteOnceWithFSType"`,
	"PriorityClass.preemptionPolicy": `"PreemptLowerPriority"`,
	"roleRef.apiGroup":               `"rbac.authorization.k8s.io"`,

	"spec.minReplicas": `1`,
	"spec.metrics": `[{"type": "Resource",
		"resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 80}}}]`,
	"behavior.scaleUp|scaleDown": `{}`, "scaleUp|scaleDown.selectPolicy": `"Max"`,
	"scaleUp.stabilizationWindowSeconds": `0`,
	"scaleUp.policies": `[{"type": "Pods", "value": 4, "periodSeconds": 15},
		{"type": "Percent", "value": 100, "periodSeconds": 15}]`,
	"scaleDown.policies": `[{"type": "Percent", "value": 100, "periodSeconds": 15}]`,

	"webhooks|spec.failurePolicy": `"Fail"`, "webhooks.timeoutSeconds": `10`, "webhooks.reinvocationPolicy": `"Never"`,
	"webhooks|matchConstraints|matchResources.matchPolicy":                      `"Equivalent"`,
	"webhooks|matchConstraints|matchResources.namespaceSelector|objectSelector": `{}`,
	"rules|resourceRules|excludeResourceRules.scope":                            `"*"`,
	"clientConfig|spec.service.port":                                            `443`,
	"CustomResourceDefinition.spec.conversion":                                  `{"strategy": "None"}`,
}

// derived gives the defaults that depend on the fields beside them.
var derived = map[string]func(parent schemas.Map) schemas.Value{
	container + ".imagePullPolicy": func(container schemas.Map) schemas.Value {
		image, _, byDigest := strings.Cut(container.Text("image"), "@")
		_, tag, _ := strings.Cut(image[strings.LastIndexByte(image, '/')+1:], ":")
		return either(tag == "latest" || tag == "" && !byDigest, "Always", "IfNotPresent")
	},
	"spec.serviceAccount":           func(pod schemas.Map) schemas.Value { return pod["serviceAccountName"] },
	"Service.spec.ports.targetPort": func(port schemas.Map) schemas.Value { return port["port"] },
	"subjects.apiGroup": func(subject schemas.Map) schemas.Value {
		return either(subject.Text("kind") == "ServiceAccount", "", "rbac.authorization.k8s.io")
	},
	"spec.names.singular": func(names schemas.Map) schemas.Value {
		return schemas.String(strings.ToLower(names.Text("kind")))
	},
	"spec.names.listKind": func(names schemas.Map) schemas.Value { return schemas.String(names.Text("kind") + "List") },
	"Job.spec.podReplacementPolicy": func(job schemas.Map) schemas.Value {
		return either(job["podFailurePolicy"] != nil, "Failed", "TerminatingOrFailed")
	},
	"NetworkPolicy.spec.policyTypes": func(policy schemas.Map) schemas.Value {
		if len(policy.List("egress")) > 0 {
			return schemas.Strings("Ingress", "Egress")
		}
		return schemas.Strings("Ingress")
	},
	// The server overwrites this label with the Namespace's name, whatever was sent.
	"Namespace.metadata.labels.kubernetes.io/metadata.name": func(labels schemas.Map) schemas.Value {
		return labels["kubernetes.io/metadata.name"]
	},
}

func either(first bool, a, b schemas.String) schemas.Value {
	if first {
		return a
	}
	return b
}

var defaults = sync.OnceValue(func() map[string]func(schemas.Map) schemas.Value {
	all := map[string]func(schemas.Map) schemas.Value{}
	for pattern, fallback := range derived {
		for _, path := range expand(pattern) {
			all[path] = fallback
		}
	}
	for pattern, encoded := range fixed {
		value, err := schemas.ParseJSON([]byte(encoded))
		if err != nil {
			panic(fmt.Sprintf("the default of %s: %v", pattern, err))
		}
		for _, path := range expand(pattern) {
			all[path] = func(schemas.Map) schemas.Value { return value }
		}
	}
	return all
})

// expand returns each path that a pattern with A|B alternatives matches.
func expand(pattern string) (paths []string) {
	first, rest, more := strings.Cut(pattern, ".")
	if !more {
		return strings.Split(first, "|")
	}
	for name := range strings.SplitSeq(first, "|") {
		for _, tail := range expand(rest) {
			paths = append(paths, name+"."+tail)
		}
	}
	return paths
}
