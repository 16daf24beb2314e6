package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "kubeconfig",
		Short:   "Print a kubeconfig: a short-lived administrator's, or a certificate block's",
		Example: "  (umask 077; slipway kubeconfig > admin.conf)\n  slipway kubeconfig --certificate ci",
		Args:    cobra.NoArgs,
	}
	w := a.workspace(cmd)
	w.internalFlag(cmd)
	certificate := cmd.Flags().String("certificate", "", "use the certificate block `NAME`, or NAME[\"KEY\"]")
	validity := cmd.Flags().Duration("validity", 12*time.Hour, "how long the administrator's certificate lasts; it cannot be revoked")
	renewing := cmd.Flags().Bool("exec", false, "hold no credential: kubectl runs this program for a new one each time")
	forKubectl := cmd.Flags().Bool("credential", false, "print just the credential, as kubectl wants it from --exec")
	cmd.MarkFlagsMutuallyExclusive("certificate", "validity")
	cmd.MarkFlagsMutuallyExclusive("exec", "credential")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if *validity <= 0 {
			return errors.New("--validity must be more than zero, such as 1h")
		}
		cluster, err := w.running(ctx)
		if err != nil {
			return err
		}
		user := "admin"
		var credential pki.Credential
		if *certificate == "" {
			credential, err = cluster.keys.Admin(ctx, cluster.CAVersion, *validity)
		} else {
			user = *certificate
			credential, err = cluster.credential(ctx, user)
		}
		if err != nil {
			return err
		}
		if *forKubectl {
			return printExecCredential(credential)
		}
		auth := &api.AuthInfo{ClientCertificateData: credential.CertPEM, ClientKeyData: credential.KeyPEM}
		if *renewing {
			if auth, err = w.execAuth(ctx, *certificate, *validity); err != nil {
				return err
			}
		}
		name := w.spec.Cluster.Name
		user = name + "-" + user
		server := cluster.nodes.Endpoint(cluster.ControlPlane)
		if cluster.NamedEndpoint != "" && !w.internal {
			server = cluster.NamedEndpoint
		}
		text, err := clientcmd.Write(api.Config{
			Clusters: map[string]*api.Cluster{name: {
				Server: server, CertificateAuthorityData: []byte(cluster.CACertPEM),
			}},
			AuthInfos:      map[string]*api.AuthInfo{user: auth},
			Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: user}},
			CurrentContext: name,
		})
		if err == nil {
			_, err = os.Stdout.Write(text)
		}
		return err
	}
	return cmd
}

func (c *runningCluster) credential(ctx context.Context, name string) (pki.Credential, error) {
	address, err := schemas.ParseAddress(kinds.CertificateKind.Type + "." + name)
	record, _ := lookup(c.snapshot)(schemas.RecordKey{Address: address})
	version := record.Attrs.Text("version")
	if err != nil || version == "" || record.Block != "certificate."+address.Name {
		return pki.Credential{}, fmt.Errorf("state has no certificate %q: add its block and apply, or see `slipway state list`", name)
	}
	return c.keys.Credential(ctx, version)
}
