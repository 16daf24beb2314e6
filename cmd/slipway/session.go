package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/providers"
	"github.com/slipway-dev/slipway/providers/agent"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

const (
	endpointVariable = "SLIPWAY_GOOGLE_ENDPOINT"
	retryVariable    = "SLIPWAY_RETRY_FOR"
	leaseVariable    = "SLIPWAY_LOCK_LEASE"
)

// specFlags adds the flags of every command that reads a spec.
func (a *app) specFlags(cmd *cobra.Command) *cobra.Command {
	cmd.PersistentFlags().Func("var", "set a variable, as `NAME=VALUE`", func(text string) error {
		a.vars = append(a.vars, spec.Var{Assignment: text})
		return nil
	})
	cmd.PersistentFlags().Func("var-file", "set variables from `FILE`", func(file string) error {
		a.vars = append(a.vars, spec.Var{File: file})
		return nil
	})
	return cmd
}

func (a *app) internalFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.world.Internal, "internal", false, "use the API's address inside the VPC")
}

const preflightFlag = "ignore-preflight-errors"

func (a *app) preflightFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&a.ignored, preflightFlag, nil, "only warn of the checks with these `NAMES`, or all")
}

// inSession makes a command's RunE from a function that takes an engine session.
func (a *app) inSession(
	run func(context.Context, *engine.Session, []string) error,
) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return run(cmd.Context(), a.session(cmd, a), args)
	}
}

func (a *app) session(cmd *cobra.Command, ui engine.UI) *engine.Session {
	options := spec.Options{
		Dir: a.dir, Vars: a.vars, Environ: os.Environ(), CacheDir: os.Getenv("SLIPWAY_CACHE"), Ignored: a.ignored,
		HTTP: &http.Client{Timeout: 2 * time.Minute, Transport: a.world.Transport()},
	}
	if cmd.Flags().Lookup(preflightFlag) == nil { // it must work on a cluster that was applied with the flag
		options.Ignored = schemas.IgnoredChecks{schemas.AllChecks}
	} else {
		options.Now = time.Now()
	}
	if cache, err := os.UserCacheDir(); err == nil && options.CacheDir == "" {
		options.CacheDir = filepath.Join(cache, "slipway")
	}
	a.world.Agent = agent.New(options.CacheDir, a.world.Rehearsing(), a.Notice).Program
	return engine.New(engine.Config{
		Spec: options, Version: version, UI: ui, Abort: a.abort, Shared: a.shared,
		Connect: func(access kinds.Access) (engine.Providers, error) {
			set, err := a.connect(access)
			if err != nil {
				return engine.Providers{}, err
			}
			return engine.Providers{Cloud: set.Cloud, Objects: set.Objects, Keys: set.Keys, Nodes: set.Nodes}, nil
		},
	})
}

func (a *app) connect(access kinds.Access) (_ *providers.Set, err error) {
	if a.world.RetryFor, err = durationIn(retryVariable); err != nil {
		return nil, err
	}
	return a.world.Connect(access)
}

func (a *app) shared(bucket, prefix, project, region string) (_ *state.Shared, err error) {
	shared := &state.Shared{Prefix: prefix}
	if a.world.RetryFor, err = durationIn(retryVariable); err != nil {
		return nil, err
	}
	if shared.Lease, err = durationIn(leaseVariable); err != nil {
		return nil, err
	}
	shared.Bucket, err = a.world.Bucket(bucket, project, region)
	return shared, err
}

// durationIn reads an environment variable, and returns 0 if it is not set.
func durationIn(variable string) (time.Duration, error) {
	text := os.Getenv(variable)
	d, err := time.ParseDuration(text)
	if text != "" && (err != nil || d < time.Second) {
		return 0, fmt.Errorf("%s must be a duration of a second or more, such as 60s, not %q", variable, text)
	}
	return d, nil
}

// postClient follows no redirect, which would carry a token or a report to any host.
func (a *app) postClient() *http.Client {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: a.world.Transport(), CheckRedirect: stay}
}

// path returns where a path from the command line leads, which -C governs.
func (a *app) path(given string) string { return engine.Path(a.dir, given) }

// argument returns a command's optional argument.
func argument(args []string) string { return append(args, "")[0] }
