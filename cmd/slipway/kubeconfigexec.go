package main

import (
	"crypto/tls"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/providers/pki"
)

// execAuth has kubectl run this program again, on this spec and with these variables.
func (w *workspace) execAuth(certificate string, validity time.Duration) (*api.AuthInfo, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	args := []string{"--chdir=" + dir, "kubeconfig", "--credential", "--validity=" + validity.String()}
	if certificate != "" {
		args[3] = "--certificate=" + certificate
	}
	for _, v := range w.vars {
		if v.File != "" {
			args = append(args, "--var-file="+v.File)
		} else {
			args = append(args, "--var="+v.Assignment)
		}
	}
	exec := &api.ExecConfig{
		APIVersion: authentication.SchemeGroupVersion.String(), Command: program, Args: args, InteractiveMode: api.NeverExecInteractiveMode,
	}
	if endpoint := googleEndpoint(); endpoint != "" {
		exec.Env = []api.ExecEnvVar{{Name: endpointVariable, Value: endpoint}}
	}
	return &api.AuthInfo{Exec: exec}, err
}

func printExecCredential(credential pki.Credential) error {
	pair, err := tls.X509KeyPair(credential.CertPEM, credential.KeyPEM)
	if err != nil {
		return err
	}
	return printJSON(authentication.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: authentication.SchemeGroupVersion.String(), Kind: "ExecCredential"},
		Status: &authentication.ExecCredentialStatus{
			ClientCertificateData: string(credential.CertPEM), ClientKeyData: string(credential.KeyPEM),
			ExpirationTimestamp: &metav1.Time{Time: pair.Leaf.NotAfter},
		},
	})
}
