package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/googleapis/gax-go/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// policyRefresh is longer than an API server takes to compile a policy that another one has.
const policyRefresh = 2 * time.Second

// awaitPolicy waits until an admission policy changes the dry run of a pod. Its status does not say that, and a pod
// that is made too early would never get what the policy adds.
func (c *change) awaitPolicy(ctx context.Context, probe string) error {
	at := location{coreV1.WithResource("pods"), metav1.NamespaceSystem, probe}
	pod := fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q},
		"spec": {"containers": [{"name": "probe", "image": "registry.k8s.io/pause:3.10"}]}}`, probe)
	reason, err := c.poll(ctx, c.timeout, func(ctx context.Context) (string, error) {
		made, err := c.client.patch(ctx, at, types.ApplyPatchType, pod, metav1.PatchOptions{DryRun: dryRunAll})
		isOurs := func(volume schemas.Map) bool { return volume.Text("name") == kinds.IdentityVolume }
		switch refusal := fmt.Sprint(err); {
		case strings.Contains(refusal, "denied") && !strings.Contains(refusal, c.at.name):
			c.warn("another policy refuses the pod that would show when this one is at work: " + refusal)
		case err != nil:
			return "the dry run of a pod in kube-system is refused: " + refusal, nil //nolint:nilerr // it may pass
		case !slices.ContainsFunc(made.Object.Map("spec").Items("volumes"), isOurs):
			return "waiting for the API server to use it", nil
		}
		return "", nil
	})
	if err == nil && reason != "" {
		return fmt.Errorf("not at work after %s: %s", c.timeout, reason)
	} else if err != nil {
		return err
	}
	return gax.Sleep(ctx, policyRefresh)
}
