package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *change) delete(ctx context.Context) error {
	var doomed *liveObject
	err := c.retry(ctx, func() (err error) {
		doomed, err = c.requestDeletion(ctx)
		return err
	})
	if err != nil || doomed == nil {
		return err
	}
	timeout := cmp.Or(c.timeout, c.patience.deletion)
	reason, err := c.poll(ctx, timeout, func(ctx context.Context) (string, error) {
		live, err := c.client.get(ctx, c.at)
		if err != nil || live == nil || live.GetUID() != doomed.GetUID() {
			return "", err
		}
		if message, stuck := awaitsDeadAPI(live); stuck {
			c.warn("the namespace is empty, and will go once every aggregated API answers: " + message)
			return "", nil
		}
		return whyNotGone(live), nil
	})
	if err == nil && reason != "" {
		return fmt.Errorf("not gone after %s: %s", timeout, reason)
	}
	return err
}

// requestDeletion returns the object that is now going, or nil if ours was gone already.
func (c *change) requestDeletion(ctx context.Context) (live *liveObject, err error) {
	c.at, err = (&discovery{client: c.client}).find(ctx, c.object)
	if errors.Is(err, errNoKind) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if live, err = c.client.get(ctx, c.at); err != nil || live == nil {
		return nil, err
	}
	if !c.owns(live, c.object.UID) {
		c.warn("an object that Slipway did not create has taken its name, and was left alone")
		return nil, nil
	}
	if live.GetDeletionTimestamp() != nil {
		return live, nil
	}
	ctx, cancel := context.WithTimeout(withWarnings(ctx, c.warn), requestTimeout)
	defer cancel()
	err = c.client.in(c.at).Delete(ctx, c.at.name, metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(live.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground), // a Job's default would orphan its pods
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

// awaitsDeadAPI reports whether all that keeps a namespace is an aggregated API that does not answer.
func awaitsDeadAPI(live *liveObject) (message string, stuck bool) {
	const discoveryFailure = "NamespaceDeletionDiscoveryFailure"
	for _, c := range items(live.Object, "status", "conditions") {
		if c["status"] == "True" && c["type"] != discoveryFailure {
			return "", false
		}
	}
	status, message := condition(live, discoveryFailure)
	return message, status == "True" && len(live.GetFinalizers()) == 0
}

func whyNotGone(live *liveObject) string {
	var reasons []string
	if finalizers := live.GetFinalizers(); len(finalizers) > 0 {
		reasons = append(reasons, "waiting for the finalizers "+strings.Join(finalizers, ", "))
	}
	if live.GetAPIVersion() == "v1" && live.GetKind() == "Namespace" {
		for _, c := range items(live.Object, "status", "conditions") {
			if c["status"] == "True" {
				reasons = append(reasons, text(c, "message"))
			}
		}
	}
	return cmp.Or(strings.Join(reasons, "; "), "waiting for it to terminate")
}
