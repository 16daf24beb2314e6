package blueprint

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

const caValidity = 3650 * 24 * time.Hour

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

// principal returns a service account as an IAM policy names it.
func principal(account ref) string { return "serviceAccount:" + account.attr("email") }

// key is one of the cluster's own keys. Each is kept in its own secret.
type key struct {
	name, index string
	readers     []string
	// holds names what is lost with the key.
	holds string
}

func (b *builder) secret(k key) ref {
	secret := b.add(b.ControlPlane.Block, generatedPrefix+k.name, k.index, kinds.Secret{
		Name: strings.TrimSuffix(b.generated(k.name+"_"+k.index), "-"), Region: b.Cluster.Region, Readers: k.readers,
	})
	secret.Holds = k.holds
	return secret
}

func (b *builder) certificate(k key, certificate kinds.Certificate) ref {
	certificate.Secret = b.secret(k).id()
	return b.add(b.ControlPlane.Block, generatedPrefix+k.name, k.index, certificate)
}

func (b *builder) authority(name, commonName, holds string, readers ...string) keyring {
	return addRotatingKey(b, key{name: name, readers: readers, holds: holds},
		func(stored kinds.Stored) kinds.Certificate {
			ca := kinds.Certificate{CommonName: commonName, Validity: caValidity.String(), Stored: stored}
			if stored.Generation > 0 {
				ca.CommonName += fmt.Sprint("-", stored.Generation) // some clients pick an issuer by its name alone
			}
			return ca
		})
}

// leaf adds a certificate for control-plane machines, and returns its version.
func (b *builder) leaf(name, index string, issuer ref, certificate kinds.Certificate) string {
	certificate.Issuer, certificate.Validity = issuer.attr("version"), b.ControlPlane.CertificateValidity.String()
	readers := []string{principal(b.controlPlaneAccount)}
	return b.certificate(key{name: name, index: index, readers: readers}, certificate).attr("version")
}

func client(commonName string, organizations ...string) kinds.Certificate {
	return kinds.Certificate{CommonName: commonName, Organizations: organizations, Usages: []string{"client"}}
}

// sharedKeys adds the CAs, and the keys that all control-plane machines share. It returns the machines' common part,
// and etcd's CA.
func (b *builder) sharedKeys() (boot.ControlPlaneMachine, ref) {
	readers := []string{principal(b.controlPlaneAccount)}
	// Machines read the cluster CA's key, to sign kubelets' certificates. None needs the keys of the other two CAs.
	cas := b.authority(spec.KeyCA, "kubernetes", "the cluster's CA", readers...)
	etcds := b.authority(spec.KeyEtcdCA, "etcd-ca", "etcd's CA")
	proxies := b.authority(spec.KeyFrontProxyCA, "front-proxy-ca", "the front proxy's CA")
	signers := addRotatingKey(b,
		key{name: spec.KeyServiceAccount, readers: readers, holds: "the key that signs service-account tokens"},
		func(stored kinds.Stored) kinds.KeyPair { return kinds.KeyPair{Stored: stored} })
	ciphers := addRotatingKey(b,
		key{name: spec.KeyEncryption, readers: readers, holds: "the key of the Secrets in etcd"},
		func(stored kinds.Stored) kinds.Token { return kinds.Token{Stored: stored} })
	etcd, proxy := etcds[0], proxies[0]
	b.ca = cas[0]
	b.trustTokens(signers)
	b.boot.CACertPEM, b.boot.TokenKeysPEM = cas.bundle("cert_pem"), signers.bundle("public_pem")
	b.boot.TokenKeyGeneration = generationOf(signers[0].Attrs)
	for _, cipher := range ciphers {
		b.boot.Ciphers = append(b.boot.Ciphers,
			kinds.Cipher{Generation: generationOf(cipher.Attrs), Version: cipher.attr("version")})
	}
	b.boot.Ciphers = append(b.boot.Ciphers, b.restoredCiphers(ciphers)...)
	manager := client("system:kube-controller-manager")
	return boot.ControlPlaneMachine{
		EtcdCACertPEM: etcds.bundle("cert_pem"), FrontProxyCACertPEM: proxies.bundle("cert_pem"),
		SnapshotKeys: b.snapshotKeys(cas, etcds, proxies, signers, ciphers),
		KeyPairs: map[string]string{
			"ca":                       b.ca.attr("version"),
			"signer":                   b.ca.attr("version"),
			"sa":                       signers[0].attr("version"),
			"apiserver-kubelet-client": b.leaf("kubelet_client", "", b.ca, client(boot.KubeletClient)),
			"apiserver-etcd-client":    b.leaf("etcd_client", "", etcd, client("kube-apiserver-etcd-client")),
			"front-proxy-client":       b.leaf("front_proxy_client", "", proxy, client("front-proxy-client")),
			"controller-manager":       b.leaf("controller_manager", "", b.ca, manager),
			"scheduler":                b.leaf("scheduler", "", b.ca, client("system:kube-scheduler")),
		},
	}, etcd
}

