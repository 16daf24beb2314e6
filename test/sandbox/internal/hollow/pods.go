package hollow

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// podSet is the pods of a node, for as long as one watch lasts.
type podSet struct {
	Node
	pods      map[types.UID]*corev1.Pod
	unsettled map[types.UID]bool // to be looked at again even if they do not change
}

// servePods returns when its watch ends. An informer would back off for up to 30 seconds after a restart of the API
// server.
func (n Node) servePods(ctx context.Context) error {
	options := metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.Name}
	list, err := n.Client.CoreV1().Pods("").List(ctx, options)
	if err != nil {
		return err
	}
	options.ResourceVersion = list.ResourceVersion
	watcher, err := n.Client.CoreV1().Pods("").Watch(ctx, options)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	s := podSet{n, map[types.UID]*corev1.Pod{}, map[types.UID]bool{}}
	for i, pod := range list.Items {
		s.pods[pod.UID], s.unsettled[pod.UID] = &list.Items[i], true
	}
	ticker := time.NewTicker(retry)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			for uid := range s.unsettled {
				s.sync(ctx, s.pods[uid])
			}
		case event := <-watcher.ResultChan():
			pod, ok := event.Object.(*corev1.Pod)
			if !ok {
				return nil
			}
			if event.Type == watch.Deleted {
				delete(s.pods, pod.UID)
				delete(s.unsettled, pod.UID)
			} else {
				s.sync(ctx, pod)
			}
		}
	}
}

func (s podSet) sync(ctx context.Context, pod *corev1.Pod) {
	s.pods[pod.UID] = pod
	if s.settle(ctx, pod) {
		delete(s.unsettled, pod.UID)
	} else {
		s.unsettled[pod.UID] = true
	}
}

// settle reports whether the pod needs nothing more until it changes.
func (s podSet) settle(ctx context.Context, pod *corev1.Pod) bool {
	client := s.Client.CoreV1().Pods(pod.Namespace)
	over := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	next := pod.DeepCopy()
	settled := true
	switch {
	case over && pod.DeletionTimestamp != nil:
		err := client.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID},
		})
		return err == nil || apierrors.IsNotFound(err)
	case over:
		return true
	case pod.DeletionTimestamp != nil:
		// A Job removes its finalizer from a pod only once the pod has ended.
		report(next, corev1.PodFailed, func(corev1.Container) corev1.ContainerState {
			return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 143, Reason: "Error"}}
		})
	default:
		settled = s.start(ctx, next) == nil
		if next.Status.Phase == corev1.PodRunning && ofJob(pod) {
			settled = finish(next)
		}
	}
	if !equality.Semantic.DeepEqual(pod.Status, next.Status) {
		updated, err := client.UpdateStatus(ctx, next, metav1.UpdateOptions{})
		if err != nil {
			return false
		}
		s.pods[pod.UID] = updated
	}
	return settled
}

// start writes the pod's status, and returns what keeps its containers from being created, if anything does.
func (s podSet) start(ctx context.Context, pod *corev1.Pod) error {
	status := &pod.Status
	status.HostIP, status.HostIPs = s.Address, []corev1.HostIP{{IP: s.Address}}
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now())
	}
	if status.PodIP == "" {
		address, err := s.podAddress(ctx, pod)
		if err = errors.Join(err, s.findVolumes(ctx, pod)); err != nil {
			report(pod, corev1.PodPending, func(corev1.Container) corev1.ContainerState {
				return waiting("ContainerCreating", err.Error())
			})
			return err
		}
		status.PodIP, status.PodIPs = address, []corev1.PodIP{{IP: address}}
	}
	missing := func(c corev1.Container) bool { return strings.Contains(c.Image, "missing") }
	phase := corev1.PodRunning
	if slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), missing) {
		phase = corev1.PodPending
	}
	report(pod, phase, func(c corev1.Container) corev1.ContainerState {
		switch {
		case missing(c):
			return waiting("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", c.Image))
		case slices.ContainsFunc(pod.Spec.InitContainers, missing):
			return waiting("PodInitializing", "")
		case c.RestartPolicy == nil &&
			slices.ContainsFunc(pod.Spec.InitContainers, func(i corev1.Container) bool { return i.Name == c.Name }):
			return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}
		}
		return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
	})
	return nil
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// report sets the pod's phase, its containers' states and the conditions that follow from them.
func report(pod *corev1.Pod, phase corev1.PodPhase, stateOf func(corev1.Container) corev1.ContainerState) {
	statuses := func(containers []corev1.Container) (list []corev1.ContainerStatus, allReady bool) {
		allReady = true
		for _, c := range containers {
			state := stateOf(c)
			ready := state.Running != nil || state.Terminated != nil && state.Terminated.ExitCode == 0
			allReady = allReady && ready
			list = append(list, corev1.ContainerStatus{
				Name: c.Name, Image: c.Image, State: state, Ready: ready, Started: new(state.Running != nil),
			})
		}
		return list, allReady
	}
	var initialized, ready bool
	pod.Status.Phase = phase
	pod.Status.InitContainerStatuses, initialized = statuses(pod.Spec.InitContainers)
	pod.Status.ContainerStatuses, ready = statuses(pod.Spec.Containers)
	setCondition(pod, corev1.PodInitialized, initialized)
	setCondition(pod, corev1.ContainersReady, ready)
	setCondition(pod, corev1.PodReady, ready)
}

func setCondition(pod *corev1.Pod, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
	} else if pod.Status.Conditions[i].Status != condition.Status {
		pod.Status.Conditions[i] = condition
	}
}

func (s podSet) podAddress(ctx context.Context, pod *corev1.Pod) (string, error) {
	if pod.Spec.HostNetwork {
		return s.Address, nil
	}
	node, err := s.Client.CoreV1().Nodes().Get(ctx, s.Name, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	block, err := netip.ParsePrefix(node.Spec.PodCIDR)
	if err != nil {
		return "", errors.New("the node has no pod range yet")
	}
	taken := map[string]bool{}
	for _, other := range s.pods {
		taken[other.Status.PodIP] = true
	}
	for address := block.Addr().Next().Next(); block.Contains(address); address = address.Next() {
		if !taken[address.String()] {
			return address.String(), nil
		}
	}
	return "", fmt.Errorf("no address is free in %s", block)
}

// findVolumes reads, as the node, each ConfigMap and Secret that the pod must mount.
func (s podSet) findVolumes(ctx context.Context, pod *corev1.Pod) (err error) {
	configMap := func(name string, optional *bool) {
		if err == nil && (optional == nil || !*optional) {
			_, err = s.Client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		}
	}
	secret := func(name string, optional *bool) {
		if err == nil && (optional == nil || !*optional) {
			_, err = s.Client.CoreV1().Secrets(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		}
	}
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.ConfigMap != nil:
			configMap(volume.ConfigMap.Name, volume.ConfigMap.Optional)
		case volume.Secret != nil:
			secret(volume.Secret.SecretName, volume.Secret.Optional)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if source.ConfigMap != nil {
					configMap(source.ConfigMap.Name, source.ConfigMap.Optional)
				}
				if source.Secret != nil {
					secret(source.Secret.Name, source.Secret.Optional)
				}
			}
		}
	}
	return err
}
