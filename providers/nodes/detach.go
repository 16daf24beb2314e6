package nodes

import (
	"context"
	"errors"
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
	// detachLimit is how long a drained machine's volumes may take to be released. Deleting it then frees them.
	detachLimit = 2 * time.Minute
)

// awaitBalancers returns once no balancer sends anything to the nodes that were taken out at that time.
func (r *rollout) awaitBalancers(ctx context.Context, excluded time.Time) error {
	return poll(ctx, r.step, r.bootTimeout+balancerLag, func() (string, error) {
		if time.Since(excluded) >= balancerLag {
			return "", nil
		}
		services, err := r.server.CoreV1().Services("").List(ctx, metav1.ListOptions{FieldSelector: "spec.type=" + string(corev1.ServiceTypeLoadBalancer)})
		if err == nil && !slices.ContainsFunc(services.Items, func(s corev1.Service) bool { return len(s.Status.LoadBalancer.Ingress) > 0 }) {
			return "", nil
		}
		return "waiting for the Services' balancers to let the machines go", nil
	})
}

// awaitVolumes returns once the evicted pods' volumes have left the workers, or with a warning if they do not.
func (r *rollout) awaitVolumes(ctx context.Context, workers []worker) error {
	err := poll(ctx, r.step, min(detachLimit, r.drainTimeout), func() (string, error) {
		status, err := r.attached(ctx, workers)
		if err != nil {
			return "cannot tell which volumes are attached: " + err.Error(), nil
		}
		return status, nil
	})
	if errors.As(err, &timeoutError{}) {
		r.step.Warn(err.Error() + "; deleting the machine frees its volumes")
		return nil
	}
	return err
}

// attached names a volume that is still to leave one of the workers.
func (r *rollout) attached(ctx context.Context, workers []worker) (string, error) {
	attachments, err := r.server.StorageV1().VolumeAttachments().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, attachment := range attachments.Items {
		name := attachment.Spec.NodeName
		// Only a kubelet that works can unmount.
		if !slices.ContainsFunc(workers, func(w worker) bool { return w.Name == name && w.problem == "" }) {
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
