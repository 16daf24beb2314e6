// Package etcd looks after the etcd member of a control-plane machine: its data, its place in the cluster, its
// snapshots and its restores. It never deletes data, and never starts a new cluster unless it is asked to.
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/files"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/google"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/host"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	self        = "127.0.0.1"
	clientPort  = "2379"
	peerPort    = "2380"
	dialTimeout = 2 * time.Second
	callTimeout = 10 * time.Second
)

// Local is this machine's member.
type Local struct {
	Host   host.Host
	Google *google.Client
	Root   files.Root
	Config node.Config
	Name   string
}

func peerURL(address string) string { return "https://" + net.JoinHostPort(address, peerPort) }

func (l Local) peerURL() string { return peerURL(l.Config.EtcdPeers[l.Name]) }

// alone is the --initial-cluster of a cluster that has only this member.
func (l Local) alone() string { return l.Name + "=" + l.peerURL() }

// otherAddresses returns those of the other control-plane machines.
func (l Local) otherAddresses() (addresses []string) {
	for name, address := range l.Config.EtcdPeers {
		if name != l.Name {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (l Local) dial(ctx context.Context, address, port string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return l.Host.Dial(ctx, net.JoinHostPort(address, port))
}

func (l Local) listens(ctx context.Context, address, port string) bool {
	conn, err := l.dial(ctx, address, port)
	if err == nil {
		_ = conn.Close() // nothing was sent
	}
	return err == nil
}

func (l Local) peerListens(ctx context.Context) bool {
	return slices.ContainsFunc(l.otherAddresses(),
		func(address string) bool { return l.listens(ctx, address, clientPort) })
}

// call runs use with a client of the member at that address.
func (l Local) call(
	ctx context.Context, limit time.Duration, address string, use func(context.Context, *clientv3.Client) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	const pair = node.PKIDir + "/apiserver-etcd-client"
	certificate, err := tls.LoadX509KeyPair(l.Root.Path(pair+".crt"), l.Root.Path(pair+".key"))
	if err != nil {
		return err
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{certificate}, RootCAs: x509.NewCertPool(), ServerName: address,
	}
	config.RootCAs.AppendCertsFromPEM([]byte(l.Root.Text(node.PKIDir + "/etcd/ca.crt")))
	// etcd's client waits for a server that is down or untrusted, and then says only that time ran out. A handshake
	// first fails at once, and with the cause.
	conn, err := l.dial(ctx, address, clientPort)
	if err != nil {
		return err
	}
	probe := tls.Client(conn, config)
	err = probe.HandshakeContext(ctx)
	if _ = probe.Close(); err != nil {
		return err
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{"https://" + net.JoinHostPort(address, clientPort)}, TLS: config,
		Context: ctx, Logger: zap.NewNop(), MaxUnaryRetries: 1,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(l.Host.Dial)},
	})
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	return use(ctx, client)
}

// member is a member of the cluster.
type member struct {
	node.Member
	id      uint64
	peerURL string
}

// members returns the members as a quorum agrees, in order of name. A learner refuses to list them.
func (l Local) members(ctx context.Context, address string) (members []member, err error) {
	err = l.call(ctx, callTimeout, address, func(ctx context.Context, client *clientv3.Client) error {
		list, err := client.MemberList(clientv3.WithRequireLeader(ctx))
		if err != nil {
			return err
		}
		for _, m := range list.Members {
			name, url := m.Name, append(m.PeerURLs, "")[0]
			for peer, address := range l.Config.EtcdPeers {
				if name == "" && peerURL(address) == url { // a member that has never started has no name
					name = peer
				}
			}
			members = append(members, member{node.Member{Name: cmp.Or(name, url), Learner: m.IsLearner}, m.ID, url})
		}
		return nil
	})
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	return members, err
}

// Members returns the members, or an error unless this one votes and has a quorum.
func (l Local) Members(ctx context.Context) (names []node.Member, err error) {
	members, err := l.members(ctx, self)
	for _, m := range members {
		names = append(names, m.Member)
	}
	return names, err
}
