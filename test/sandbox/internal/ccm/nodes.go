package ccm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// UninitializedTaint is on a new Node until the cloud controller manager has seen it.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

const routeDescription = "k8s-node-route"

func (c *controller) syncNodes(ctx context.Context, s settings, nodes []corev1.Node) error {
	var errs []error
	for i := range nodes {
		node := &nodes[i]
		var err error
		switch instance, ok := s.instances[node.Name]; {
		case ok:
			err = c.initialize(ctx, s, node, instance)
		case c.exists(s.self.Project, node.Name):
			if node.Spec.ProviderID == "" {
				err = fmt.Errorf("node %s is not in the zone %s: the cloud config needs multizone = true",
					node.Name, s.self.Zone)
			}
		// The real one leaves every Node that is Ready. One whose machine is gone would not be for long.
		case node.Spec.ProviderID != "" || !slices.ContainsFunc(node.Status.Conditions, isReady):
			err = c.login.writer.CoreV1().Nodes().
				Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID)))
		}
		if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// exists asks the cloud again, since the machine may have been made after the settings were read.
func (c *controller) exists(project, name string) bool {
	return slices.ContainsFunc(c.cloud.Instances(), func(i cloud.Instance) bool {
		return i.Project == project && i.Name == name
	})
}

func (c *controller) initialize(
	ctx context.Context, s settings, node *corev1.Node, instance cloud.Instance,
) (err error) {
	client := c.login.writer.CoreV1().Nodes()
	addresses := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: instance.InternalIP.String()}}
	if instance.ExternalIP.IsValid() {
		addresses = append(addresses,
			corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: instance.ExternalIP.String()})
	}
	addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: instance.Name})
	node = node.DeepCopy()
	if !slices.Equal(node.Status.Addresses, addresses) {
		patch, err := addressPatch(addresses)
		if err != nil {
			return err
		}
		node, err = client.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		if err != nil {
			return err
		}
	}
	changed := false
	i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == UninitializedTaint })
	if i >= 0 {
		changed = true
		node.Spec.Taints = slices.Delete(node.Spec.Taints, i, i+1)
		node.Spec.ProviderID = cmp.Or(node.Spec.ProviderID,
			fmt.Sprintf("gce://%s/%s/%s", instance.Project, instance.Zone, instance.Name))
		labels := map[string]string{
			corev1.LabelTopologyZone: instance.Zone, corev1.LabelTopologyRegion: regionOf(instance.Zone),
			corev1.LabelInstanceTypeStable: instance.MachineType,
		}
		maps.Copy(labels, node.Labels)
		node.Labels = labels
	}
	if s.flags.get("cidr-allocator-type") == "CloudAllocator" && node.Spec.ProviderID != "" {
		switch alias := instance.AliasRange.String(); {
		case !instance.AliasRange.IsValid():
			err = fmt.Errorf("instance %s has no alias range for its pods", instance.Name)
		case node.Spec.PodCIDR == "":
			changed, node.Spec.PodCIDR, node.Spec.PodCIDRs = true, alias, []string{alias}
		case node.Spec.PodCIDR != alias:
			err = fmt.Errorf("node %s has the pod range %s, which cannot change, but its instance has %s", node.Name,
				node.Spec.PodCIDR, alias)
		}
	}
	if changed {
		if _, err := client.Update(ctx, node, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return err
}

func addressPatch(addresses []corev1.NodeAddress) ([]byte, error) {
	return json.Marshal(map[string]map[string][]corev1.NodeAddress{"status": {"addresses": addresses}})
}

// syncRoutes keeps a route for each node, named and described as the real program's are.
func (c *controller) syncRoutes(ctx context.Context, s settings, nodes []corev1.Node) error {
	if !s.flags.on("configure-cloud-routes", true) {
		return nil
	}
	cluster := cmp.Or(s.flags.get("cluster-name"), "kubernetes")
	prefix := cluster[:min(len(cluster), 26)] + "-"
	pods, err := netip.ParsePrefix(s.flags.get("cluster-cidr"))
	if err != nil {
		return fmt.Errorf("--configure-cloud-routes needs --cluster-cidr: %w", err)
	}
	wanted := map[netip.Prefix]cloud.Route{}
	for _, node := range nodes {
		instance, exists := s.instances[node.Name]
		if block, err := netip.ParsePrefix(node.Spec.PodCIDR); err == nil && exists {
			wanted[block] = cloud.Route{
				Name: prefix + string(node.UID), Network: s.self.Network, Description: routeDescription,
				Destination: block, Priority: 1000,
				NextHopInstance: fmt.Sprintf("projects/%s/zones/%s/instances/%s", instance.Project, instance.Zone,
					instance.Name),
			}
		}
	}
	var errs []error
	for _, route := range c.cloud.Routes() {
		if route.Network != s.self.Network || route.Description != routeDescription ||
			!strings.HasPrefix(route.Name, prefix) || !pods.Overlaps(route.Destination) {
			continue
		}
		if wanted[route.Destination].NextHopInstance == route.NextHopInstance {
			delete(wanted, route.Destination)
		} else {
			errs = append(errs, c.cloud.DeleteRoute(s.self, route.Name))
		}
	}
	for _, block := range slices.SortedFunc(maps.Keys(wanted), netip.Prefix.Compare) {
		err := c.cloud.CreateRoute(s.self, wanted[block])
		if errs = append(errs, err); err == nil {
			delete(wanted, block)
		}
	}
	for _, node := range nodes {
		_, exists := s.instances[node.Name]
		if block, err := netip.ParsePrefix(node.Spec.PodCIDR); err == nil && exists {
			_, lacking := wanted[block]
			errs = append(errs, c.reportRoute(ctx, node, !lacking))
		}
	}
	return errors.Join(errs...)
}

// reportRoute sets the condition NetworkUnavailable, which a node lacks until its route has been tried.
func (c *controller) reportRoute(ctx context.Context, node corev1.Node, routed bool) error {
	want := corev1.NodeCondition{
		Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue, Reason: "NoRouteCreated",
		Message:            "the route could not be made",
		LastTransitionTime: metav1.Now(),
	}
	if routed {
		want.Status, want.Reason, want.Message = corev1.ConditionFalse, "RouteCreated", "the route is made"
	}
	if slices.ContainsFunc(node.Status.Conditions, func(has corev1.NodeCondition) bool {
		return has.Type == want.Type && has.Status == want.Status
	}) {
		return nil
	}
	patch, err := json.Marshal(map[string]map[string][]corev1.NodeCondition{"status": {"conditions": {want}}})
	if err == nil {
		_, err = c.login.writer.CoreV1().Nodes().PatchStatus(ctx, node.Name, patch)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func isReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
}
