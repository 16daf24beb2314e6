package main

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers"
)

// reach builds the providers of a cluster that a session has found.
func (a *app) reach(c *engine.Cluster, err error) (*engine.Cluster, *providers.Set, error) {
	if err != nil {
		return nil, nil, err
	}
	set, err := a.connect(c.Access)
	return c, set, err
}

func (a *app) certsCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "certs", Short: "List the certificates, the first to expire first", Example: "  slipway certs",
		Args: cobra.NoArgs,
	})
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		list, err := s.Certificates(ctx)
		return printList(list, err, *asJSON, func(w io.Writer, list []engine.Certificate) error {
			rows := [][]string{{"EXPIRES", "ADDRESS", "COMMON NAME"}}
			for _, c := range list {
				rows = append(rows, []string{c.NotAfter, c.Address, c.CommonName})
			}
			return report.Table(w, rows)
		})
	})
	return cmd
}

func (a *app) joinCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "join-command", Short: "Print a kubeadm join line for a machine outside the pools",
		Long: "Print a kubeadm join line with the CA's pin, and a short-lived token for one machine. " +
			"That must be in the\n" +
			"cluster's subnetwork, have containerd, kubeadm and the kubelet, and bear the network tag CLUSTER--worker.",
		Example: "  slipway join-command --ttl 30m", Args: cobra.NoArgs,
	})
	a.internalFlag(cmd)
	ttl := cmd.Flags().Duration("ttl", time.Hour, "how long the token works")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		if *ttl < time.Minute {
			return errors.New("--ttl must be a minute or more, such as 30m")
		}
		c, set, err := a.reach(s.RunningCluster(ctx))
		if err != nil {
			return err
		}
		line, err := set.Nodes.JoinCommand(ctx, c.ControlPlane, time.Now().Add(*ttl))
		if err != nil {
			return err
		}
		a.Notice("First list the machine in control_plane.outside_machines, and apply. " +
			"Otherwise it gets no volume, and Services get no balancer.")
		return a.Result(line + "\n")
	})
	return cmd
}
