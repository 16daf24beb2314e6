package kubernetes

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/schemas"
)

// Events returns the cluster's newest events, a line for each, the oldest first.
func (p *Provider) Events(ctx context.Context) (string, error) {
	const most = 5000
	d, err := p.contact(ctx)
	if err != nil {
		return "", err
	}
	var lines []string
	err = d.client.list(ctx, coreV1.WithResource("events"), "", metav1.ListOptions{}, func(live *liveObject) {
		e, about := live.Object, live.Object.Map("involvedObject")
		lines = append(lines, fmt.Sprintf("%s %s %s %s %s: %s\n",
			cmp.Or(e.Text("lastTimestamp"), e.Text("metadata", "creationTimestamp")), e.Text("type"), e.Text("reason"),
			about.Text("kind"), strings.TrimPrefix(about.Text("namespace")+"/"+about.Text("name"), "/"),
			e.Text("message")))
	})
	slices.Sort(lines)
	return strings.Join(lines[max(len(lines)-most, 0):], ""), err
}

// SecretValues returns the values of all Secrets, so that they can be kept out of a text.
func (p *Provider) SecretValues(ctx context.Context) (values []string, _ error) {
	d, err := p.contact(ctx)
	if err != nil {
		return nil, err
	}
	// Kubernetes puts these beside a token. They hide nothing, and are common words of any log.
	public := []string{"namespace", "token-id", "auth-extra-groups", "description", "expiration"}
	err = d.client.list(ctx, coreV1.WithResource("secrets"), "", metav1.ListOptions{}, func(live *liveObject) {
		ofKubernetes := strings.HasSuffix(live.Object.Text("type"), "token")
		for key, encoded := range live.Object.Map("data") {
			value, _ := base64.StdEncoding.DecodeString(schemas.Text(schemas.Reveal(encoded))) // the server encoded it
			if !ofKubernetes || !slices.Contains(public, key) {
				values = append(values, string(value))
			}
		}
	})
	return values, err
}
