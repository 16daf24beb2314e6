package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/googleapis/gax-go/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

// After this long, a wait starts to look for its cause. Each search may take as long again.
const explainAfter = 5 * time.Second

var storageClasses = schema.GroupVersionResource{Group: "storage.k8s.io", Version: "v1", Resource: "storageclasses"}

// poll calls check until it returns no reason to wait. If time runs out first, poll returns the last reason.
func (c *change) poll(
	ctx context.Context, timeout time.Duration, check func(context.Context) (reason string, err error),
) (reason string, err error) {
	err = c.step.Wait(ctx, func(interrupted context.Context) error {
		ctx, cancel := context.WithTimeout(interrupted, timeout)
		defer cancel()
		for start := time.Now(); ; {
			now, err := check(ctx)
			switch {
			case err == nil && now == "":
				reason = ""
				return nil
			case ctx.Err() != nil:
				reason = cmp.Or(reason, now, "the API did not answer")
				return interrupted.Err()
			case transient(err):
				now = err.Error()
			case err != nil:
				return err
			}
			if now != reason {
				reason = now
				c.progress(reason)
			}
			if gax.Sleep(ctx, backoff(start)) != nil {
				return interrupted.Err()
			}
		}
	})
	return reason, err
}

func (c *change) awaitReady(ctx context.Context, live *liveObject) error {
	if typeOf(c.object) == "APIService.apiregistration.k8s.io" {
		if available, message := live.condition("Available"); available == "False" {
			c.warn("this aggregated API is not available: " + message)
		}
		return nil
	}
	if probe := live.annotation(kinds.ProbeAnnotation); probe != "" {
		return c.awaitPolicy(ctx, probe)
	}
	start, justWritten := time.Now(), true
	reason, err := c.poll(ctx, c.timeout, func(ctx context.Context) (string, error) {
		if !justWritten {
			now, err := c.client.get(ctx, c.at)
			if err != nil {
				return "", err
			}
			if now == nil {
				return "", errors.New("it was deleted before it became ready")
			}
			live = now
		}
		justWritten = false
		reason := c.whyNotReady(ctx, live)
		if reason != "" && time.Since(start) > explainAfter {
			reason = c.explain(ctx, live, reason)
		}
		return reason, nil
	})
	if err != nil || reason == "" {
		return err
	}
	if c.timeout <= 2*explainAfter {
		reason = c.explain(ctx, live, reason)
	}
	return fmt.Errorf("not ready after %s: %s", c.timeout, reason)
}

// whyNotReady returns "" for an object that is ready, or that waiting will not make ready. A workload's status does not
// count terminating pods, so they are not waited for.
func (c *change) whyNotReady(ctx context.Context, live *liveObject) string {
	result, err := status.Compute(live.unstructured())
	if err != nil {
		c.warn("its status does not say whether it is ready: " + err.Error())
		return ""
	}
	if result.Status == status.CurrentStatus {
		return ""
	}
	switch typeOf(c.object) {
	case "Service":
		return ""
	case "Deployment.apps":
		if live.Object.Bool("spec", "paused") {
			return ""
		}
	case "DaemonSet.apps":
		if live.Object.Text("spec", "updateStrategy", "type") == "OnDelete" {
			return ""
		}
	case "PersistentVolumeClaim":
		if name := live.Object.Text("spec", "storageClassName"); name != "" {
			class, err := c.client.get(ctx, location{resource: storageClasses, name: name})
			if err == nil && class != nil && class.Object.Text("volumeBindingMode") == "WaitForFirstConsumer" {
				return ""
			}
		}
	}
	return cmp.Or(result.Message, result.Status.String())
}

// explain adds the cause to a reason, if it can be found: what keeps a pod from running, or else the last warning.
func (c *change) explain(ctx context.Context, live *liveObject, reason string) string {
	ctx, cancel := context.WithTimeout(ctx, explainAfter)
	defer cancel()
	var cause string
	for _, pod := range c.podsOf(ctx, live) {
		if ready, _ := pod.condition("Ready"); ready == "True" || pod.terminating() {
			continue
		}
		if problem := c.podProblem(ctx, pod); problem != "" {
			cause = "pod " + pod.name() + ": " + problem
			break
		}
	}
	if cause == "" {
		_, cause = live.condition("ReplicaFailure")
	}
	if cause == "" {
		cause = c.lastWarning(ctx, live)
	}
	if cause == "" || strings.Contains(reason, cause) {
		return reason
	}
	return strings.TrimPrefix(reason+"; "+cause, "; ")
}

func (c *change) podsOf(ctx context.Context, live *liveObject) (pods []*liveObject) {
	if typeOf(c.object) == "Pod" {
		return []*liveObject{live}
	}
	fields := live.Object.Map("spec", "selector").Unstructured()
	var labels metav1.LabelSelector
	if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &labels) != nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&labels)
	if err != nil || selector.Empty() {
		return nil
	}
	options := metav1.ListOptions{LabelSelector: selector.String()}
	// An error only makes the explanation less detailed.
	_ = c.client.list(ctx, coreV1.WithResource("pods"), c.at.namespace, options,
		func(pod *liveObject) { pods = append(pods, pod) })
	return pods
}

func (c *change) podProblem(ctx context.Context, pod *liveObject) string {
	if scheduled, message := pod.condition("PodScheduled"); scheduled == "False" {
		return message
	}
	for _, list := range []string{"initContainerStatuses", "containerStatuses"} {
		for _, container := range pod.Object.Items("status", list) {
			for _, state := range []string{"waiting", "terminated"} {
				reason := container.Text("state", state, "reason")
				if reason == "" || reason == "Completed" {
					continue
				}
				problem := "container " + container.Text("name") + ": " + reason
				// A terminated container's message is its own output and may hold secrets, so it is not shown.
				message := cmp.Or(container.Text("state", "waiting", "message"), c.lastWarning(ctx, pod))
				if message != "" {
					problem += ": " + message
				}
				return problem
			}
		}
	}
	if pod.Object.Text("spec", "nodeName") == "" {
		return "it has not been scheduled"
	}
	return c.lastWarning(ctx, pod)
}

func (c *change) lastWarning(ctx context.Context, live *liveObject) (message string) {
	var latest string
	options := metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(live.uid())}
	// An error only makes the explanation less detailed.
	_ = c.client.list(ctx, coreV1.WithResource("events"), live.namespace(), options, func(event *liveObject) {
		if at := cmp.Or(event.Object.Text("lastTimestamp"), event.Object.Text("eventTime")); at >= latest {
			latest, message = at, event.Object.Text("message")
		}
	})
	return message
}
