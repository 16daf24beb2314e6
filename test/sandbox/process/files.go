package process

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/client-go/util/cert"
)

const (
	pki            = "/etc/kubernetes/pki/"
	encryptionFile = "/etc/kubernetes/config/encryption.yaml"
)

// writeFiles does what the startup script does with a control-plane machine's kube-env.
func (m *machine) writeFiles(ctx context.Context) error {
	key, err := m.secret(ctx, m.env["ENCRYPTION_KEY_SECRET"])
	if err != nil {
		return err
	}
	keys := []string{"@ENCRYPTION_KEY@", string(key)}
	for i, version := range strings.Fields(m.env["OTHER_ENCRYPTION_KEY_SECRETS"]) {
		if key, err = m.secret(ctx, version); err != nil {
			return err
		}
		keys = append(keys, fmt.Sprintf("@OTHER_ENCRYPTION_KEY_%d@", i), string(key))
	}
	for _, name := range slices.Sorted(maps.Keys(m.env)) {
		left, right, _ := strings.Cut(m.env[name], "=")
		switch {
		case strings.HasPrefix(name, "KEYPAIR_"):
			err = m.writeKeyPair(ctx, left, right)
		case name == "AUDIT_TOKEN_SECRET":
			var token []byte
			if token, err = m.secret(ctx, m.env[name]); err == nil {
				err = m.write("/etc/kubernetes/config/audit-token", token)
			}
		case name == "FILE_ENCRYPTION":
			err = m.writeFile(left, right, strings.NewReplacer(keys...))
		case strings.HasPrefix(name, "FILE_"):
			err = m.writeFile(left, right, strings.NewReplacer())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for name, file := range map[string]string{
		"CA_CERT": "ca.crt", "ETCD_CA_CERT": "etcd/ca.crt", "FRONT_PROXY_CA_CERT": "front-proxy-ca.crt",
	} {
		data, err := m.authority(name)
		if err != nil {
			return err
		}
		if err := m.write(pki+file, data); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) writeKeyPair(ctx context.Context, base, version string) error {
	data, err := m.secret(ctx, version)
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		for suffix, extension := range map[string]string{
			"PRIVATE KEY": ".key", "CERTIFICATE": ".crt", "PUBLIC KEY": ".pub",
		} {
			if strings.HasSuffix(block.Type, suffix) {
				files[extension] = append(files[extension], pem.EncodeToMemory(block)...)
			}
		}
	}
	if files[".key"] == nil {
		return fmt.Errorf("%s holds no private key in PEM", version)
	}
	for extension, data := range files {
		if err := m.write(pki+base+extension, data); err != nil {
			return err
		}
	}
	return nil
}

func (m *machine) writeFile(key, file string, secrets *strings.Replacer) error {
	text, ok := m.Metadata[key]
	if !ok {
		return fmt.Errorf("the metadata has no key %q", key)
	}
	if !path.IsAbs(file) {
		file = "/etc/kubernetes/" + file
	}
	if !strings.HasPrefix(path.Clean(file), "/etc/kubernetes/") {
		return fmt.Errorf("%s is not under /etc/kubernetes", file)
	}
	return m.write(file, []byte(secrets.Replace(m.localize(text))))
}

// checkCertificates verifies the certificates that nothing here would use, since replicas share some programs and
// nothing dials an etcd peer or a kubelet.
func (m *machine) checkCertificates() error {
	const client, server = x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth
	address := m.InternalIP.String()
	for _, use := range []struct {
		base, ca string
		usage    x509.ExtKeyUsage
		host     string
	}{
		{"ca", "ca", x509.ExtKeyUsageAny, ""},
		{"apiserver", "ca", server, "127.0.0.1"},
		{"apiserver-kubelet-client", "ca", client, ""},
		{"apiserver-etcd-client", "etcd/ca", client, ""},
		{"front-proxy-client", "front-proxy-ca", client, ""},
		{"etcd/server", "etcd/ca", server, "127.0.0.1"},
		{"etcd/server", "etcd/ca", server, address},
		{"etcd/peer", "etcd/ca", server, address},
		{"etcd/peer", "etcd/ca", client, address},
		{"controller-manager", "ca", client, ""},
		{"scheduler", "ca", client, ""},
		{"kubelet", "ca", client, ""},
	} {
		pair, err := tls.LoadX509KeyPair(m.path(pki+use.base+".crt"), m.path(pki+use.base+".key"))
		if err != nil {
			return fmt.Errorf("key pair %s: %w", use.base, err)
		}
		roots, err := cert.NewPool(m.path(pki + use.ca + ".crt"))
		if err != nil {
			return err
		}
		_, err = pair.Leaf.Verify(x509.VerifyOptions{
			Roots: roots, DNSName: use.host, KeyUsages: []x509.ExtKeyUsage{use.usage},
		})
		if err != nil {
			return fmt.Errorf("%s%s.crt: %w", pki, use.base, err)
		}
	}
	return nil
}
