package process

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/ccm"
	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
	"github.com/slipway-dev/slipway/test/sandbox/internal/hollow"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const (
	apiPort      = 6443
	startTimeout = 5 * time.Minute
)

// replica is a control-plane machine. Each runs its own API server. One of them at a time, the leader, also runs the
// cluster's only etcd, controller manager and scheduler.
type replica struct {
	*machine
	disk  uint64
	tools tools.Set
	site  *loopback.Site
	pods  map[string]*staticPod
	node  hollow.Node
	admin rest.Config

	snapshotting sync.Mutex
}

func (m *machine) bootControlPlane(ctx context.Context) (err error) {
	err = m.need("ETCD_CA_CERT", "FRONT_PROXY_CA_CERT", "ETCD_DISK", "ETCD_PEERS", "ENCRYPTION_KEY_SECRET")
	if err != nil {
		return err
	}
	disk := slices.IndexFunc(m.Disks, func(d cloud.Disk) bool { return d.DeviceName == m.env["ETCD_DISK"] && !d.Boot })
	if disk < 0 {
		return fmt.Errorf("ETCD_DISK: no data disk has the device name %q", m.env["ETCD_DISK"])
	}
	if self := m.Name + "=" + m.InternalIP.String(); !slices.Contains(strings.Fields(m.env["ETCD_PEERS"]), self) {
		return fmt.Errorf("ETCD_PEERS lacks this machine, %s", self)
	}
	r := &replica{machine: m, disk: m.Disks[disk].ID, pods: map[string]*staticPod{}}
	if r.tools, err = tools.Lookup(m.env["KUBERNETES_VERSION"]); err != nil {
		return err
	}
	if r.site, err = loopback.NewSite(m.dir); err != nil {
		return err
	}
	defer r.site.Close()
	if err := r.configure(ctx); err != nil {
		return err
	}
	ctx, stopKMS := context.WithCancel(ctx)
	defer stopKMS()
	if err := r.startKMS(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { r.answerRequests(ctx); return nil })
	group.Go(func() error { r.answerHealthChecks(ctx); return nil })
	group.Go(func() error { return r.takeBackups(ctx) })
	group.Go(func() error { return r.runMember(ctx) })
	return group.Wait()
}

func (r *replica) configure(ctx context.Context) (err error) {
	if r.node, err = r.describeNode("InitConfiguration"); err != nil {
		return err
	}
	if err := r.writeFiles(ctx); err != nil {
		return err
	}
	if err := r.checkCertificates(); err != nil {
		return err
	}
	if err := r.render(ctx); err != nil {
		return err
	}
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		if r.pods[name], err = r.loadPod(name); err != nil {
			return err
		}
	}
	kubeconfig, err := r.loadKubeconfig(r.path("/etc/kubernetes/kubelet.conf"), func(file string) string {
		return r.path(strings.TrimPrefix(file, r.path("/")))
	})
	if err != nil {
		return fmt.Errorf("kubelet.conf: %w", err)
	}
	kubelet, err := clientcmd.NewDefaultClientConfig(*kubeconfig, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("kubelet.conf: %w", err)
	}
	if r.node.Client, err = connect(*kubelet); err != nil {
		return err
	}
	ca, err := certs.LoadCA(r.path(pki+"ca.crt"), r.path(pki+"ca.key"))
	if err != nil {
		return err
	}
	admin := ca.Issue("slipway-sandbox", "system:masters")
	r.admin = rest.Config{
		Host: fmt.Sprintf("https://%s:%d", r.site.Address, apiPort),
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: "127.0.0.1", CAFile: r.path(pki + "ca.crt"), CertData: admin.Cert, KeyData: admin.Key,
		},
	}
	return nil
}

