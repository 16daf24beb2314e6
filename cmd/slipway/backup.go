package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
)

func (a *app) backupCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "backup", Short: "Take a snapshot of etcd now, or list the snapshots", Args: cobra.NoArgs,
		Example: "  slipway backup\n  slipway backup --list",
	})
	list := cmd.Flags().Bool("list", false, "take none, and list those in the bucket, the newest first")
	asJSON := cmd.Flags().Bool("json", false, "with --list, print JSON")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		if *list {
			snapshots, err := s.Snapshots(ctx)
			return printList(snapshots, err, *asJSON, report.Snapshots)
		} else if *asJSON {
			return errors.New("--json is for a list: add --list, or leave it out")
		}
		url, err := s.Backup(ctx)
		if err != nil {
			return err
		}
		return a.Result(url + "\n")
	})
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "restore [SNAPSHOT]", Short: "Put a snapshot, by default the newest, in the place of etcd's data",
		Long: "Put a snapshot, by default the newest, in the place of etcd's data. " +
			"It makes any control-plane machine or disk\nthat is missing, and needs no API. If it is killed, " +
			"run it again.",
		Example: "  slipway restore\n  slipway restore demo-20270105T090000Z.db", Args: cobra.MaximumNArgs(1),
	})
	o := a.approvalFlags(cmd)
	cmd.Flags().
		StringArrayVar(&o.Replace, "replace", nil, "make the resource at `ADDRESS` anew, such as a damaged disk")
	a.fullFlag(cmd)
	a.internalFlag(cmd)
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, args []string) error {
		return s.Restore(ctx, argument(args), *o)
	})
	return cmd
}
