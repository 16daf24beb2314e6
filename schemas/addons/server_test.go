package addons_test

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clients "k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/providers/kubernetes"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/state"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

const system = "kube-system"

// server is a real API server, and one node on which every addon's pods belong.
type server struct {
	*clients.Clientset
	providers map[string]schemas.Provider
}

func startServer(t *testing.T) server {
	config, err := clientcmd.BuildConfigFromFlags("", sandboxtest.APIServer(t, sandboxtest.WithNode))
	must(t, err)
	config.QPS = -1
	s := server{Clientset: clients.NewForConfigOrDie(config), providers: map[string]schemas.Provider{
		kinds.Kubernetes: kubernetes.New(kubernetes.Options{
			Owner:   schemas.Owner{Cluster: "demo", UID: "1"},
			Connect: func(context.Context) (*rest.Config, error) { return config, nil },
		}),
	}}
	_, err = s.CoreV1().Nodes().Patch(t.Context(), "node-1", types.MergePatchType, []byte(`{"metadata": {"labels": {
		"node-role.kubernetes.io/control-plane": "", "cloud.google.com/gke-accelerator": "t4",
		"cloud.google.com/metadata-proxy-ready": "true"
	}}}`), metav1.PatchOptions{})
	must(t, err)
	return s
}

// session plans and applies objects, with a state of its own.
type session struct {
	server
	t     *testing.T
	store *state.Store
}

func (s server) session(t *testing.T) session {
	store, err := state.Folder(t.TempDir()).Open(t.Context(), "test")
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return session{s, t, store}
}

func (s session) plan(objects built) *planner.Plan {
	s.t.Helper()
	objects = slices.Clone(objects)
	for i := range objects {
		objects[i].Within = schemas.Address{} // there are no machines
	}
	maker, err := cluster.New(&schemas.Desired{Resources: objects}, s.store.Snapshot().Records, nil, cluster.Options{})
	must(s.t, err)
	plan, err := maker.Plan(apply.Observe(s.t.Context(), kinds.Lookup, s.providers, maker.Queries()))
	must(s.t, err)
	must(s.t, plan.Refusal())
	return plan
}

// converge applies, which validates strictly, and then wants an empty plan.
func (s session) converge(objects built) {
	s.t.Helper()
	_, err := apply.Run(s.t.Context(), s.plan(objects), apply.Options{
		Providers: s.providers, Store: s.store, Parallelism: apply.DefaultParallelism, Stop: s.t.Context(),
		Observe: func(event apply.Event) {
			if event.Phase == apply.Warned && !strings.Contains(event.Text, "aggregated API is not available") {
				s.t.Errorf("the server warns: %s", event.Text)
			}
		},
	})
	must(s.t, err)
	for _, change := range s.plan(objects).Changes {
		if change.Action != schemas.NoOp {
			s.t.Errorf("the next plan would %s %s", change.Action, change.Address)
		}
	}
}

// unawaited removes the objects' timeouts, so that apply does not wait for pods. Another case checks that they run.
func (b built) unawaited() built {
	out := slices.Clone(b)
	for i := range out {
		out[i].Attrs = maps.Clone(out[i].Attrs)
		delete(out[i].Attrs, "timeout")
	}
	return out
}

// remove takes everything out of the spec, and asks the server for each object that was there.
func (s session) remove() {
	s.t.Helper()
	var queries []schemas.Query
	for _, record := range s.store.Snapshot().Records {
		queries = append(queries, schemas.Query{Attrs: record.Attrs})
	}
	s.converge(nil)
	for i, seen := range s.providers[kinds.Kubernetes].Observe(s.t.Context(), queries) {
		if seen.Exists || seen.Err != nil {
			s.t.Errorf("%v is left: %v", queries[i].Attrs, seen.Err)
		}
	}
}

// everything returns a spec with every addon but one of the two DNS servers.
func everything(t *testing.T, without string) string {
	text := proxied + pool(1, 3, "")
	for _, d := range addons.All() {
		settings := ""
		if d.Release != nil {
			settings, _ = serveCalico(t, calicoText)
		}
		if d.Name != without {
			text += addon(d.Name, settings)
		}
	}
	return text
}

