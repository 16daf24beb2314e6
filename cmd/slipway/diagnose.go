package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas/node"
)

func (a *app) statusCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "status", Short: "Show the machines, etcd and the addons, and say what is wrong and what to run next",
		Example: "  slipway status", Args: cobra.NoArgs,
	})
	a.internalFlag(cmd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		status, err := s.Status(ctx)
		if status == nil {
			return err
		}
		return errors.Join(err, printList(*status, nil, *asJSON, report.Status)) // what could be read is printed
	})
	return cmd
}

func (a *app) logsCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "logs MACHINE", Short: "Print a machine's boot log, or that of one of its programs",
		Long: "Print a machine's boot log, or that of one of its programs. It needs no SSH and no Kubernetes API.\n" +
			"If the machine's agent does not answer, or you are a reader, it prints the serial console.",
		Example: "  slipway logs demo-workers-x7k2\n  slipway logs demo--control-plane-0 --unit etcd --lines 50",
		Args:    cobra.ExactArgs(1),
	})
	unit := cmd.Flags().String("unit", node.BootUnit,
		"one of "+strings.Join(slices.Concat(node.Services, node.Pods), ", "))
	lines := cmd.Flags().Int("lines", 200, "how many of the last lines")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, args []string) error {
		text, err := s.Log(ctx, args[0], *unit, *lines)
		return errors.Join(err, a.Result(text))
	})
	return cmd
}

func (a *app) bundleCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "bundle --out FILE", Short: "Write a .tar.gz for a bug report, with no secret in it",
		Long: "Write a .tar.gz for a bug report: versions, status, plan, drift, events and logs.\n" +
			"Keys, tokens and the values of Secrets are taken out. Names and addresses are not.",
		Example: "  slipway bundle --out report.tar.gz", Args: cobra.NoArgs,
	})
	a.internalFlag(cmd)
	out := cmd.Flags().String("out", "", "the `FILE` to write")
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		if *out == "" {
			return errors.New("name the file to write, as in --out report.tar.gz")
		}
		texts, err := s.Bundle(ctx, *out, fmt.Sprintf("slipway %s %s/%s", version, runtime.GOOS, runtime.GOARCH))
		if err != nil {
			return err
		}
		data, err := archive(texts)
		if err == nil {
			err = maybe.WriteFile(a.path(*out), data, 0o600)
		}
		if err != nil {
			return fmt.Errorf("--out %s: %w", *out, err)
		}
		a.Notice(fmt.Sprintf("Wrote %d files to %s. They name your project and its machines.", len(texts), *out))
		return nil
	})
	return cmd
}

func archive(texts map[string]string) (_ []byte, err error) {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	files := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		header := &tar.Header{Name: "bundle/" + name, Mode: 0o644, Size: int64(len(texts[name])), ModTime: time.Now()}
		if err = files.WriteHeader(header); err == nil {
			_, err = files.Write([]byte(texts[name]))
		}
		if err != nil {
			return nil, err
		}
	}
	err = errors.Join(files.Close(), zipped.Close())
	return data.Bytes(), err
}