// serve runs the replica's programs until one fails, or etcd loses its majority.
func (r *replica) serve(ctx context.Context, s *etcdCluster) error {
	// etcd's certificate names 127.0.0.1 and no private address.
	toEtcd, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r.report("starting")
	r.api.Store(&r.site.Address)
	defer r.api.Store(nil)
	ready := make(chan struct{})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { loopback.Forward(ctx, toEtcd, s.dial); return nil })
	group.Go(func() error { return r.watchMajority(ctx, s) })
	group.Go(func() error { return r.lead(ctx, s, ready) })
	apiServer := r.pods["kube-apiserver"].command(map[string]string{
		"bind-address": r.site.Address, "etcd-servers": "https://" + toEtcd.Addr().String(),
	}, r.site.EgressFlag)
	group.Go(func() error { return keepRunning(ctx, apiServer) })
	group.Go(func() error {
		if err := r.awaitAPIServer(ctx); err != nil {
			return fmt.Errorf("the API server is not ready: %w: %s", err, apiServer.LikelyError())
		}
		close(ready)
		if err := program.Retry(ctx, grantTimeout, func() error { return r.register(ctx) }); err != nil {
			return fmt.Errorf("registering the node: %w", err)
		}
		r.report("ready")
		r.node.Run(ctx)
		return nil
	})
	group.Go(func() error {
		admin, err := connect(r.admin)
		if err != nil {
			return err
		}
		return hollow.ServeLogs(ctx, r.site.Kubelets(), admin)
	})
	return group.Wait()
}

func (r *replica) awaitAPIServer(ctx context.Context) error {
	client, err := rest.HTTPClientFor(quietConfig(r.admin))
	if err != nil {
		return err
	}
	return program.Retry(ctx, startTimeout, func() error { return loopback.Get(ctx, client, r.admin.Host+"/readyz") })
}

func (r *replica) register(ctx context.Context) error {
	if err := r.node.Register(ctx); err != nil {
		return err
	}
	admin, err := connect(r.admin)
	if err != nil {
		return err
	}
	// A kubelet may not give itself a role.
	patch := []byte(`{"metadata":{"labels":{"node-role.kubernetes.io/control-plane":"",
		"node.kubernetes.io/exclude-from-external-load-balancers":""}}}`)
	_, err = admin.CoreV1().Nodes().Patch(ctx, r.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// lead waits until no other replica runs the shared programs, and then runs them from this one's manifests.
func (r *replica) lead(ctx context.Context, s *etcdCluster, ready <-chan struct{}) error {
	select {
	case s.lead <- struct{}{}:
		defer func() { <-s.lead }()
	case <-ctx.Done():
		return nil
	}
	clients, peers := r.site.Address+":2379", "https://"+r.site.Address+":2380"
	s.address.Store(&clients)
	defer s.address.Store(nil)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return keepRunning(ctx, r.pods["etcd"].command(map[string]string{
			"data-dir": s.dir, "name": r.Name, "initial-cluster": r.Name + "=" + peers, "initial-cluster-state": "new",
			"listen-client-urls": "https://" + clients, "advertise-client-urls": "https://" + clients,
			"listen-peer-urls": peers, "initial-advertise-peer-urls": peers,
			"listen-metrics-urls": "http://" + r.site.Address + ":2381",
			"unsafe-no-fsync":     "true", "heartbeat-interval": "20", "election-timeout": "200",
		}))
	})
	select {
	case <-ready:
	case <-ctx.Done():
		return group.Wait()
	}
	quick := map[string]string{
		"leader-elect": "false", "secure-port": "0", "kube-api-qps": "500", "kube-api-burst": "1000",
	}
	group.Go(func() error { return keepRunning(ctx, r.pods["kube-scheduler"].command(quick)) })
	group.Go(func() error {
		return keepRunning(ctx,
			r.pods["kube-controller-manager"].command(quick, "--flex-volume-plugin-dir="+r.path("/flex")))
	})
	group.Go(func() error { return ccm.Run(ctx, r.host.cloud, quietConfig(r.admin), r.writeSerial) })
	return group.Wait()
}

// keepRunning starts a program again as a kubelet would, but gives up on one that crashes twice within a minute.
func keepRunning(ctx context.Context, command program.Command) error {
	for crashed := (time.Time{}); ; crashed = time.Now() {
		err := command.Run(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if time.Since(crashed) < time.Minute {
			if err == nil {
				err = errors.New(command.Path + " ends at once")
			}
			return err
		}
	}
}

// check asks this replica's own API server whether it is ready.
func (r *replica) check() error {
	if r.api.Load() == nil {
		return errors.New("its boot is not done")
	}
	client, err := rest.HTTPClientFor(quietConfig(r.admin))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return loopback.Get(ctx, client, r.admin.Host+"/readyz")
}
