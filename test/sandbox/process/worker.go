package process

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/hollow"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const discoveryFile = "/etc/kubernetes/discovery.conf"

var bootstrapToken = regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)

func (m *machine) bootWorker(ctx context.Context) error {
	node, err := m.describeNode("JoinConfiguration")
	if err != nil {
		return err
	}
	if m.bootDisk.credential == nil {
		discovery, err := m.configureWorker(ctx)
		if err != nil {
			return err
		}
		m.report("joining")
		var credential rest.Config
		if !m.retryAndReport(ctx, func() (err error) { credential, err = m.join(ctx, discovery); return err }) {
			return nil
		}
		m.bootDisk.credential = &credential
	}
	if node.Client, err = m.connectThroughBalancer(ctx, *m.bootDisk.credential); err != nil {
		return err
	}
	if m.retryAndReport(ctx, func() error { return node.Register(ctx) }) {
		m.report("ready")
		node.Run(ctx)
	}
	return nil
}

// retryAndReport calls try until it works or ctx ends, and reports each error in the boot stage. An error that waiting
// is unlikely to mend is reported as a failure.
func (m *machine) retryAndReport(ctx context.Context, try func() error) bool {
	for pause := program.Poll; ; pause = min(pause+program.Poll/5, time.Second) {
		err := try()
		var untrusted *tls.CertificateVerificationError
		switch {
		case err == nil || ctx.Err() != nil:
			return ctx.Err() == nil
		case errors.As(err, &untrusted) || apierrors.IsInvalid(err):
			m.report("failed " + err.Error())
		default:
			m.report("joining " + err.Error())
		}
		program.Sleep(ctx, pause)
	}
}

// configureWorker returns what discovery.conf would hold.
func (m *machine) configureWorker(ctx context.Context) (discovery rest.Config, err error) {
	if err := m.need("API_ENDPOINT", "JOIN_TOKEN_SECRET"); err != nil {
		return discovery, err
	}
	if _, err := netip.ParseAddrPort(m.env["API_ENDPOINT"]); err != nil {
		return discovery, fmt.Errorf("kube-env: API_ENDPOINT: %w", err)
	}
	if discovery.CAData, err = m.authority("CA_CERT"); err != nil {
		return discovery, err
	}
	token, err := m.secret(ctx, m.env["JOIN_TOKEN_SECRET"])
	if err != nil {
		return discovery, err
	}
	if !bootstrapToken.Match(token) {
		return discovery, fmt.Errorf("%s holds no bootstrap token", m.env["JOIN_TOKEN_SECRET"])
	}
	discovery.Host, discovery.BearerToken = "https://"+m.env["API_ENDPOINT"], string(token)
	return discovery, m.validateJoin(ctx)
}

// validateJoin has the real kubeadm read the JoinConfiguration, once for all the machines that share it.
func (m *machine) validateJoin(ctx context.Context) error {
	text := m.Metadata["kubeadm-config"]
	if _, ok := m.host.validated.Load(text); ok {
		return nil
	}
	set, err := tools.Lookup(m.env["KUBERNETES_VERSION"])
	if err != nil {
		// A hollow node runs no kubelet, so a pool's own version need not be installed.
		if set, err = tools.Any(); err != nil {
			return err
		}
	}
	if err := errors.Join(m.write(discoveryFile, nil), m.write("/kubeadm.yaml", []byte(m.localize(text)))); err != nil {
		return err
	}
	err = m.kubeadm(ctx, set, "validate", nil, "config", "validate", "--config="+m.path("/kubeadm.yaml"))
	if err != nil {
		return err
	}
	m.host.validated.Store(text, true)
	return nil
}

// connectThroughBalancer returns a client whose connections end with ctx.
func (m *machine) connectThroughBalancer(ctx context.Context, config rest.Config) (kubernetes.Interface, error) {
	self := m.Instance
	config.Dial = func(dialing context.Context, _, address string) (net.Conn, error) {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return nil, err
		}
		conn, err := m.host.dial(dialing, cloud.Source{Instance: &self}, to)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
	return connect(config)
}

// join makes the calls of `kubeadm join` and of the kubelet's TLS bootstrap, and returns the node's own credential.
func (m *machine) join(ctx context.Context, config rest.Config) (credential rest.Config, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, err := m.connectThroughBalancer(ctx, config)
	if err != nil {
		return credential, err
	}
	// kubeadm prefers the address and CA of cluster-info, if it may read that.
	info, err := client.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, "cluster-info", metav1.GetOptions{})
	if err != nil && !apierrors.IsForbidden(err) {
		return credential, err
	}
	if published, err := clientcmd.Load([]byte(info.Data["kubeconfig"])); err == nil {
		for _, cluster := range published.Clusters {
			config.Host, config.CAData = cluster.Server, cluster.CertificateAuthorityData
		}
	}
	if client, err = m.connectThroughBalancer(ctx, config); err != nil {
		return credential, err
	}
	if err := m.checkCluster(ctx, client); err != nil {
		return credential, err
	}
	credential = rest.Config{Host: config.Host, TLSClientConfig: rest.TLSClientConfig{CAData: config.CAData}}
	if credential.KeyData, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return credential, err
	}
	credential.CertData, err = m.requestCertificate(ctx, client, credential.KeyData)
	return credential, err
}

func (m *machine) checkCluster(ctx context.Context, client kubernetes.Interface) error {
	for _, want := range []struct{ name, key, kind string }{
		{"kubeadm-config", "ClusterConfiguration", "ClusterConfiguration"},
		{"kubelet-config", "kubelet", "KubeletConfiguration"},
	} {
		configMap, err := client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, want.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if err := decode(configMap.Data[want.key], want.kind, &struct{}{}); err != nil {
			return fmt.Errorf("the key %s of the ConfigMap %s: %w", want.key, want.name, err)
		}
	}
	node, err := client.CoreV1().Nodes().Get(ctx, m.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err == nil && hollow.Ready(node) {
		return fmt.Errorf("kubeadm refuses to join while a Node named %s is Ready", m.Name)
	}
	return err
}

func (m *machine) requestCertificate(
	ctx context.Context, client kubernetes.Interface, keyPEM []byte,
) (certificate []byte, err error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	request, err := cert.MakeCSR(key,
		&pkix.Name{CommonName: "system:node:" + m.Name, Organization: []string{"system:nodes"}}, nil, nil)
	if err != nil {
		return nil, err
	}
	requests := client.CertificatesV1().CertificateSigningRequests()
	created, err := requests.Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "csr-"},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: request, SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	err = program.Retry(ctx, grantTimeout, func() error {
		now, err := requests.Get(ctx, created.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if certificate = now.Status.Certificate; len(certificate) == 0 {
			return errors.New("the kubelet's certificate request is not approved and signed")
		}
		return nil
	})
	return certificate, err
}
