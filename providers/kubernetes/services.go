package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
		service := kinds.BalancedService{Name: live.namespace() + "/" + live.name()}
		service.SourceRanges = live.Object.Texts("spec", "loadBalancerSourceRanges")
		if len(service.SourceRanges) == 0 {
			service.SourceRanges = strings.Fields(strings.ReplaceAll(live.annotation(sourceRangesAnnotation), ",", " "))
		}
		for _, port := range live.Object.Items("spec", "ports") {
			service.Ports = append(service.Ports,
				fmt.Sprintf("%s:%v", strings.ToLower(cmp.Or(port.Text("protocol"), "TCP")), port["port"]))
		}
		services = append(services, service)
	})
	return services, err
}
