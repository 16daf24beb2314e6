package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the machines and their nodes, etcd's members and the addons",
		Example: "  slipway status",
		Args:    cobra.NoArgs,
	}
	w := a.workspace(cmd)
	w.internalFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := w.begun(cmd.Context())
		if err != nil {
			return err
		}
		status, err := cluster.nodes.Status(cmd.Context(), cluster.ControlPlane, cluster.snapshot.Records)
		if *asJSON {
			return errors.Join(err, printJSON(status))
		}
		return errors.Join(err, printStatus(status))
	}
	return cmd
}

func printStatus(status kinds.ClusterStatus) error {
	rows := [][]string{{"MACHINE", "BLOCK", "VERSION", "NODE", "BOOT"}}
	for _, m := range status.Machines {
		rows = append(rows, []string{m.Name, m.Block, m.Version, m.Node, m.Boot})
	}
	rows = append(rows, nil, []string{"ETCD MEMBER", "ROLE"})
	for _, member := range status.Etcd {
		rows = append(rows, []string{member.Name, member.Role})
	}
	rows = append(rows, nil, []string{"ADDON", "WORKLOAD", "READY"})
	for _, addon := range status.Addons {
		rows = append(rows, []string{addon.Addon, addon.Workload, fmt.Sprintf("%d/%d", addon.Ready, addon.Wanted)})
	}
	return printTable(rows)
}

// printTable lines the cells up. An empty row starts a new table.
func printTable(rows [][]string) error {
	var text strings.Builder
	for _, cells := range rows {
		for i, cell := range cells {
			cells[i] = cmp.Or(strings.Join(strings.Fields(report.Clean(cell)), " "), "-")
		}
		text.WriteString(strings.Join(cells, "\t") + "\n")
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, err := table.Write([]byte(text.String()))
	return errors.Join(err, table.Flush())
}
