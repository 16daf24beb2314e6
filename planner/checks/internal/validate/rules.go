package validate

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// The API server's own rules cannot be imported. These are the ones that people break most often, and a test
// checks each against a real server.

// faults gathers what is wrong with one object.
type faults struct{ field.ErrorList }

func (f *faults) add(errs ...*field.Error) { f.ErrorList = append(f.ErrorList, errs...) }

func (f *faults) require(given bool, path *field.Path, detail string) {
	if !given {
		f.add(field.Required(path, detail))
	}
}

func (f *faults) forbid(found bool, path *field.Path, detail string) {
	if found {
		f.add(field.Forbidden(path, detail))
	}
}

// check adds the complaints of one of Kubernetes' own validation functions.
func check[T any](f *faults, path *field.Path, value T, complaints func(T) []string) {
	for _, complaint := range complaints(value) {
		f.add(field.Invalid(path, value, complaint))
	}
}

// oneOf requires one of the allowed values. An empty value passes, since the server gives it a default.
func oneOf[T ~string](f *faults, path *field.Path, value T, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		f.add(field.NotSupported(path, value, allowed))
	}
}

func metadataRules(object runtime.Object) field.ErrorList {
	meta, ok := object.(metav1.Object)
	if !ok {
		return nil
	}
	kind, name := object.GetObjectKind().GroupVersionKind(), apivalidation.NameIsDNSSubdomain
	switch {
	case slices.Contains([]string{"Namespace", "Service", "StatefulSet"}, kind.Kind) &&
		!strings.Contains(kind.Group, "."):
		name = apivalidation.NameIsDNSLabel
	case kind.Group == rbacv1.GroupName, kind.Group == "certificates.k8s.io", kind.Group == "policy",
		kind.Kind == "IPAddress", kind.Kind == "CSIDriver":
		name = func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
	}
	return apivalidation.ValidateObjectMetaAccessor(meta, meta.GetNamespace() != "", name, field.NewPath("metadata"))
}

func kindRules(object runtime.Object) field.ErrorList {
	f, spec := &faults{}, field.NewPath("spec")
	if pods, ok := PodsOf(object); ok {
		f.pods(pods)
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		oneOf(f, spec.Child("strategy", "type"), o.Spec.Strategy.Type, "Recreate", "RollingUpdate")
		f.forbid(o.Spec.Strategy.Type == "Recreate" && o.Spec.Strategy.RollingUpdate != nil,
			spec.Child("strategy", "rollingUpdate"), "not with the type Recreate")
	case *batchv1.CronJob:
		if schedule := o.Spec.Schedule; len(strings.Fields(schedule)) < 5 && !strings.Contains(schedule, "@") {
			f.add(field.Invalid(spec.Child("schedule"), schedule, `must have five fields, as in "0 3 * * *"`))
		}
	case *corev1.Service:
		f.service(o.Spec, spec)
	case *corev1.ConfigMap:
		entries(f, field.NewPath("data"), o.Data)
		entries(f, field.NewPath("binaryData"), o.BinaryData)
	case *corev1.Secret:
		f.secret(o)
	case *corev1.PersistentVolumeClaim:
		f.claim(o.Spec, spec)
	case *networkingv1.Ingress:
		f.ingress(o.Spec, spec)
	case *rbacv1.RoleBinding:
		f.binding(o.RoleRef, o.Subjects, true)
	case *rbacv1.ClusterRoleBinding:
		f.binding(o.RoleRef, o.Subjects, false)
	case *rbacv1.Role:
		f.role(o.Rules)
	case *rbacv1.ClusterRole:
		f.role(o.Rules)
	case *autoscalingv2.HorizontalPodAutoscaler:
		if least := o.Spec.MinReplicas; o.Spec.MaxReplicas < 1 || least != nil && o.Spec.MaxReplicas < *least {
			f.add(field.Invalid(spec.Child("maxReplicas"), o.Spec.MaxReplicas,
				"must be at least 1, and at least minReplicas"))
		}
	case *policyv1.PodDisruptionBudget:
		f.forbid(o.Spec.MinAvailable != nil && o.Spec.MaxUnavailable != nil, spec.Child("maxUnavailable"),
			"not together with minAvailable")
	case *apiextensionsv1.CustomResourceDefinition:
		f.definition(o)
	}
	return f.ErrorList
}

func (f *faults) service(s corev1.ServiceSpec, path *field.Path) {
	oneOf(f, path.Child("type"), s.Type, "ClusterIP", "ExternalName", "LoadBalancer", "NodePort")
	headless := s.ClusterIP == "None" || slices.Contains(s.ClusterIPs, "None")
	f.require(len(s.Ports) > 0 || headless || s.Type == "ExternalName", path.Child("ports"), "")
	for i, port := range s.Ports {
		at := path.Child("ports").Index(i)
		f.require(port.Name != "" || len(s.Ports) == 1, at.Child("name"), "where there are several ports")
		if port.Name != "" {
			check(f, at.Child("name"), port.Name, validation.IsDNS1123Label)
		}
		check(f, at.Child("port"), int(port.Port), validation.IsValidPortNum)
		oneOf(f, at.Child("protocol"), port.Protocol, "SCTP", "TCP", "UDP")
		if port.TargetPort.StrVal != "" {
			check(f, at.Child("targetPort"), port.TargetPort.StrVal, validation.IsValidPortName)
		}
	}
}

