package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	rules "github.com/slipway-dev/slipway/planner/cluster"

	"github.com/google/renameio/v2/maybe"
	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/kubernetes"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

type drifting struct {
	*workspace
	format, out, webhook string
	asJSON               bool
	ignore, failOn       []string
}

func (a *app) driftCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drift",
		Short: "Report what changed outside Slipway, without changing anything",
		Long: "Report what changed outside Slipway. It takes no lock, and writes neither to state nor to the cloud.\n" +
			"The exit code is 0 for no drift, 2 for drift, and 1 if something could not be checked.",
		Example: "  slipway drift\n  slipway drift --format prometheus --out /var/lib/node_exporter/slipway.prom",
		Args:    cobra.NoArgs,
	}
	d := &drifting{workspace: a.workspace(cmd)}
	flags := cmd.Flags()
	flags.StringVar(&d.format, "format", "text", "text, json, markdown or prometheus")
	flags.BoolVar(&d.asJSON, "json", false, "the same as --format json")
	flags.StringVar(&d.out, "out", "", "replace `FILE` with the report, in one step")
	flags.StringVar(&d.webhook, "webhook", "", "post to this Slack `URL` unless the exit code is 0 (default $"+webhookVariable+")")
	flags.StringArrayVar(&d.ignore, "ignore", nil, "leave out an OBJECT or OBJECT:FIELD; * in the `PATTERN` is any text")
	flags.StringSliceVar(&d.failOn, "fail-on", nil, "also exit with 2 for this `KIND` of finding, such as unapplied")
	d.internalFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return d.run(cmd.Context()) }
	return cmd
}

func (d *drifting) renderer() (func(io.Writer, *drift.Report) error, error) {
	switch {
	case d.asJSON, d.format == "json":
		return report.DriftJSON, nil
	case d.format == "markdown":
		return report.DriftMarkdown, nil
	case d.format == "prometheus":
		return report.DriftPrometheus, nil
	case d.format != "text":
		return nil, fmt.Errorf("--format is text, json, markdown or prometheus, not %q", d.format)
	}
	var style report.Style
	if d.out == "" {
		style = d.style(os.Stdout)
	}
	return func(w io.Writer, r *drift.Report) error { return report.DriftText(w, r, style) }, nil
}

func (d *drifting) run(ctx context.Context) error {
	render, err := d.renderer()
	if err != nil {
		return err
	}
	hook, err := newWebhook(d.webhook)
	if err != nil {
		return err
	}
	r := &drift.Report{Time: time.Now()}
	for _, name := range d.failOn {
		if r.FailOn = append(r.FailOn, drift.Kind(name)); !slices.Contains(drift.Kinds, drift.Kind(name)) {
			return fmt.Errorf("--fail-on takes a kind of finding, one of %v, not %q", drift.Kinds, name)
		}
	}
	// A check that fails still reports, or its last report would stand and its webhook stay silent.
	if err := d.watch(ctx, r); errors.Is(err, errReported) {
		r.Fail(errors.New("the spec has errors, which `slipway validate` shows"))
	} else if err != nil {
		r.Fail(err)
	}
	if err := cmp.Or(ctx.Err(), d.checkOut(d.out)); err != nil {
		return err
	}
	failures := multierror.Append(nil, d.write(r, render))
	if hook != nil && r.ExitCode() != 0 {
		failures = multierror.Append(failures, hook.post(ctx, r))
	}
	if err := failures.ErrorOrNil(); err != nil {
		return err
	}
	return [...]error{nil, errReported, errChanges}[r.ExitCode()]
}

func (d *drifting) write(r *drift.Report, render func(io.Writer, *drift.Report) error) error {
	if d.out == "" {
		return render(os.Stdout, r)
	}
	var text bytes.Buffer
	if err := render(&text, r); err != nil {
		return err
	}
	if err := maybe.WriteFile(d.out, text.Bytes(), 0o644); err != nil {
		return fmt.Errorf("--out %s: %w", d.out, err)
	}
	// Neither a gauge nor an exit code says why.
	if i := slices.IndexFunc(r.Findings, func(f drift.Finding) bool { return f.Kind == drift.Unreadable }); i >= 0 {
		return fmt.Errorf("not everything could be checked: %s", r.Findings[i].Detail)
	}
	return nil
}

