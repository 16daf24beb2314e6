package process

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/certificate"
	"k8s.io/klog/v2"

	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
)

// listen opens the kubelet's port, with the certificate that its configuration asks for, to clients of its CA.
func (k *kubelet) listen(ctx context.Context, client kubernetes.Interface) (_ net.Listener, err error) {
	config := &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert}
	config.ClientCAs, err = cert.NewPool(k.path(cmp.Or(k.config.Authentication.X509.ClientCAFile, pki+"ca.crt")))
	if err != nil {
		return nil, err
	}
	switch {
	case k.config.TLSCertFile != "":
		pair, err := tls.LoadX509KeyPair(k.path(k.config.TLSCertFile), k.path(k.config.TLSPrivateKeyFile))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	case k.config.ServerTLSBootstrap:
		manager, err := k.requestServingCertificates(ctx, client)
		if err != nil {
			return nil, err
		}
		config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			if current := manager.Current(); current != nil {
				return current, nil
			}
			return nil, errors.New("no serving certificate available for the kubelet")
		}
	default:
		config.Certificates = []tls.Certificate{certs.NewCA(k.Name).Issue(k.Name, "", k.Name).TLS()}
	}
	listener, err := k.site.Listen(ctx, loopback.KubeletPort)
	if err != nil {
		return nil, err
	}
	return tls.NewListener(listener, config), nil
}

// requestServingCertificates runs the library with which a kubelet does that, until ctx ends.
func (k *kubelet) requestServingCertificates(
	ctx context.Context, client kubernetes.Interface,
) (certificate.Manager, error) {
	dir := k.path("/var/lib/kubelet/pki")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	store, err := certificate.NewFileStoreWithLogger(klog.FromContext(ctx), "kubelet-server", dir, dir, "", "")
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	var request *x509.CertificateRequest
	var read time.Time
	manager, err := certificate.NewManager(&certificate.Config{
		ClientsetFn: func(*tls.Certificate) (kubernetes.Interface, error) { return client, nil },
		GetTemplate: func() *x509.CertificateRequest { // several times a second
			mu.Lock()
			defer mu.Unlock()
			if request == nil && time.Since(read) > time.Second/2 || time.Since(read) > 10*time.Second {
				read = time.Now()
				if node, err := client.CoreV1().Nodes().Get(ctx, k.Name, metav1.GetOptions{}); err == nil {
					request = servingRequest(node)
				}
			}
			return request
		},
		SignerName: certificatesv1.KubeletServingSignerName, GetUsages: certificate.DefaultKubeletServingGetUsages,
		CertificateStore: store, Ctx: &ctx,
	})
	if err == nil {
		manager.Start()
	}
	return manager, err
}

// servingRequest names a Node's addresses, or is nil while it has none.
func servingRequest(node *corev1.Node) *x509.CertificateRequest {
	request := &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: "system:node:" + node.Name, Organization: []string{"system:nodes"}},
	}
	for _, address := range node.Status.Addresses {
		if ip := net.ParseIP(address.Address); ip != nil {
			request.IPAddresses = append(request.IPAddresses, ip)
		} else {
			request.DNSNames = append(request.DNSNames, address.Address)
		}
	}
	if request.IPAddresses == nil {
		return nil
	}
	return request
}
