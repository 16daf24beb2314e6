package process

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

var (
	errNoMajority = errors.New("etcd has no majority")
	errRemoved    = errors.New("the etcd member on this disk was removed from its cluster")
)

// etcdCluster is one folder of data, served by one real etcd, with the membership that a real cluster would have.
type etcdCluster struct {
	dir     string
	lead    chan struct{}          // full while a replica runs etcd
	address atomic.Pointer[string] // where that etcd listens

	// Guarded by Host.mu, and keyed by disk id.
	members map[uint64]string
	running map[uint64]*replica
}

// newEtcdCluster returns a cluster of this member alone.
func (r *replica) newEtcdCluster(dir string) *etcdCluster {
	return &etcdCluster{
		dir: dir, lead: make(chan struct{}, 1), members: map[uint64]string{r.disk: r.Name},
		running: map[uint64]*replica{},
	}
}

func (s *etcdCluster) hasMajority(members map[uint64]string) bool {
	up := 0
	for disk := range members {
		if s.running[disk] != nil {
			up++
		}
	}
	return 2*up > len(members)
}

// dial waits out a change of leader, so that an API server need not back off.
func (s *etcdCluster) dial(ctx context.Context) (conn net.Conn, err error) {
	err = program.Retry(ctx, grantTimeout, func() (err error) {
		address := s.address.Load()
		if address == nil {
			return errNoMajority
		}
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", *address)
		return err
	})
	return conn, err
}

// runMember serves whenever the disk belongs to an etcd cluster that has a majority.
func (r *replica) runMember(ctx context.Context) error {
	if r.resumeRestore(ctx); ctx.Err() != nil {
		return nil
	}
	s := r.findOrJoinCluster()
	for ; s == nil; s = r.findOrJoinCluster() {
		r.report("waiting-for-etcd")
		if !program.Sleep(ctx, program.Poll) {
			return nil
		}
	}
	defer func() {
		r.host.mu.Lock()
		defer r.host.mu.Unlock()
		delete(s.running, r.disk)
	}()
	for {
		err := r.checkMembership(s)
		if err == nil {
			err = r.serve(ctx, s)
		}
		if !errors.Is(err, errNoMajority) {
			return err
		}
		r.report("starting " + err.Error())
		if !program.Sleep(ctx, program.Poll) {
			return nil
		}
	}
}

// findOrJoinCluster returns the etcd cluster whose data the disk holds, or else joins a peer's, or else returns nil.
func (r *replica) findOrJoinCluster() *etcdCluster {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	s := r.host.etcdClusters[r.disk]
	if s == nil {
		if s = r.findPeer(); s == nil {
			return nil
		}
		// Remove a member of the same name, whose disk was lost.
		maps.DeleteFunc(s.members, func(_ uint64, name string) bool { return name == r.Name })
		s.members[r.disk], r.host.etcdClusters[r.disk] = r.Name, s
	}
	s.running[r.disk] = r
	return s
}

func (r *replica) findPeer() *etcdCluster {
	peers := strings.Fields(r.env["ETCD_PEERS"])
	reaches := func(from, to *replica, port int) bool {
		return r.host.cloud.Allows(cloud.Source{Instance: &from.Instance}, to.Instance, "tcp", port)
	}
	for _, s := range r.host.etcdClusters {
		for _, peer := range s.running {
			if slices.Contains(peers, peer.Name+"="+peer.InternalIP.String()) && peer.Network == r.Network &&
				peer.env["ETCD_CA_CERT"] == r.env["ETCD_CA_CERT"] && s.hasMajority(s.members) &&
				reaches(r, peer, 2379) && reaches(r, peer, 2380) && reaches(peer, r, 2380) {
				return s
			}
		}
	}
	return nil
}