// watch examines the cluster, unless an apply is at work before, during or after that.
func (d *drifting) watch(ctx context.Context, r *drift.Report) error {
	err := d.load(ctx)
	if err != nil {
		// The name keeps the metrics in their series, and tells the webhook's readers which cluster is meant.
		d.spec = &spec.Spec{}
		d.spec.Cluster, d.spec.State, _ = spec.LoadState(ctx, d.specOptions())
	}
	r.Cluster, r.Project = d.spec.Cluster.Name, d.spec.Cluster.Project
	if err != nil {
		return err
	}
	before, err := d.atRest(ctx, r)
	if before == nil {
		return err
	}
	evidence, failure := d.gather(ctx, before)
	switch after, err := d.atRest(ctx, r); {
	case after == nil:
		return err
	case after.Serial != before.Serial:
		r.Interrupt("an apply changed state during the check")
	case evidence.Blind == nil:
		return failure
	default:
		r.Examine(evidence, slices.Concat(d.spec.Drift.Ignore, d.ignore))
		return failure
	}
	return nil
}

// atRest returns the state, or nil if it is locked. It reads after it has asked, so an apply that ends in between
// shows in the serial.
func (d *drifting) atRest(ctx context.Context, r *drift.Report) (*state.Snapshot, error) {
	holder, err := d.holder(ctx)
	if err != nil {
		return nil, err
	}
	if holder != "" {
		r.Interrupt("an apply is in progress: state is locked by " + holder)
		return nil, nil
	}
	snapshot, err := d.read(ctx)
	if err != nil {
		return nil, err
	}
	return snapshot, nil
}

func (d *drifting) gather(ctx context.Context, snapshot *state.Snapshot) (e drift.Evidence, err error) {
	if err := d.checkRenamed(ctx, snapshot); err != nil {
		return e, err
	}
	desired, err := d.desired(ctx, snapshot.Records)
	if err != nil {
		return e, err
	}
	d.readOnly = true
	wired, err := d.wire(snapshot, lookup(snapshot))
	if err != nil {
		return e, err
	}
	var planners [2]*rules.Planner // each makes one plan
	for i := range planners {
		if planners[i], err = rules.New(desired, snapshot.Records, snapshot.Outputs, rules.Options{Options: planner.Options{Tolerant: true}, LetGo: snapshot.LetGo}); err != nil {
			return e, d.explain(err)
		}
	}

	networks, groups := drift.Scope(snapshot.Records)
	e.Records, e.Surveys, e.Kubernetes.PodRange = snapshot.Records, make([]kinds.Survey, len(networks)), d.spec.Network.PodCIDR
	var reads sync.WaitGroup
	for i, network := range networks {
		reads.Go(func() { e.Surveys[i] = wired.cloud.Survey(ctx, network, groups) })
	}
	if len(networks) > 0 {
		reads.Go(func() {
			services, err := wired.objects.BalancedServices(ctx)
			if !errors.Is(err, kubernetes.ErrNoCluster) {
				e.Kubernetes.Services, e.Kubernetes.Asked, e.Kubernetes.Err = services, err == nil, err
			}
		})
	}
	secrets, shared := drift.Guarded(snapshot.Records, snapshot.Project, d.spec.State.Bucket)
	reads.Go(func() {
		e.Readers, e.FormerReaders = wired.cloud.Readers(ctx, append(secrets, shared...)), snapshot.Facts.Readers
	})
	testimony, unlisted := d.testify(ctx, planners[0], snapshot, wired, true)
	reads.Wait()

	_, stale := planners[0].CheckState(testimony)
	e.Observed = testimony.Observed
	if e.Live, err = planners[0].Plan(e.Observed); err != nil {
		return e, err
	}
	for _, record := range snapshot.LetGo { // which is as unmanaged as a stranger's
		if object := record.Object(); planners[0].Declared(object) == nil {
			delete(e.Observed, object)
		}
	}
	if len(e.Live.Problems) > 0 {
		unlisted = nil // they say the same, of each object
	}
	e.Blind, err = planners[1].Plan(nil)
	return e, cmp.Or(err, stale, unlisted)
}
