package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) joinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join-command",
		Short: "Print a kubeadm join line for a machine outside the pools",
		Long: "Print a kubeadm join line with a short-lived token and the CA's pin. The machine must be in the cluster's\n" +
			"subnetwork, have containerd, kubeadm and the kubelet, and bear the network tag CLUSTER--worker.",
		Example: "  slipway join-command --ttl 30m",
		Args:    cobra.NoArgs,
	}
	w := a.workspace(cmd)
	w.internalFlag(cmd)
	ttl := cmd.Flags().Duration("ttl", time.Hour, "how long the token works")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *ttl < time.Minute {
			return errors.New("--ttl must be a minute or more, such as 30m")
		}
		cluster, err := w.running(cmd.Context())
		if err != nil {
			return err
		}
		line, err := cluster.nodes.JoinCommand(cmd.Context(), cluster.ControlPlane, time.Now().Add(*ttl))
		if err == nil {
			_, err = fmt.Println(line)
		}
		return err
	}
	return cmd
}
