package main

import (
	"context"
	"crypto/tls"
	"os"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authentication "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// execAuth has kubectl run this program again, on this spec and with the variables that it needs.
func (w *workspace) execAuth(ctx context.Context, certificate string, validity time.Duration) (*api.AuthInfo, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	args := []string{"--chdir=" + dir, "kubeconfig", "--credential", "--validity=" + validity.String()}
	if certificate != "" {
		args[3] = "--certificate=" + certificate
	}
	for _, v := range w.locatingVars(ctx) {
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

// locatingVars leaves out each --var without which the same state is found, since a value may be a secret.
func (w *workspace) locatingVars(ctx context.Context) []spec.Var {
	options := w.specOptions()
	for _, v := range w.vars {
		name, _, assigned := strings.Cut(v.Assignment, "=")
		trial := options
		trial.Vars = slices.DeleteFunc(slices.Clone(options.Vars), func(other spec.Var) bool { return other == v })
		// kubectl may run in another environment.
		trial.Environ = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLIPWAY_VAR_"+name+"=") })
		cluster, place, _ := spec.LoadState(ctx, trial)
		if assigned && place == w.spec.State && cluster.Name == w.spec.Cluster.Name && cluster.Project == w.spec.Cluster.Project {
			options.Vars = trial.Vars
		}
	}
	return options.Vars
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