// machineKeys adds the certificates that name one machine.
func (b *builder) machineKeys(
	m boot.ControlPlaneMachine, index string, etcd ref, balancers []balancer,
) map[string]string {
	names, addresses := []string{m.Name, "localhost"}, []string{m.Address, "127.0.0.1"}
	peer := kinds.Certificate{
		CommonName: m.Name, DNSNames: names, IPAddresses: addresses, Usages: []string{"client", "server"},
	}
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
	for _, lb := range balancers {
		api.IPAddresses = append(api.IPAddresses, lb.address)
	}
	kubelet := kinds.Certificate{
		CommonName: m.Name, DNSNames: []string{m.Name}, IPAddresses: []string{m.Address}, Usages: []string{"server"},
	}
	return map[string]string{
		boot.KubeletServer: b.leaf("kubelet_server", index, b.ca, kubelet),
		"apiserver":        b.leaf("apiserver", index, b.ca, api),
		"etcd/server":      b.leaf("etcd_server", index, etcd, peer),
		"etcd/peer":        b.leaf("etcd_peer", index, etcd, peer),
		"kubelet":          b.leaf("kubelet", index, b.ca, client("system:node:"+m.Name, "system:nodes")),
	}
}

// joinToken adds the workers' bootstrap token. Its id is public, and is derived from the spec so that the plan can name
// its Secret. A new generation needs no phases: the old Secret is deleted once the pools have rolled.
func (b *builder) joinToken() (id, version string) {
	number := b.ControlPlane.Generations.Of(spec.KeyJoin)
	id = digest(fmt.Sprint(b.Cluster.Project, "/", b.Cluster.Name, "/workers/", number))
	secret := b.secret(key{name: spec.KeyJoin, readers: []string{principal(b.workerAccount)}})
	return id, generation(b, spec.KeyJoin, secret, number,
		func(stored kinds.Stored) kinds.Token { return kinds.Token{BootstrapID: id, Stored: stored} }).attr("version")
}

func (b *builder) userCertificate(c spec.Certificate) {
	secret := b.add(c.Block, c.Label, c.Key, kinds.Secret{Name: c.Name, Region: b.Cluster.Region})
	certificate := b.add(c.Block, c.Label, c.Key, kinds.Certificate{
		CommonName: c.CommonName, Organizations: c.Organizations, DNSNames: c.DNSNames, IPAddresses: c.IPAddresses,
		Usages: c.Usages, Validity: c.Validity.String(), Issuer: b.ca.attr("version"),
		Stored: kinds.Stored{Secret: secret.id()},
	})
	b.define(c.Block, "cert_pem", certificate.attr("cert_pem"))
	b.define(c.Block, "not_after", certificate.attr("not_after"))
	b.define(c.Block, "secret_version", certificate.attr("version"))
}
