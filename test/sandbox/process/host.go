// Package process boots the sandbox's instances without root, following docs/boot.md. A control-plane instance runs
// the real programs from the manifests that kubeadm renders. Every instance is a hollow node.
package process

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// Host is a cloud.Host.
type Host struct {
	// WrapBalancerDial, if set before Attach, wraps the connections from each external balancer to its backends.
	WrapBalancerDial func(Dial) Dial

	dir   string
	cloud *cloud.Cloud
	ctx   context.Context // ends at Close
	stop  context.CancelFunc
	work  sync.WaitGroup

	listeners map[netip.AddrPort]context.CancelFunc // used by Changed alone
	validated sync.Map                              // kubeadm configurations that kubeadm has accepted

	mu           sync.Mutex
	machines     map[uint64]*machine     // the running ones, by instance id
	etcdClusters map[uint64]*etcdCluster // by the id of each disk that holds a copy
	bootDisk     map[uint64]*bootDisk    // by boot disk id
	restoreState map[uint64]restoreState // by etcd disk id
}

// New returns a host that keeps its files in dir.
func New(dir string) *Host {
	ctx, stop := context.WithCancel(context.Background())
	return &Host{
		dir: dir, ctx: ctx, stop: stop,
		listeners: map[netip.AddrPort]context.CancelFunc{},
		machines:  map[uint64]*machine{}, etcdClusters: map[uint64]*etcdCluster{}, bootDisk: map[uint64]*bootDisk{},
		restoreState: map[uint64]restoreState{},
	}
}

// Attach sets the cloud whose events the host will get.
func (h *Host) Attach(c *cloud.Cloud) { h.cloud = c }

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
	ctx, stop := context.WithCancel(h.ctx)
	m := &machine{
		Instance: instance, host: h, bootDisk: &bootDisk{}, stop: stop, done: make(chan struct{}),
		dir: filepath.Join(h.dir, fmt.Sprintf("%s-%d", instance.Name, instance.ID)),
	}
	h.mu.Lock()
	h.machines[instance.ID] = m
	for _, disk := range instance.Disks {
		if disk.Boot {
			m.bootDisk = cmp.Or(h.bootDisk[disk.ID], m.bootDisk)
			h.bootDisk[disk.ID] = m.bootDisk
		}
	}
	h.mu.Unlock()
	h.work.Go(func() {
		defer close(m.done)
		m.run(ctx)
	})
}

// Stop cuts an instance's power.
func (h *Host) Stop(instance cloud.Instance) {
	h.mu.Lock()
	m := h.machines[instance.ID]
	delete(h.machines, instance.ID)
	h.mu.Unlock()
	if m != nil {
		m.stop()
		<-m.done
		_ = os.RemoveAll(m.dir) // what is left goes with the sandbox's folder
	}
}

// DeleteDisk forgets what a disk held. etcd's data goes with its last copy.
func (h *Host) DeleteDisk(id uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.bootDisk, id)
	delete(h.restoreState, id)
	gone := h.etcdClusters[id]
	delete(h.etcdClusters, id)
	for _, s := range h.etcdClusters {
		if s == gone {
			return
		}
	}
	if gone != nil {
		_ = os.RemoveAll(gone.dir)
	}
}
