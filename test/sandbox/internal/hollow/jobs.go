package hollow

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These annotations tell a hollow node how a Job's pod behaves. They may be set while it runs.
const (
	runForAnnotation   = "sandbox.slipway.dev/run-for"
	exitCodeAnnotation = "sandbox.slipway.dev/exit-code"
	logAnnotation      = "sandbox.slipway.dev/log"
)

// defaultRun leaves a script the time to find a running pod, and to annotate it.
const defaultRun = 15 * time.Second

func ofJob(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "Job"
}

// finish ends a Job's running pod once its time has passed, and reports whether it has.
func finish(pod *corev1.Pod) bool {
	run, err := time.ParseDuration(cmp.Or(pod.Annotations[runForAnnotation], defaultRun.String()))
	code, badCode := strconv.ParseUint(cmp.Or(pod.Annotations[exitCodeAnnotation], "0"), 10, 8)
	ended := corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: "Error"}
	if err = cmp.Or(err, badCode); err != nil {
		ended = corev1.ContainerStateTerminated{
			ExitCode: 128, Reason: "StartError", Message: "a sandbox annotation is wrong: " + err.Error(),
		}
	} else if time.Since(pod.Status.StartTime.Time) < run {
		return false
	}
	completed, phase := corev1.ContainerStateTerminated{Reason: "Completed"}, corev1.PodFailed
	if ended.ExitCode == 0 {
		ended, phase = completed, corev1.PodSucceeded
	}
	report(pod, phase, func(c corev1.Container) corev1.ContainerState {
		if slices.ContainsFunc(pod.Spec.InitContainers, func(init corev1.Container) bool {
			return init.Name == c.Name
		}) {
			return corev1.ContainerState{Terminated: &completed}
		}
		return corev1.ContainerState{Terminated: &ended}
	})
	setCondition(pod, corev1.ContainersReady, false)
	setCondition(pod, corev1.PodReady, false)
	return true
}
