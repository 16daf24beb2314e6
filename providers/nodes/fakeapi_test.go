package nodes

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
)

var (
	nodeResource   = corev1.SchemeGroupVersion.WithResource("nodes")
	podResource    = corev1.SchemeGroupVersion.WithResource("pods")
	budgetResource = policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")
)

// newAPI returns a fake clientset that also selects pods by node, and evicts them unless a budget has their name.
func newAPI() *fake.Clientset {
	client := fake.NewSimpleClientset()
	store := client.Tracker()
	client.Resources = []*metav1.APIResourceList{{
		GroupVersion: "v1",
		APIResources: []metav1.APIResource{{Name: "pods/eviction", Kind: "Eviction", Group: "policy", Version: "v1"}},
	}}
	client.PrependReactor("list", "pods", func(action k8stesting.Action) (bool, runtime.Object, error) {
		_, all, err := k8stesting.ObjectReaction(store)(action)
		list, selector := all.(*corev1.PodList), action.(k8stesting.ListAction).GetListRestrictions().Fields
		list.Items = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
			return !selector.Matches(fields.Set{"spec.nodeName": pod.Spec.NodeName})
		})
		return true, list, err
	})
	client.PrependReactor("create", "pods", func(action k8stesting.Action) (bool, runtime.Object, error) {
		eviction := action.(k8stesting.CreateAction).GetObject().(*policyv1.Eviction)
		if _, err := store.Get(budgetResource, eviction.Namespace, eviction.Name); err == nil {
			return true, nil, apierrors.NewTooManyRequests("a budget forbids it", 0)
		}
		return true, nil, store.Delete(podResource, eviction.Namespace, eviction.Name)
	})
	return client
}

// injectAPIFaults lets cluster.faults fail calls to the API, by names such as "list nodes".
func (c *cluster) injectAPIFaults() {
	c.api.PrependReactor("*", "*", func(action k8stesting.Action) (bool, runtime.Object, error) {
		err := c.fault(action.GetVerb() + " " + action.GetResource().Resource)
		return err != nil, nil, err
	})
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Error(err)
	}
}

func (c *cluster) add(objects ...runtime.Object) {
	for _, object := range objects {
		c.must(c.api.Tracker().Add(object))
	}
}

// register gives a machine a Ready Node, unless it has one. A worker also gets the pod "app-NAME".
func (c *cluster) register(i *instance) {
	name := i.name()
	if c.node(name) != nil {
		return
	}
	c.add(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: corev1.NodeStatus{
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v1.34.3"},
	}})
	if i.group != "" && !c.hasAppPod(name) {
		c.add(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "default", Name: "app-" + name, Labels: map[string]string{"on": name},
			},
			Spec: corev1.PodSpec{NodeName: name},
		})
	}
	if i.onRegister != nil {
		i.onRegister(name)
	}
}

func (c *cluster) node(name string) *corev1.Node {
	object, _ := c.api.Tracker().Get(nodeResource, "", name)
	n, _ := object.(*corev1.Node)
	return n
}

func (c *cluster) editNode(name string, edit func(*corev1.Node)) {
	n := c.node(name)
	edit(n)
	c.must(c.api.Tracker().Update(nodeResource, n, ""))
}

func (c *cluster) makeNotReady(name string) {
	c.editNode(name, func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse })
}

func (c *cluster) deleteNode(name string) { c.must(c.api.Tracker().Delete(nodeResource, "", name)) }

func (c *cluster) hasAppPod(nodeName string) bool {
	_, err := c.api.Tracker().Get(podResource, "default", "app-"+nodeName)
	return err == nil
}

// protect gives a node's app pod a budget that allows no eviction.
func (c *cluster) protect(nodeName string) (lift func()) {
	c.add(&policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "app-" + nodeName},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"on": nodeName}},
		},
		Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1},
	})
	return func() { c.must(c.api.Tracker().Delete(budgetResource, "default", "app-"+nodeName)) }
}

// daemonPod returns a node-critical pod of a DaemonSet, and makes sure that the DaemonSet exists.
func (c *cluster) daemonPod(nodeName string, ready corev1.ConditionStatus) *corev1.Pod {
	_ = c.api.Tracker().Add(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "daemon"}})
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "daemon", Controller: new(true)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "kube-system", Name: "daemon-" + nodeName, OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec:   corev1.PodSpec{NodeName: nodeName, PriorityClassName: "system-node-critical"},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}},
	}
}

// wantUnmarked checks that no worker's Node is cordoned, labelled or annotated.
func (c *cluster) wantUnmarked() {
	c.Helper()
	for _, name := range c.workerNames() {
		if n := c.node(name); n != nil && (n.Spec.Unschedulable || len(n.Labels)+len(n.Annotations) > 0) {
			c.Errorf("%s is left with %v, %v and %+v", name, n.Labels, n.Annotations, n.Spec)
		}
	}
}