// checkMembership returns why the replica cannot serve, if it cannot, and publishes the members.
func (r *replica) checkMembership(s *etcdCluster) (err error) {
	r.host.mu.Lock()
	names := slices.Sorted(maps.Values(s.members))
	if s.members[r.disk] == "" {
		err = errRemoved
	} else if !s.hasMajority(s.members) {
		err = errNoMajority
	}
	r.host.mu.Unlock()
	if err != nil {
		r.publish("etcd", "") // only a majority can list the members
	} else {
		r.publish("etcd", strings.Join(names, "=voter ")+"=voter")
	}
	return err
}

func (r *replica) watchMajority(ctx context.Context, s *etcdCluster) error {
	for program.Sleep(ctx, program.Poll) {
		if err := r.checkMembership(s); err != nil {
			return err
		}
	}
	return nil
}

// answerRequests imitates the agent of a control-plane machine.
func (r *replica) answerRequests(ctx context.Context) {
	for program.Sleep(ctx, program.Poll) {
		now, _ := r.host.cloud.Instance(r.ID)
		request := strings.Fields(now.Metadata["slipway-request"])
		if len(request) == 0 || request[0] == r.bootDisk.answered {
			continue
		}
		r.bootDisk.answered = request[0]
		if r.answerBackupRequest(ctx, request[0], request[1:]) {
			continue
		}
		s, err := r.perform(request[1:])
		if err == nil && request[1] == "quorum" {
			err = r.reachEtcd(ctx, s)
		}
		if err != nil {
			r.publish("answer", request[0]+" error "+err.Error())
			continue
		}
		_ = r.checkMembership(s) // so that the members are published before the answer is
		r.publish("answer", request[0]+" ok")
	}
}

// reachEtcd calls etcd with this member's certificate, which may have expired.
func (r *replica) reachEtcd(ctx context.Context, s *etcdCluster) error {
	client, err := rest.HTTPClientFor(quietConfig(rest.Config{
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return s.dial(ctx) },
		TLSClientConfig: rest.TLSClientConfig{
			CAFile: r.path(pki + "etcd/ca.crt"), CertFile: r.path(pki + "apiserver-etcd-client.crt"),
			KeyFile: r.path(pki + "apiserver-etcd-client.key"),
		},
	}))
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(client.Transport)
	return loopback.Get(ctx, client, "https://127.0.0.1:2379/health")
}

func (r *replica) perform(words []string) (*etcdCluster, error) {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	s := r.host.etcdClusters[r.disk]
	switch {
	case slices.Equal(words, []string{"check"}), slices.Equal(words, []string{"quorum"}):
		if s == nil || s.running[r.disk] != r || !s.hasMajority(s.members) {
			return nil, errNoMajority
		}
		if words[0] == "quorum" {
			return s, nil
		}
		return s, r.check()
	case slices.Equal(words, []string{"found"}):
		if s != nil {
			return nil, errors.New("the etcd disk is not blank")
		}
		if r.findPeer() != nil {
			return nil, errors.New("another member runs etcd")
		}
		s = r.newEtcdCluster(filepath.Join(r.host.dir, "etcd-"+rand.Text()))
		r.host.etcdClusters[r.disk] = s
		return s, nil
	case len(words) > 1 && words[0] == "keep-members":
		if s == nil || !s.hasMajority(s.members) {
			return nil, errNoMajority
		}
		kept := maps.Clone(s.members)
		maps.DeleteFunc(kept, func(_ uint64, name string) bool { return !slices.Contains(words[1:], name) })
		if kept[r.disk] == "" {
			return nil, fmt.Errorf("%s cannot remove itself: ask a member that stays", r.Name)
		}
		for _, name := range words[1:] {
			if len(kept) < len(s.members) && !slices.Contains(slices.Collect(maps.Values(kept)), name) {
				return nil, fmt.Errorf("%s is not a voting member", name)
			}
		}
		if !s.hasMajority(kept) {
			return nil, errors.New("the members to keep would have no majority")
		}
		s.members = kept
		return s, nil
	}
	return nil, fmt.Errorf("unknown request %q", strings.Join(words, " "))
}
