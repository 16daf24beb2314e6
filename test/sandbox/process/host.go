// Package process boots the sandbox's instances without root. Each runs the real agent, and the sandbox plays the
// operating system under it. The kubelet is hollow, but runs the control plane's static pods as processes.
package process

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/klog/v2"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/internal/metadata"
)

// Host is a cloud.Host.
type Host struct {
	// WrapBalancerDial, if set before Attach, wraps the connections from each external balancer to its backends.
	WrapBalancerDial func(Dial) Dial

	dir      string
	ca       *certs.Pair  // machines trust it
	google   net.Listener // *.googleapis.com
	cloud    *cloud.Cloud
	metadata *metadata.Server
	ctx      context.Context // ends at Close
	stop     context.CancelFunc
	work     sync.WaitGroup

	listeners map[netip.AddrPort]context.CancelFunc // used by Changed alone
	validated sync.Map                              // kubeadm configurations that kubeadm has accepted
	leases    sync.Map                              // by CLUSTER/PROGRAM, a mutex that its leader holds

	mu       sync.Mutex
	machines map[uint64]*machine // the running ones, by instance id
}

// New returns a host that keeps its files in dir.
func New(dir string) (h *Host, err error) {
	h = &Host{
		dir: dir, ca: certs.NewCA("Slipway sandbox"),
		listeners: map[netip.AddrPort]context.CancelFunc{}, machines: map[uint64]*machine{},
	}
	if err := os.WriteFile(h.caFile(), h.ca.Cert, 0o600); err != nil {
		return nil, err
	}
	pair := h.ca.Issue("Google APIs", "", "*.googleapis.com").TLS()
	if h.google, err = tls.Listen("tcp", "127.0.0.1:0",
		&tls.Config{Certificates: []tls.Certificate{pair}}); err != nil {
		return nil, err
	}
	// The machines' clients of Kubernetes log nothing to the user's terminal.
	h.ctx, h.stop = context.WithCancel(klog.NewContext(context.Background(), klog.Logger{}))
	return h, nil
}

func (h *Host) caFile() string { return filepath.Join(h.dir, "ca.crt") }

func (h *Host) diskPath(id uint64) string { return filepath.Join(h.dir, "disks", fmt.Sprint(id)) }

// Attach sets the cloud whose events the host will get.
func (h *Host) Attach(c *cloud.Cloud) {
	h.cloud, h.metadata = c, metadata.New(c)
	h.work.Go(func() { loopback.Serve(h.ctx, h.google, http.HandlerFunc(h.serveGoogle)) })
}

// serveGoogle insists on a token, since the cloud takes a caller without one for the project's owner.
func (h *Host) serveGoogle(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") == "" {
		r.Header.Set("Authorization", cloud.Anonymous)
	}
	h.cloud.ServeHTTP(w, r)
}

// Close ends every machine.
func (h *Host) Close() error {
	h.stop()
	h.work.Wait()
	return nil
}

// Start boots an instance, unless it has no kube-env and so is not part of a cluster.
func (h *Host) Start(instance cloud.Instance) {
	if _, ok := instance.Metadata["kube-env"]; !ok {
		return
	}
	m, err := h.powerOn(instance)
	if err != nil {
		h.cloud.AppendSerial(instance, failurePrefix+"the sandbox cannot start the machine: "+err.Error()+"\n")
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.machines[instance.ID] = m
	h.work.Go(m.run)
}

// Stop cuts an instance's power.
func (h *Host) Stop(instance cloud.Instance) {
	h.mu.Lock()
	m := h.machines[instance.ID]
	delete(h.machines, instance.ID)
	h.mu.Unlock()
	if m != nil {
		m.powerOff()
		<-m.off
		_ = os.RemoveAll(m.dir) // what is left goes with the sandbox's folder
	}
}

// DeleteDisk removes a disk's data.
func (h *Host) DeleteDisk(id uint64) { _ = os.RemoveAll(h.diskPath(id)) }

// Changed makes the metadata and the external balancers follow the cloud.
func (h *Host) Changed() {
	h.metadata.Changed()
	h.listenForBalancers()
}

// machine returns the instance with that id if it runs, or nil.
func (h *Host) machine(id uint64) *machine {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.machines[id]
}
