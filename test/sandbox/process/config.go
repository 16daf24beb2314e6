package process

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/test/sandbox/internal/ccm"
	"github.com/slipway-dev/slipway/test/sandbox/internal/hollow"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const patches = "/etc/kubernetes/patches"

var documentSeparator = regexp.MustCompile(`(?m)^---\s*$`)

// decode finds the YAML document of a kind, and reads it into target.
func decode[T any](text, kind string, target *T) error {
	for _, document := range documentSeparator.Split(text, -1) {
		var head struct{ Kind string }
		if err := yaml.Unmarshal([]byte(document), &head); err != nil {
			return err
		}
		if head.Kind == kind {
			return yaml.Unmarshal([]byte(document), target)
		}
	}
	return fmt.Errorf("it holds no %s", kind)
}

// describeNode returns the Node that the machine's InitConfiguration or JoinConfiguration asks for, still without a
// client.
func (m *machine) describeNode(kind string) (hollow.Node, error) {
	var kubeadm struct {
		Patches          struct{ Directory string }
		NodeRegistration struct {
			Name             string
			Taints           []corev1.Taint
			KubeletExtraArgs []struct{ Name, Value string }
		}
	}
	if err := decode(m.Metadata["kubeadm-config"], kind, &kubeadm); err != nil {
		return hollow.Node{}, fmt.Errorf("kubeadm-config: %w", err)
	}
	if path.Clean(kubeadm.Patches.Directory) != patches {
		return hollow.Node{}, fmt.Errorf(
			"kubeadm-config: patches.directory of the %s must be %s, where the startup script writes", kind, patches)
	}
	if err := os.MkdirAll(m.path(patches), 0o700); err != nil {
		return hollow.Node{}, err
	}
	var kubelet struct {
		MaxPods            int64
		RegisterWithTaints []corev1.Taint
	}
	if err := decode(m.Metadata["kubelet-config"], "KubeletConfiguration", &kubelet); err != nil {
		return hollow.Node{}, fmt.Errorf("kubelet-config: %w", err)
	}
	if kubelet.MaxPods < 0 {
		return hollow.Node{}, errors.New("kubelet-config: maxPods is negative")
	}
	registration := kubeadm.NodeRegistration
	if registration.Name != "" && registration.Name != m.Name {
		return hollow.Node{}, fmt.Errorf("kubeadm-config: the node is named %s, but Google needs it to be %s",
			registration.Name, m.Name)
	}
	node := hollow.Node{
		Name: m.Name, Address: m.InternalIP.String(), Version: m.env["KUBERNETES_VERSION"], BootID: rand.Text(),
		MaxPods: kubelet.MaxPods, Labels: map[string]string{},
	}
	taints := registration.Taints
	if len(taints) == 0 {
		taints = kubelet.RegisterWithTaints
	}
	for _, arg := range registration.KubeletExtraArgs {
		items := strings.FieldsFunc(arg.Value, func(r rune) bool { return r == ',' })
		switch arg.Name {
		case "node-labels":
			for _, label := range items {
				key, value, _ := strings.Cut(label, "=")
				node.Labels[key] = value
			}
		case "register-with-taints":
			taints = nil
			for _, taint := range items {
				taint, effect, _ := strings.Cut(taint, ":")
				key, value, _ := strings.Cut(taint, "=")
				taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
			}
		}
	}
	node.Spec.Taints = append(taints,
		corev1.Taint{Key: ccm.UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	return node, nil
}

// kubeadm runs the real program. Its log is named after the job.
func (m *machine) kubeadm(ctx context.Context, set tools.Set, job string, env []string, args ...string) error {
	return program.Command{
		Path: set.Path("kubeadm"), Args: args, Env: env, Log: filepath.Join(m.dir, "kubeadm-"+job+".log"),
	}.Run(ctx)
}

// quietConfig returns a copy of config that is not throttled, uses no proxy, and prints nothing.
func quietConfig(config rest.Config) *rest.Config {
	config.QPS, config.Proxy, config.WarningHandler = -1, loopback.NoProxy, rest.NoWarnings{}
	return &config
}

func connect(config rest.Config) (kubernetes.Interface, error) {
	return kubernetes.NewForConfig(quietConfig(config))
}
