package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/blueprint"
	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// workspace is the spec in the current folder, and the way to its state.
type workspace struct {
	*app
	vars []spec.Var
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
	// reload reads the spec again, with the names that state holds.
	reload func(existing map[string]schemas.Naming) error
}

// workspace adds the flags that every command needs to read a spec.
func (a *app) workspace(cmd *cobra.Command) *workspace {
	w := &workspace{app: a, ignored: schemas.IgnoredChecks{schemas.AllChecks}}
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
	options.Ignored = w.ignored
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
	w.reload = func(existing map[string]schemas.Naming) error {
		options := w.specOptions()
		options.Existing = existing
		loaded, diags, err := loadSpec(ctx, options)
		if err != nil {
			return err
		}
		if w.spec, w.diagnostics = loaded, diags; existing != nil && w.spec != nil {
			w.diagnostics.List = nil // its warnings have been printed
		}
		return w.flush()
	}
	return w.reload(nil)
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

func (w *workspace) desired(records []schemas.Record) (*schemas.Desired, error) {
	existing, matters := map[string]schemas.Naming{}, w.spec.Moved
	for _, record := range records {
		if naming := record.Naming; naming.Instance != "" && !record.Retired {
			existing[naming.Instance], matters = naming, matters || naming.Kept
		}
	}
	if matters {
		if err := w.reload(existing); err != nil {
			return nil, err
		}
	}
	desired, diags := blueprint.Build(w.spec, records)
	return desired, w.explain(diags)
}
