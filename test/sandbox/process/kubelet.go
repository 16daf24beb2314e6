package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/test/sandbox/internal/ccm"
	"github.com/slipway-dev/slipway/test/sandbox/internal/hollow"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const (
	kubeletKubeconfig = "/etc/kubernetes/kubelet.conf"
	kubeletConfigFile = "/var/lib/kubelet/config.yaml"
	kubeletFlagsFile  = "/var/lib/kubelet/kubeadm-flags.json"
	healthzPort       = 10248
)

// kubelet is the service, from a start to a stop.
type kubelet struct {
	*machine
	version string
	tools   tools.Set
	stop    context.CancelFunc
	done    chan struct{}
	crash   atomic.Pointer[error] // why it last exited, unless it has got going since

	config     kubeletConfig
	flags      map[string]string
	registered bool
}

// kubeletConfig is the part of a KubeletConfiguration that a hollow kubelet follows.
type kubeletConfig struct {
	MaxPods                        int64
	RegisterWithTaints             []corev1.Taint
	StaticPodPath                  string
	ServerTLSBootstrap             bool
	TLSCertFile, TLSPrivateKeyFile string
	Authentication                 struct{ X509 struct{ ClientCAFile string } }
}

// controlKubelet does what systemctl does. It needs m.calls.
func (m *machine) controlKubelet(action string) error {
	if action != "start" && action != "stop" && action != "restart" {
		return fmt.Errorf("the sandbox does not implement systemctl %s", action)
	}
	if action != "start" && m.kubelet != nil {
		m.kubelet.stop()
		<-m.kubelet.done
		m.kubelet = nil
	}
	if action == "stop" || m.kubelet != nil {
		return nil
	}
	ctx, stop := context.WithCancel(m.powered)
	k := &kubelet{machine: m, version: m.version, tools: m.tools, stop: stop, done: make(chan struct{})}
	m.kubelet = k
	m.work.Go(func() {
		defer close(k.done)
		for pause := time.Duration(0); program.Sleep(ctx, pause); pause = time.Second {
			err := k.runOnce(ctx)
			k.crash.Store(&err)
		}
	})
	return nil
}

// kubeletCrash needs m.calls.
func (m *machine) kubeletCrash() string {
	if m.kubelet != nil {
		if crash := m.kubelet.crash.Load(); crash != nil && *crash != nil {
			return m.ownPaths((*crash).Error())
		}
	}
	return ""
}

// runOnce returns when ctx ends, or with the reason why a kubelet would exit.
func (k *kubelet) runOnce(ctx context.Context) error {
	if err := k.loadConfig(); err != nil {
		return err
	}
	credential, err := k.loadCredential(kubeletKubeconfig)
	if err != nil {
		return fmt.Errorf("%s: %w", kubeletKubeconfig, err)
	}
	healthz, err := k.site.Listen(ctx, healthzPort)
	if err != nil {
		return err
	}
	var work sync.WaitGroup
	defer work.Wait()
	ctx, exit := context.WithCancel(ctx)
	defer exit()
	work.Go(func() {
		loopback.Serve(ctx, healthz, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if k.crash.Load() != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = io.WriteString(w, "ok")
		}))
	})
	work.Go(func() { k.runStaticPods(ctx) })
	for k.registered = false; err == nil && ctx.Err() == nil; {
		credential, err = k.useCredential(ctx, credential)
	}
	return err
}

func (k *kubelet) loadConfig() error {
	config, err := k.read(kubeletConfigFile)
	if err != nil {
		return err
	}
	flags, err := k.read(kubeletFlagsFile)
	if err != nil {
		return err
	}
	k.config, k.flags = kubeletConfig{}, nil
	if err := errors.Join(yaml.Unmarshal(config, &k.config), yaml.Unmarshal(flags, &k.flags)); err != nil {
		return fmt.Errorf("%s: %w", kubeletConfigFile, err)
	}
	if k.config.MaxPods < 0 {
		return fmt.Errorf("%s: maxPods is negative", kubeletConfigFile)
	}
	return nil
}

// useCredential keeps the Node until ctx ends or the credential on the disk changes, and returns the new one.
func (k *kubelet) useCredential(ctx context.Context, credential rest.Config) (_ rest.Config, err error) {
	var work sync.WaitGroup
	defer work.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	node := k.describeNode()
	if node.Client, err = k.connect(ctx, credential); err != nil {
		return credential, err
	}
	logs, err := k.listen(ctx, node.Client)
	if err != nil {
		return credential, err
	}
	k.crash.Store(nil)
	work.Go(func() { loopback.Serve(ctx, logs, hollow.Logs(node.Client)) })
	work.Go(func() {
		k.register(ctx, node)
		node.Run(ctx)
	})
	for program.Sleep(ctx, time.Second) {
		now, err := k.loadCredential(kubeletKubeconfig)
		if err == nil && !reflect.DeepEqual(now.TLSClientConfig, credential.TLSClientConfig) {
			return now, nil
		}
	}
	return credential, nil
}

// register tries until it works, but only once for each start.
func (k *kubelet) register(ctx context.Context, node hollow.Node) {
	said := ""
	for pause := time.Duration(0); !k.registered && program.Sleep(ctx, pause); pause = 3 * program.Poll {
		err := node.Register(ctx)
		k.registered = err == nil
		if _, unreachable := errors.AsType[net.Error](err); err != nil && !unreachable && err.Error() != said {
			said = err.Error()
			k.writeSerial("kubelet: registering the Node: " + said)
		}
	}
}

func (k *kubelet) describeNode() hollow.Node {
	node := hollow.Node{
		Name: k.Name, Address: k.InternalIP.String(), Version: k.version, BootID: k.bootID,
		MaxPods: k.config.MaxPods, Labels: map[string]string{},
	}
	items := func(flag string) []string {
		return strings.FieldsFunc(k.flags[flag], func(r rune) bool { return r == ',' })
	}
	for _, label := range items("node-labels") {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	for _, taint := range items("register-with-taints") {
		taint, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(taint, "=")
		node.Spec.Taints = append(node.Spec.Taints,
			corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	if node.Spec.Taints == nil {
		node.Spec.Taints = k.config.RegisterWithTaints
	}
	if k.flags["cloud-provider"] == "external" {
		node.Spec.Taints = append(node.Spec.Taints,
			corev1.Taint{Key: ccm.UninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	}
	return node
}