func TestOnARealServer(t *testing.T) {
	s := startServer(t)
	usual, legacy := build(t, everything(t, "kube_dns")), build(t, everything(t, "coredns"))

	t.Run("each addon converges alone, has its rights and is removed whole", func(t *testing.T) {
		for _, d := range addons.All() {
			t.Run(d.Name, func(t *testing.T) {
				objects := usual.objects(d.Name)
				if d.Name == "kube_dns" {
					objects = legacy.objects(d.Name)
				}
				if len(objects) == 0 {
					t.Fatal("it has no objects")
				}
				if name := unfilled.FindString(objects.show(t, "")); name != "" {
					t.Errorf("%s is not filled in", name)
				}
				one := s.session(t)
				one.converge(objects.unawaited())
				s.checkRights(t, d.Name)
				one.remove()
			})
		}
	})

	t.Run("all run together, and one DNS server takes over from the other", func(t *testing.T) {
		all := s.session(t)
		all.converge(usual.objects())
		s.checkPods(t)
		all.converge(legacy.objects())
		s.checkPods(t)
		all.remove()
	})

	t.Run("overrides converge, and ensure_exists leaves edits alone", func(t *testing.T) {
		dashboard := func(mode string) built {
			text := addon("dashboard", `mode = "`+mode+`"; tolerations = ["a=b:NoSchedule"]; version = "0.46.0"; `+
				block(`container "headlamp"`, `limits = { cpu = 0.5, memory = "1024Mi" }`)+
				block("patch", `target = "Service"; content = { metadata = { labels = { team = "ours" } } }`))
			return build(t, text).objects("dashboard").unawaited()
		}
		services, one := s.CoreV1().Services(system), s.session(t)
		team := func(want string, objects built) {
			t.Helper()
			one.converge(objects)
			service, err := services.Get(t.Context(), "headlamp", metav1.GetOptions{})
			if must(t, err); service.Labels["team"] != want {
				t.Errorf("the label is %q, want %q", service.Labels["team"], want)
			}
		}
		edit := func() {
			_, err := services.Patch(t.Context(), "headlamp", types.MergePatchType,
				[]byte(`{"metadata": {"labels": {"team": "theirs"}}}`), metav1.PatchOptions{})
			must(t, err)
		}
		team("ours", dashboard("ensure_exists"))
		edit()
		team("theirs", dashboard("ensure_exists"))
		must(t, services.Delete(t.Context(), "headlamp", metav1.DeleteOptions{}))
		team("ours", dashboard("ensure_exists"))
		edit()
		team("theirs", dashboard("ensure_exists"))
		team("ours", dashboard("reconcile"))
		one.remove()
	})
}

// unfilled matches a ${name} that was not filled in. Names in capitals are for the addon's own program to expand.
var unfilled = regexp.MustCompile(`\$\{[^}]*[a-z][^}]*\}`)

// podLevels are the strictest levels of Pod Security that admit each workload. All are in kube-system, which is exempt.
var podLevels = map[string]string{
	"coredns": "restricted", "dns-autoscaler": "restricted", "headlamp": "restricted", "metrics-server": "restricted",
	"kube-dns": "baseline",
}

// checkPods checks the workloads against Pod Security, and that no two use the same host port.
func (s server) checkPods(t *testing.T) {
	t.Helper()
	ctx := t.Context()
	pods := map[string]corev1.PodSpec{}
	deployments, err := s.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	must(t, err)
	for _, d := range deployments.Items {
		if pods[d.Name] = d.Spec.Template.Spec; d.Namespace != system || d.Status.ReadyReplicas == 0 {
			t.Errorf("%s/%s has %+v", d.Namespace, d.Name, d.Status)
		}
	}
	sets, err := s.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	must(t, err)
	for _, d := range sets.Items {
		pods[d.Name] = d.Spec.Template.Spec
		if d.Namespace != system || d.Status.NumberReady != 1 ||
			!slices.Contains(pods[d.Name].Tolerations, corev1.Toleration{Operator: "Exists"}) {
			t.Errorf("%s/%s does not run on every node: %+v", d.Namespace, d.Name, d.Status)
		}
	}
	ports := map[int]string{
		2379: "etcd", 2380: "etcd", 2381: "etcd", 6443: "the API", 10248: "the kubelet", 10250: "the kubelet",
		10249: "kube-proxy", 10256: "kube-proxy", 10257: "the controller manager", 10259: "the scheduler",
	}
	for name, pod := range pods {
		for _, container := range pod.Containers {
			probe := container.LivenessProbe
			if probe == nil {
				probe = container.ReadinessProbe
			}
			if !pod.HostNetwork || probe == nil {
				continue
			}
			port := probe.HTTPGet.Port.IntValue()
			if port == 0 {
				port = int(container.Ports[0].ContainerPort)
			}
			if other, taken := ports[port]; taken {
				t.Errorf("%s and %s both listen on %d", name, other, port)
			}
			ports[port] = name
		}
		if level, ok := podLevels[name]; ok {
			must(t, s.admit(t, level, pod))
		}
	}
	if err := s.admit(t, "baseline", pods["kube-proxy"]); err == nil ||
		!strings.Contains(err.Error(), "violates PodSecurity") {
		t.Errorf("Pod Security is not in force: %v", err)
	}
}

// admit tries a pod in a namespace that enforces a level.
func (s server) admit(t *testing.T, level string, pod corev1.PodSpec) error {
	ctx := t.Context()
	namespace, err := s.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "level-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": level},
		},
	}, metav1.CreateOptions{})
	must(t, err)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: pod.ServiceAccountName}}
	_, err = s.CoreV1().ServiceAccounts(namespace.Name).Create(ctx, account, metav1.CreateOptions{})
	must(t, err)
	_, err = s.CoreV1().Pods(namespace.Name).Create(ctx,
		&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: pod},
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}
