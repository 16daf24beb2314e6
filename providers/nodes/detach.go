package nodes

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// balancerLag is how long a Service's balancer may still send connections to a node that was taken out of it.
	balancerLag = 30 * time.Second
	// detachTimeout is how long to wait for a drained machine's volumes. After that, deleting it frees them.
	detachTimeout = 2 * time.Minute
)

// waitForBalancers waits out balancerLag from excludedAt, unless no Service has a load balancer.
func (r *rollout) waitForBalancers(ctx context.Context, excludedAt time.Time) error {
	balanced := metav1.ListOptions{FieldSelector: "spec.type=" + string(corev1.ServiceTypeLoadBalancer)}
	hasIngress := func(s corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) > 0 }
	return poll(ctx, r.step, r.bootTimeout+balancerLag, func() (string, error) {
		if time.Since(excludedAt) >= balancerLag {
			return "", nil
		}
		services, err := r.server.CoreV1().Services("").List(ctx, balanced)
		if err == nil && !slices.ContainsFunc(services.Items, hasIngress) {
			return "", nil
		}
		return "waiting for the Services' balancers to let the machines go", nil
	})
}

// waitForVolumes waits until the evicted pods' volumes are detached from the workers. A timeout is only a warning.
func (r *rollout) waitForVolumes(ctx context.Context, workers []worker) error {
	err := poll(ctx, r.step, min(detachTimeout, r.drainTimeout), func() (string, error) {
		status, err := r.checkVolumes(ctx, workers)
		if err != nil {
			return "cannot tell which volumes are attached: " + err.Error(), nil
		}
		return status, nil
	})
	if isTimeout(err) {
		r.step.Warn(err.Error() + "; deleting the machine frees its volumes")
		return nil
	}
	return err
}

// checkVolumes returns a status while a volume is still to be detached from one of the workers.
func (r *rollout) checkVolumes(ctx context.Context, workers []worker) (string, error) {
	attachments, err := r.server.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, attachment := range attachments.Items {
		name := attachment.Spec.NodeName
		// An unhealthy kubelet will never unmount, so do not wait for it.
		if !slices.ContainsFunc(workers, func(w worker) bool { return w.Name == name && w.healthy() }) {
			continue
		}
		staying, err := r.server.daemonVolumes(ctx, name)
		if err != nil {
			return "", err
		}
		if volume := attachment.Spec.Source.PersistentVolumeName; volume == nil {
			return fmt.Sprintf("waiting for %s to release the volume of %s", name, attachment.Name), nil
		} else if !slices.Contains(staying, *volume) {
			return fmt.Sprintf("waiting for %s to release the volume %s", name, *volume), nil
		}
	}
	return "", nil
}

// daemonVolumes returns the persistent volumes of a node's DaemonSet pods, which no drain evicts.
func (a api) daemonVolumes(ctx context.Context, nodeName string) (volumes []string, err error) {
	pods, err := a.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodeName})
	if err != nil {
		return nil, err
	}
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner == nil || owner.Kind != "DaemonSet" {
			continue
		}
		for _, volume := range pod.Spec.Volumes {
			name := pod.Name + "-" + volume.Name // as an ephemeral volume's claim is named
			if volume.PersistentVolumeClaim != nil {
				name = volume.PersistentVolumeClaim.ClaimName
			} else if volume.Ephemeral == nil {
				continue
			}
			claim, err := a.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				volumes = append(volumes, claim.Spec.VolumeName)
			} else if !apierrors.IsNotFound(err) {
				return nil, err
			}
		}
	}
	return volumes, nil
}
