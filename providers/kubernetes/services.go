package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway-dev/slipway/schemas/kinds"
)

const sourceRangesAnnotation = "service.beta.kubernetes.io/load-balancer-source-ranges"

// BalancedServices lists the Services for which the cloud controller makes balancers and firewall rules.
func (p *Provider) BalancedServices(ctx context.Context) (services []kinds.BalancedService, err error) {
	d, err := p.contact(ctx)
	if err != nil {
		return nil, err
	}
	options := metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer"}
	err = d.client.list(ctx, coreV1.WithResource("services"), "", options, func(live *liveObject) {
		service := kinds.BalancedService{Name: live.GetNamespace() + "/" + live.GetName()}
		service.SourceRanges, _, _ = unstructured.NestedStringSlice(live.Object, "spec", "loadBalancerSourceRanges")
		if len(service.SourceRanges) == 0 {
			service.SourceRanges = strings.Fields(strings.ReplaceAll(live.GetAnnotations()[sourceRangesAnnotation], ",", " "))
		}
		for _, port := range items(live.Object, "spec", "ports") {
			service.Ports = append(service.Ports, fmt.Sprintf("%s:%v", strings.ToLower(cmp.Or(text(port, "protocol"), "TCP")), port["port"]))
		}
		services = append(services, service)
	})
	return services, err
}
