package validate

import (
	"maps"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Pods is the pod template of a workload, with what its validation needs.
type Pods struct {
	corev1.PodTemplateSpec
	// Idle says that it runs no pods at present: it has no replicas, or is suspended.
	Idle bool

	path     *field.Path // of the template; nil for a Pod
	replicas *int32
	// A service, such as a Deployment, selects its pods and keeps them running. A job runs them to completion.
	service, job bool
	selector     *metav1.LabelSelector
	claims       []corev1.PersistentVolumeClaim
}

// PodsOf returns an object's pod template, and false for an object that runs no pods.
func PodsOf(object runtime.Object) (pods Pods, ok bool) {
	path := field.NewPath("spec", "template")
	service := func(template corev1.PodTemplateSpec, selector *metav1.LabelSelector, replicas *int32) Pods {
		return Pods{
			PodTemplateSpec: template, Idle: replicas != nil && *replicas == 0, path: path, replicas: replicas,
			service: true, selector: selector,
		}
	}
	job := func(template corev1.PodTemplateSpec, suspend *bool) Pods {
		return Pods{PodTemplateSpec: template, Idle: suspend != nil && *suspend, path: path, job: true}
	}
	switch o := object.(type) {
	case *corev1.Pod:
		pods.ObjectMeta, pods.Spec = o.ObjectMeta, o.Spec
	case *corev1.ReplicationController:
		if o.Spec.Template == nil {
			return pods, false
		}
		pods = Pods{PodTemplateSpec: *o.Spec.Template, path: path}
	case *appsv1.Deployment:
		pods = service(o.Spec.Template, o.Spec.Selector, o.Spec.Replicas)
	case *appsv1.ReplicaSet:
		pods = service(o.Spec.Template, o.Spec.Selector, o.Spec.Replicas)
	case *appsv1.DaemonSet:
		pods = service(o.Spec.Template, o.Spec.Selector, nil)
	case *appsv1.StatefulSet:
		pods = service(o.Spec.Template, o.Spec.Selector, o.Spec.Replicas)
		pods.claims = o.Spec.VolumeClaimTemplates
	case *batchv1.Job:
		pods = job(o.Spec.Template, o.Spec.Suspend)
	case *batchv1.CronJob:
		path = field.NewPath("spec", "jobTemplate", "spec", "template")
		pods = job(o.Spec.JobTemplate.Spec.Template, o.Spec.Suspend)
	default:
		return pods, false
	}
	return pods, true
}

func (f *faults) pods(pods Pods) {
	spec := pods.path.Child("spec")
	if pods.path != nil {
		f.add(metavalidation.ValidateLabels(pods.Labels, pods.path.Child("metadata", "labels"))...)
	}
	if pods.replicas != nil && *pods.replicas < 0 {
		f.add(field.Invalid(field.NewPath("spec", "replicas"), *pods.replicas, "must not be negative"))
	}
	switch restart := spec.Child("restartPolicy"); {
	case pods.service:
		f.selector(pods)
		oneOf(f, restart, pods.Spec.RestartPolicy, "Always")
	case pods.job:
		f.require(pods.Spec.RestartPolicy != "", restart, "Never or OnFailure")
		oneOf(f, restart, pods.Spec.RestartPolicy, "Never", "OnFailure")
	}

	volumes := map[string]bool{}
	for _, claim := range pods.claims {
		volumes[claim.Name] = true
	}
	for i, volume := range pods.Spec.Volumes {
		volumes[volume.Name] = true
		check(f, spec.Child("volumes").Index(i).Child("name"), volume.Name, validation.IsDNS1123Label)
		f.forbid(countSet(volume.VolumeSource) > 1, spec.Child("volumes").Index(i), "may not have more than one source")
	}
	f.require(len(pods.Spec.Containers) > 0, spec.Child("containers"), "")
	for i, container := range pods.Spec.Containers {
		f.container(container, spec.Child("containers").Index(i), volumes)
	}
	for i, container := range pods.Spec.InitContainers {
		at := spec.Child("initContainers").Index(i)
		f.container(container, at, volumes)
		sameName := func(c corev1.Container) bool { return c.Name == container.Name }
		if slices.ContainsFunc(pods.Spec.Containers, sameName) {
			f.add(field.Duplicate(at.Child("name"), container.Name))
		}
	}
}

func (f *faults) selector(pods Pods) {
	path := field.NewPath("spec", "selector")
	selector, err := metav1.LabelSelectorAsSelector(pods.selector)
	switch {
	case pods.selector == nil, err == nil && selector.Empty():
		f.add(field.Required(path, "it must name labels of the pods"))
	case err != nil:
		f.add(metavalidation.ValidateLabelSelector(pods.selector,
			metavalidation.LabelSelectorValidationOptions{}, path)...)
	case !selector.Matches(labels.Set(pods.Labels)):
		// A value that is not known yet is empty here.
		if !slices.Contains(slices.Collect(maps.Values(pods.selector.MatchLabels)), "") {
			f.add(field.Invalid(pods.path.Child("metadata", "labels"), field.OmitValueType{},
				"they do not match spec.selector"))
		}
	}
}

func (f *faults) container(c corev1.Container, path *field.Path, volumes map[string]bool) {
	check(f, path.Child("name"), c.Name, validation.IsDNS1123Label)
	f.require(c.Image != "", path.Child("image"), "")
	oneOf(f, path.Child("imagePullPolicy"), c.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	for i, port := range c.Ports {
		at := path.Child("ports").Index(i)
		if port.Name != "" {
			check(f, at.Child("name"), port.Name, validation.IsValidPortName)
		}
		check(f, at.Child("containerPort"), int(port.ContainerPort), validation.IsValidPortNum)
		oneOf(f, at.Child("protocol"), port.Protocol, "SCTP", "TCP", "UDP")
	}
	for i, variable := range c.Env {
		at := path.Child("env").Index(i)
		f.require(variable.Name != "", at.Child("name"), "")
		f.forbid(variable.Value != "" && variable.ValueFrom != nil, at.Child("valueFrom"), "not together with a value")
	}
	for i, mount := range c.VolumeMounts {
		if !volumes[mount.Name] {
			f.add(field.Invalid(path.Child("volumeMounts").Index(i).Child("name"), mount.Name,
				"the pod has no such volume"))
		}
	}
	for name, probe := range map[string]*corev1.Probe{
		"livenessProbe": c.LivenessProbe, "readinessProbe": c.ReadinessProbe, "startupProbe": c.StartupProbe,
	} {
		f.forbid(probe != nil && countSet(probe.ProbeHandler) != 1, path.Child(name),
			"must have exactly one of exec, grpc, httpGet and tcpSocket")
	}
	for name, request := range c.Resources.Requests {
		if limit, limited := c.Resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			f.add(field.Invalid(path.Child("resources"), field.OmitValueType{},
				"requests more "+string(name)+" than its limit"))
		}
	}
}

// countSet counts the fields that are set, in a struct that has a pointer for each alternative.
func countSet[T corev1.VolumeSource | corev1.ProbeHandler](alternatives T) (n int) {
	for _, alternative := range reflect.ValueOf(alternatives).Fields() {
		if !alternative.IsZero() {
			n++
		}
	}
	return n
}
