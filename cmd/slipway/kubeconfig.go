package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/providers/pki"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func (a *app) kubeconfigCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "kubeconfig", Short: "Print a kubeconfig: a short-lived administrator's, or a certificate block's",
		Example: "  (umask 077; slipway kubeconfig > admin.conf)\n  slipway kubeconfig --certificate ci",
		Args:    cobra.NoArgs,
	})
	a.internalFlag(cmd)
	flags := cmd.Flags()
	certificate := flags.String("certificate", "", "use the certificate block `NAME`, or NAME[\"KEY\"]")
	validity := flags.Duration("validity", 12*time.Hour,
		"how long the administrator's certificate lasts; it cannot be revoked")
	renewing := flags.Bool("exec", false, "hold no credential: kubectl runs this program for a new one each time")
	forKubectl := flags.Bool("credential", false, "print just the credential, as kubectl wants it from --exec")
	cmd.MarkFlagsMutuallyExclusive("certificate", "validity")
	cmd.MarkFlagsMutuallyExclusive("exec", "credential")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		if *validity <= 0 {
			return errors.New("--validity must be more than zero, such as 1h")
		}
		c, set, err := a.reach(s.RunningCluster(ctx))
		if err != nil {
			return err
		}
		cp, choice := c.ControlPlane, "--validity="+validity.String()
		config := pki.Kubeconfig{
			Cluster: c.Name, Server: set.Nodes.Endpoint(cp), CACertPEM: cp.CACertPEM,
			User: cmp.Or(*certificate, "admin"),
		}
		if cp.NamedEndpoint != "" && !a.world.Internal {
			config.Server = cp.NamedEndpoint
		}
		var secretVersion string
		if *certificate == "" {
			config.Credential, err = set.Keys.Admin(ctx, cp.CAVersion, *validity)
		} else if secretVersion, err = c.CertificateVersion(*certificate); err == nil {
			choice = "--certificate=" + *certificate
			config.Credential, err = set.Keys.Credential(ctx, secretVersion)
		}
		if err == nil && *renewing {
			err = a.renewThroughExec(&config, choice, s.LocatingVars(ctx))
		}
		if err != nil {
			return err
		}
		return printKubeconfig(config, *forKubectl)
	})
	return cmd
}

// renewThroughExec has kubectl run this program again, on this spec and with the variables that it needs.
func (a *app) renewThroughExec(config *pki.Kubeconfig, choice string, vars []spec.Var) error {
	program, errProgram := os.Executable()
	dir, err := filepath.Abs(a.dir)
	config.Command = []string{program, "--chdir=" + dir, "kubeconfig", "--credential", choice}
	for _, v := range vars {
		if v.File != "" {
			config.Command = append(config.Command, "--var-file="+v.File)
		} else {
			config.Command = append(config.Command, "--var="+v.Assignment)
		}
	}
	if a.world.Endpoint != "" {
		config.Env = map[string]string{endpointVariable: a.world.Endpoint}
	}
	return errors.Join(errProgram, err)
}

func printKubeconfig(config pki.Kubeconfig, onlyCredential bool) error {
	if onlyCredential {
		credential, err := config.Credential.ExecCredential()
		if err != nil {
			return err
		}
		return printJSON(credential)
	}
	text, err := config.Encode()
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
