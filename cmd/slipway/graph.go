package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/report"
)

func (a *app) graphCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "graph",
		Short:   "Print the resources and what each waits for",
		Example: "  slipway graph | dot -Tsvg > graph.svg",
		Args:    cobra.NoArgs,
	}
	w := a.workspace(cmd)
	format := cmd.Flags().String("format", "dot", "dot or mermaid")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		desired, err := w.validate(cmd.Context())
		if err != nil {
			return err
		}
		resources, err := planner.Order(desired)
		if err != nil {
			return err
		}
		graph := make([]report.GraphNode, len(resources))
		for i, r := range resources {
			graph[i] = report.GraphNode{Address: r.Address, Block: r.Block, DependsOn: r.DependsOn, Groups: r.Groups}
		}
		return report.Graph(os.Stdout, graph, *format)
	}
	return cmd
}