func entries[T string | []byte](f *faults, path *field.Path, data map[string]T) {
	size := 0
	for key, value := range data {
		size += len(value)
		for _, complaint := range validation.IsConfigMapKey(key) {
			f.add(field.Invalid(path.Key(key), field.OmitValueType{}, complaint))
		}
	}
	if size > corev1.MaxSecretSize {
		f.add(field.TooLong(path, nil, corev1.MaxSecretSize))
	}
}

func (f *faults) secret(s *corev1.Secret) {
	entries(f, field.NewPath("data"), s.Data)
	entries(f, field.NewPath("stringData"), s.StringData)
	requiredKeys := map[corev1.SecretType][]string{
		corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
		corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
	}
	for _, key := range requiredKeys[s.Type] {
		_, inData := s.Data[key]
		_, inStringData := s.StringData[key]
		f.require(inData || inStringData, field.NewPath("data").Key(key), "in a Secret of this type")
	}
}

func (f *faults) claim(c corev1.PersistentVolumeClaimSpec, path *field.Path) {
	f.require(len(c.AccessModes) > 0, path.Child("accessModes"), "")
	for i, mode := range c.AccessModes {
		oneOf(f, path.Child("accessModes").Index(i), mode, "ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce",
			"ReadWriteOncePod")
	}
	_, sized := c.Resources.Requests[corev1.ResourceStorage]
	f.require(sized, path.Child("resources", "requests", "storage"), "")
}

func (f *faults) ingress(s networkingv1.IngressSpec, path *field.Path) {
	f.require(len(s.Rules) > 0 || s.DefaultBackend != nil, path.Child("rules"), "unless there is a defaultBackend")
	for i, rule := range s.Rules {
		if rule.HTTP == nil {
			continue
		}
		for j, route := range rule.HTTP.Paths {
			at := path.Child("rules").Index(i).Child("http", "paths").Index(j).Child("pathType")
			f.require(route.PathType != nil, at, "such as Prefix")
			if route.PathType != nil {
				oneOf(f, at, *route.PathType, "Exact", "ImplementationSpecific", "Prefix")
			}
		}
	}
}

func (f *faults) binding(role rbacv1.RoleRef, subjects []rbacv1.Subject, namespaced bool) {
	path, allowed := field.NewPath("roleRef"), []string{"ClusterRole"}
	if namespaced {
		allowed = append(allowed, "Role")
	}
	f.require(role.Kind != "", path.Child("kind"), "")
	oneOf(f, path.Child("kind"), role.Kind, allowed...)
	f.require(role.Name != "", path.Child("name"), "")
	for i, subject := range subjects {
		at := field.NewPath("subjects").Index(i)
		oneOf(f, at.Child("kind"), subject.Kind, "Group", "ServiceAccount", "User")
		f.require(subject.Name != "", at.Child("name"), "")
		f.require(namespaced || subject.Kind != "ServiceAccount" || subject.Namespace != "", at.Child("namespace"), "")
	}
}

func (f *faults) role(rules []rbacv1.PolicyRule) {
	for i, rule := range rules {
		at := field.NewPath("rules").Index(i)
		f.require(len(rule.Verbs) > 0, at.Child("verbs"), "")
		f.require(len(rule.APIGroups)+len(rule.NonResourceURLs) > 0, at.Child("apiGroups"), `"" is the core group`)
		f.require(len(rule.Resources)+len(rule.NonResourceURLs) > 0, at.Child("resources"), "")
	}
}

func (f *faults) definition(crd *apiextensionsv1.CustomResourceDefinition) {
	if name := crd.Spec.Names.Plural + "." + crd.Spec.Group; crd.Name != name {
		f.add(field.Invalid(field.NewPath("metadata", "name"), crd.Name,
			fmt.Sprintf("must be %q, the plural and the group", name)))
	}
	spec, stored := field.NewPath("spec"), 0
	f.require(crd.Spec.Scope != "", spec.Child("scope"), "")
	oneOf(f, spec.Child("scope"), crd.Spec.Scope, "Cluster", "Namespaced")
	for i, version := range crd.Spec.Versions {
		if version.Storage {
			stored++
		}
		at := spec.Child("versions").Index(i).Child("schema", "openAPIV3Schema")
		f.require(crd.Spec.PreserveUnknownFields ||
			version.Schema != nil && version.Schema.OpenAPIV3Schema != nil, at, "")
	}
	if stored != 1 {
		f.add(field.Invalid(spec.Child("versions"), field.OmitValueType{}, "exactly one must have storage: true"))
	}
}
