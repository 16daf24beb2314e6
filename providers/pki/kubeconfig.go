package pki

import (
	"crypto/tls"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// Kubeconfig says how kubectl reaches a cluster as one user.
type Kubeconfig struct {
	Cluster, Server, CACertPEM, User string
	// Credential is the user's, unless Command is set.
	Credential Credential
	// Command is a program and its arguments, which kubectl runs with Env to get an ExecCredential.
	Command []string
	Env     map[string]string
}

// Encode returns the kubeconfig as a file.
func (k Kubeconfig) Encode() ([]byte, error) {
	auth := &api.AuthInfo{ClientCertificateData: k.Credential.CertPEM, ClientKeyData: k.Credential.KeyPEM}
	if k.Command != nil {
		auth = &api.AuthInfo{Exec: &api.ExecConfig{
			APIVersion: authentication.SchemeGroupVersion.String(), Command: k.Command[0], Args: k.Command[1:],
			InteractiveMode: api.NeverExecInteractiveMode,
		}}
		for _, name := range slices.Sorted(maps.Keys(k.Env)) {
			auth.Exec.Env = append(auth.Exec.Env, api.ExecEnvVar{Name: name, Value: k.Env[name]})
		}
	}
	user := k.Cluster + "-" + k.User
	return clientcmd.Write(api.Config{
		Clusters: map[string]*api.Cluster{
			k.Cluster: {Server: k.Server, CertificateAuthorityData: []byte(k.CACertPEM)},
		},
		AuthInfos:      map[string]*api.AuthInfo{user: auth},
		Contexts:       map[string]*api.Context{k.Cluster: {Cluster: k.Cluster, AuthInfo: user}},
		CurrentContext: k.Cluster,
	})
}

// ExecCredential returns the credential as kubectl wants it from a program.
func (c Credential) ExecCredential() (*authentication.ExecCredential, error) {
	pair, err := tls.X509KeyPair(c.CertPEM, c.KeyPEM)
	if err != nil {
		return nil, err
	}
	return &authentication.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: authentication.SchemeGroupVersion.String(), Kind: "ExecCredential"},
		Status: &authentication.ExecCredentialStatus{
			ClientCertificateData: string(c.CertPEM), ClientKeyData: string(c.KeyPEM),
			ExpirationTimestamp: &metav1.Time{Time: pair.Leaf.NotAfter},
		},
	}, nil
}
