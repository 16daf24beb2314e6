package blueprint

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

const (
	leafValidity = 365 * 24 * time.Hour
	caValidity   = 10 * leafValidity
)

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:6] }

// account adds a service account. Its id may have only 30 characters.
func (b *builder) account(name string) ref {
	id := b.generated(name)
	if len(id) > 30 {
		tail := "-" + digest(b.Cluster.Name) + strings.TrimPrefix(id, b.Cluster.Name)
		id = id[:30-len(tail)] + tail
	}
	return b.add(b.ControlPlane.Block, name, "", kinds.ServiceAccount{
		AccountID: id, DisplayName: "Slipway " + b.Cluster.Name + " " + strings.ReplaceAll(name, "_", " "),
	})
}

func member(account ref) string { return "serviceAccount:" + account.attr("email") }

// key is one of the cluster's own keys, to be kept in a secret of its own.
type key struct {
	name, index string
	readers     []string
	holds       string
}

// store adds the key's secret, and then the key that config describes.
func store[T schemas.Config](b *builder, k key, config func(kinds.Stored) T) ref {
	block := b.ControlPlane.Block
	secret := b.add(block, own+k.name, k.index, kinds.Secret{
		Name: strings.TrimSuffix(b.generated(k.name+"_"+k.index), "-"), Readers: k.readers,
	})
	made := b.add(block, own+k.name, k.index, config(kinds.Stored{Secret: secret.id()}))
	secret.Holds, made.Holds = k.holds, k.holds
	return made
}

func (b *builder) certificate(k key, certificate kinds.Certificate) ref {
	return store(b, k, func(stored kinds.Stored) kinds.Certificate {
		certificate.Stored = stored
		return certificate
	})
}

func (b *builder) authority(name, commonName, holds string, readers ...string) ref {
	return b.certificate(key{name: name, readers: readers, holds: holds}, kinds.Certificate{
		CommonName: commonName, Validity: caValidity.String(),
	})
}

// leaf adds a certificate for control-plane machines, and returns its version.
func (b *builder) leaf(name, index string, issuer ref, certificate kinds.Certificate) string {
	certificate.Issuer, certificate.Validity = issuer.attr("version"), leafValidity.String()
	return b.certificate(key{name: name, index: index, readers: []string{member(b.memberAccount)}}, certificate).attr("version")
}

func client(commonName string, organizations ...string) kinds.Certificate {
	return kinds.Certificate{CommonName: commonName, Organizations: organizations, Usages: []string{"client"}}
}

// sharedKeys adds the authorities and what all members have alike. It returns that, and etcd's authority.
func (b *builder) sharedKeys() (boot.Member, ref) {
	members := []string{member(b.memberAccount)}
	// The controller manager signs kubelets' certificates. No machine needs the keys of the other two.
	b.ca = b.authority("ca", "kubernetes", "the cluster's CA", members...)
	etcd := b.authority("etcd_ca", "etcd-ca", "etcd's CA")
	proxy := b.authority("front_proxy_ca", "front-proxy-ca", "the front proxy's CA")
	signer := store(b, key{name: "service_account", readers: members, holds: "the key that signs service-account tokens"},
		func(stored kinds.Stored) kinds.KeyPair { return kinds.KeyPair{Stored: stored} })
	encryption := store(b, key{name: "encryption", readers: members, holds: "the key of the Secrets in etcd"},
		func(stored kinds.Stored) kinds.Token { return kinds.Token{Stored: stored} })
	return boot.Member{
		EtcdCACertPEM: etcd.attr("cert_pem"), FrontProxyCACertPEM: proxy.attr("cert_pem"), EncryptionKey: encryption.attr("version"),
		SnapshotKeys: b.snapshotKeys(),
		KeyPairs: map[string]string{
			"ca":                       b.ca.attr("version"),
			"sa":                       signer.attr("version"),
			"apiserver-kubelet-client": b.leaf("kubelet_client", "", b.ca, client(boot.KubeletClient)),
			"apiserver-etcd-client":    b.leaf("etcd_client", "", etcd, client("kube-apiserver-etcd-client")),
			"front-proxy-client":       b.leaf("front_proxy_client", "", proxy, client("front-proxy-client")),
			"controller-manager":       b.leaf("controller_manager", "", b.ca, client("system:kube-controller-manager")),
			"scheduler":                b.leaf("scheduler", "", b.ca, client("system:kube-scheduler")),
		},
	}, etcd
}

// memberKeys adds the certificates that name one machine.
func (b *builder) memberKeys(m boot.Member, index string, etcd ref, balancers []balancer) map[string]string {
	names, addresses := []string{m.Name, "localhost"}, []string{m.Address, "127.0.0.1"}
	peer := kinds.Certificate{CommonName: m.Name, DNSNames: names, IPAddresses: addresses, Usages: []string{"client", "server"}}
	api := kinds.Certificate{
		CommonName: "kube-apiserver", Usages: []string{"server"},
		DNSNames: append([]string{
			"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + boot.DNSDomain,
		}, names...),
		IPAddresses: append([]string{boot.ServiceAddress(b.Network.ServiceCIDR, 1)}, addresses...),
	}
	api.Release, peer.Release = b.Cluster.KubernetesVersion, b.Cluster.KubernetesVersion
	for _, name := range append([]string{b.ControlPlane.DNSName}, b.ControlPlane.ExtraNames...) {
		list := &api.DNSNames
		if _, err := netip.ParseAddr(name); err == nil {
			list = &api.IPAddresses
		}
		if name != "" && !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
	}
	for _, l := range balancers {
		api.IPAddresses = append(api.IPAddresses, l.address)
	}
	return map[string]string{
		"apiserver":   b.leaf("apiserver", index, b.ca, api),
		"etcd/server": b.leaf("etcd_server", index, etcd, peer),
		"etcd/peer":   b.leaf("etcd_peer", index, etcd, peer),
		"kubelet":     b.leaf("kubelet", index, b.ca, client("system:node:"+m.Name, "system:nodes")),
	}
}

// joinToken adds the workers' bootstrap token. Its id is public, and fixed so that the plan can name its Secret.
func (b *builder) joinToken() (id, version string) {
	id = digest(b.Cluster.Project + "/" + b.Cluster.Name)
	return id, store(b, key{name: "join", readers: []string{member(b.workerAccount)}},
		func(stored kinds.Stored) kinds.Token { return kinds.Token{BootstrapID: id, Stored: stored} }).attr("version")
}

func (b *builder) userCertificate(c spec.Certificate) {
	secret := b.add(c.Block, c.Label, c.Key, kinds.Secret{Name: c.Name})
	certificate := b.add(c.Block, c.Label, c.Key, kinds.Certificate{
		CommonName: c.CommonName, Organizations: c.Organizations, DNSNames: c.DNSNames, IPAddresses: c.IPAddresses,
		Usages: c.Usages, Validity: c.Validity.String(), Issuer: b.ca.attr("version"), Stored: kinds.Stored{Secret: secret.id()},
	})
	b.define(c.Block, "cert_pem", certificate.attr("cert_pem"))
	b.define(c.Block, "not_after", certificate.attr("not_after"))
	b.define(c.Block, "secret_version", certificate.attr("version"))
}
