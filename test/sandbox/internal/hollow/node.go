// Package hollow plays a kubelet that runs nothing: it keeps a Node alive, reports the Node's pods as running, and
// ends those of Jobs.
package hollow

import (
	"context"
	"encoding/json"
	"maps"
	"runtime"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

const (
	heartbeat = 10 * time.Second
	retry     = 3 * program.Poll
)

// Node is a hollow node.
type Node struct {
	Client  kubernetes.Interface
	Name    string
	Address string
	Version string // such as v1.34.3
	BootID  string
	Labels  map[string]string
	Spec    corev1.NodeSpec
	MaxPods int64 // 0 means the kubelet's default
}

// Register creates the Node. Like a kubelet, it leaves the labels and taints of one that exists as they are.
func (n Node) Register(ctx context.Context) error {
	labels := map[string]string{
		corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: runtime.GOARCH,
	}
	maps.Copy(labels, n.Labels)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels}, Spec: n.Spec, Status: n.status()}
	_, err := n.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return n.postStatus(ctx)
	}
	return err
}

// Run keeps the Node and its pods until ctx ends, and rides out every error. Like a kubelet, it does not
// register a deleted Node again.
func (n Node) Run(ctx context.Context) {
	var pods sync.WaitGroup
	defer pods.Wait()
	pods.Go(func() {
		for program.Sleep(ctx, program.Poll) {
			if err := n.servePods(ctx); err != nil {
				program.Sleep(ctx, retry)
			}
		}
	})
	for pause := time.Duration(0); program.Sleep(ctx, pause); {
		pause = heartbeat
		if err := n.beat(ctx); err != nil {
			pause = time.Second
		}
	}
}

// Ready reports whether a Node's Ready condition is true.
func Ready(node *corev1.Node) bool {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

func (n Node) beat(ctx context.Context) error {
	node, err := n.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !Ready(node) {
		if err := n.postStatus(ctx); err != nil {
			return err
		}
	}
	leases := n.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	meta := metav1.ObjectMeta{
		Name:            n.Name,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: node.UID}},
	}
	spec := coordinationv1.LeaseSpec{
		HolderIdentity: &n.Name, LeaseDurationSeconds: new(int32(40)), RenewTime: new(metav1.NowMicro()),
	}
	old, err := leases.Get(ctx, n.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		_, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: meta, Spec: spec}, metav1.CreateOptions{})
	case err == nil:
		meta.ResourceVersion = old.ResourceVersion
		_, err = leases.Update(ctx, &coordinationv1.Lease{ObjectMeta: meta, Spec: spec}, metav1.UpdateOptions{})
	}
	return err
}

// postStatus patches, so that what the cloud controller manager wrote stays.
func (n Node) postStatus(ctx context.Context) error {
	patch, err := json.Marshal(map[string]corev1.NodeStatus{"status": n.status()})
	if err != nil {
		return err
	}
	_, err = n.Client.CoreV1().Nodes().PatchStatus(ctx, n.Name, patch)
	return err
}

func (n Node) status() corev1.NodeStatus {
	if n.MaxPods == 0 {
		n.MaxPods = 110
	}
	// Nothing runs, so the node has room whatever its machine type.
	room := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("64"),
		corev1.ResourceMemory:           resource.MustParse("256Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             *resource.NewQuantity(n.MaxPods, resource.DecimalSI),
	}
	now := metav1.Now()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus,
		reason string) corev1.NodeCondition {
		return corev1.NodeCondition{
			Type: kind, Status: status, Reason: reason, Message: "hollow node", LastHeartbeatTime: now,
			LastTransitionTime: now,
		}
	}
	return corev1.NodeStatus{
		Capacity:    room,
		Allocatable: room,
		Conditions: []corev1.NodeCondition{
			condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory"),
			condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure"),
			condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID"),
			condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady"),
		},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: 10250}},
		NodeInfo: corev1.NodeSystemInfo{
			KubeletVersion: n.Version, BootID: n.BootID, OperatingSystem: "linux", Architecture: runtime.GOARCH,
			ContainerRuntimeVersion: "hollow://0",
		},
	}
}
