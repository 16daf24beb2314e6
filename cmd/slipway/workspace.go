package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/providers/nodes"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// workspace is the spec in the current folder, and the way to its state.
type workspace struct {
	*app
	// readOnly is set by a command that changes nothing, and so may work with the reader's credential.
	readOnly    bool
	bootTimeout time.Duration
	vars        []spec.Var
	// savedVars and asOf are a saved plan's variables and time.
	savedVars map[string]json.RawMessage
	asOf      time.Time
	// offline leaves out manifests that would have to be downloaded.
	offline bool
	// internal uses the API's address inside the VPC.
	internal bool
	// ignored is every check for a command without the flag, which must work on a cluster that was applied with it.
	ignored schemas.IgnoredChecks

	spec        *spec.Spec
	diagnostics spec.Diagnostics
	// existing and zones are the names and zones that were chosen before. The spec is read again at most once with
	// them, and never later, so that all that a run does follows from the files that its plan was made from.
	existing map[string]schemas.Naming
	zones    map[string]string
	settled  bool
}

// workspace adds the flags that every command needs to read a spec.
func (a *app) workspace(cmd *cobra.Command) *workspace {
	w := &workspace{app: a, bootTimeout: nodes.DefaultBootTimeout, ignored: schemas.IgnoredChecks{schemas.AllChecks}}
	cmd.PersistentFlags().Func("var", "set a variable, as `NAME=VALUE`", func(text string) error {
		w.vars = append(w.vars, spec.Var{Assignment: text})
		return nil
	})
	cmd.PersistentFlags().Func("var-file", "set variables from `FILE`", func(file string) error {
		w.vars = append(w.vars, spec.Var{File: file})
		return nil
	})
	return w
}

const endpointVariable = "SLIPWAY_GOOGLE_ENDPOINT"

func googleEndpoint() string { return os.Getenv(endpointVariable) }

// rehearsing reports whether nothing beyond this machine may be touched.
func rehearsing() bool { return gce.IsLoopback(googleEndpoint()) }

func (w *workspace) specOptions() spec.Options {
	options := spec.Options{Dir: ".", Vars: w.vars, Saved: w.savedVars, Environ: os.Environ(), CacheDir: os.Getenv("SLIPWAY_CACHE")}
	options.Ignored, options.Existing, options.Zones = w.ignored, w.existing, w.zones
	if cache, err := os.UserCacheDir(); err == nil && options.CacheDir == "" {
		options.CacheDir = filepath.Join(cache, "slipway")
	}
	if !w.offline {
		options.HTTP = &http.Client{Timeout: 2 * time.Minute}
		if rehearsing() {
			options.HTTP.Transport = &http.Transport{DialContext: gce.DialLoopback}
		}
	}
	return options
}

// loadSpec fails only if it is interrupted. Nothing stops an expression half way, and loading changes nothing, so it is
// just left behind.
func loadSpec(ctx context.Context, options spec.Options) (*spec.Spec, spec.Diagnostics, error) {
	var loaded *spec.Spec
	var diags spec.Diagnostics
	done := make(chan struct{})
	go func() {
		defer close(done)
		loaded, diags = spec.Load(ctx, options)
	}()
	select {
	case <-done:
		return loaded, diags, nil
	case <-ctx.Done():
		return nil, spec.Diagnostics{}, ctx.Err()
	}
}

// load reads the whole spec.
func (w *workspace) load(ctx context.Context) error {
	if err := w.ignored.Validate(); err != nil {
		return err
	}
	loaded, diags, err := loadSpec(ctx, w.specOptions())
	if err != nil {
		return err
	}
	if w.spec, w.diagnostics = loaded, diags; w.existing != nil && w.spec != nil {
		w.diagnostics.List = nil // its warnings have been printed
	}
	return w.flush()
}

// locate reads only as much of the spec as leads to state.
func (w *workspace) locate(ctx context.Context) error {
	w.spec = &spec.Spec{}
	w.spec.Cluster, w.spec.State, w.diagnostics = spec.LoadState(ctx, w.specOptions())
	return w.flush()
}

// flush prints the diagnostics that have gathered, and fails if one is an error.
func (w *workspace) flush() error {
	w.diagnostics.Write(os.Stderr, w.style(os.Stderr).Color)
	failed := w.diagnostics.HasErrors()
	w.diagnostics.List = nil
	if failed {
		return errReported
	}
	return nil
}

// explain prints an error with its excerpts, if it is about the spec.
func (w *workspace) explain(err error) error {
	var diags hcl.Diagnostics
	if !errors.As(err, &diags) {
		return err
	}
	w.diagnostics.Add(diags)
	return w.flush()
}

func (w *workspace) desired(ctx context.Context, records []schemas.Record) (*schemas.Desired, error) {
	if !w.settled {
		w.existing, w.zones, w.settled = map[string]schemas.Naming{}, blueprint.InstanceZones(records), true
		matters := w.spec.Moved || slices.ContainsFunc(w.spec.Instances, func(i spec.Instance) bool {
			return i.DefaultZone && w.zones[i.Name] != "" && w.zones[i.Name] != i.Zone
		})
		for _, record := range records {
			if naming := record.Naming; naming.Instance != "" && !record.Retired {
				w.existing[naming.Instance], matters = naming, matters || naming.Kept
			}
		}
		if matters {
			if err := w.load(ctx); err != nil {
				return nil, err
			}
		}
	}
	desired, diags := blueprint.Build(w.spec, records)
	return desired, w.explain(diags)
}
