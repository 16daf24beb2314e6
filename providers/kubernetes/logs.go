package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
)

const (
	logLines = 20
	logBytes = 16 << 10
)

// failureLog returns the end of the log of the Job's container that failed last, or "" if there is none.
func (c *change) failureLog(ctx context.Context, job *liveObject) string {
	ctx, cancel := context.WithTimeout(ctx, 2*explainAfter)
	defer cancel()
	pods := c.podsOf(ctx, job)
	created := func(pod *liveObject) string { return pod.Object.Text("metadata", "creationTimestamp") }
	slices.SortFunc(pods, func(a, b *liveObject) int { return strings.Compare(created(b), created(a)) })
	for _, pod := range pods {
		container, previous := failedContainer(pod)
		if container == "" {
			continue
		}
		whose := fmt.Sprintf("the log of container %s in pod %s", container, pod.name())
		result := c.client.rest.Get().AbsPath("/api/v1/namespaces", pod.namespace(), "pods", pod.name(), "log").
			Param("container", container).Param("previous", strconv.FormatBool(previous)).
			Param("tailLines", strconv.Itoa(logLines)).Param("limitBytes", strconv.Itoa(logBytes)).Do(ctx)
		log, _ := result.Raw() // its error is the one below, with less detail
		err := cmp.Or(result.Error(), c.learnPodSecrets(ctx, pod))
		if err != nil {
			return fmt.Sprintf("%s cannot be shown: %v", whose, err)
		}
		tail := string(log)
		if len(log) >= logBytes {
			// The scrubber would not recognise a secret that is cut in half.
			tail = tail[:strings.LastIndexAny(tail, " \n")+1]
		}
		if tail = strings.TrimRight(c.secrets.text(tail), "\r\n"); tail == "" {
			return whose + " is empty"
		}
		return whose + " ends:\n  " + strings.ReplaceAll(tail, "\n", "\n  ")
	}
	return ""
}

// failedContainer returns a pod's failed container, if any, and whether it has been restarted since.
func failedContainer(pod *liveObject) (name string, previous bool) {
	status := pod.Object.Map("status")
	statuses := slices.Concat(status.Items("initContainerStatuses"), status.Items("containerStatuses"))
	for _, state := range []string{"state", "lastState"} {
		for _, container := range statuses {
			if code := container.Int(state, "terminated", "exitCode"); code != 0 {
				return container.Text("name"), state == "lastState"
			}
		}
	}
	if containers := pod.Object.Items("spec", "containers"); pod.Object.Text("status", "phase") == "Failed" {
		return containers[0].Text("name"), false
	}
	return "", false
}

// learnPodSecrets reads the Secrets that a pod is given, since its log may quote them.
func (c *change) learnPodSecrets(ctx context.Context, pod *liveObject) error {
	var names []string
	spec := pod.Object.Map("spec")
	for _, container := range slices.Concat(spec.Items("initContainers"), spec.Items("containers")) {
		for _, source := range slices.Concat(container.Items("env"), container.Items("envFrom")) {
			names = append(names, source.Text("valueFrom", "secretKeyRef", "name"), source.Text("secretRef", "name"))
		}
	}
	for _, volume := range spec.Items("volumes") {
		names = append(names, volume.Text("secret", "secretName"))
		for _, source := range volume.Items("projected", "sources") {
			names = append(names, source.Text("secret", "name"))
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if name == "" {
			continue
		}
		secret, err := c.client.get(ctx, location{coreV1.WithResource("secrets"), pod.namespace(), name})
		if err != nil {
			return fmt.Errorf("it may quote a Secret: %w", err)
		}
		if secret != nil {
			c.secrets.learn(schemas.NewSecret(secret.Object["data"]))
		}
	}
	return nil
}
