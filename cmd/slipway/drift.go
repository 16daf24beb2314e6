package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"

	"github.com/google/renameio/v2/maybe"
	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/providers/webhook"
)

const webhookVariable = "SLIPWAY_WEBHOOK_URL"

type driftRenderer = func(io.Writer, *drift.Report) error

func (a *app) driftCommand() *cobra.Command {
	cmd := a.specFlags(&cobra.Command{
		Use: "drift", Short: "Report what changed outside Slipway, without changing anything",
		Long: "Report what changed outside Slipway. It takes no lock, and writes neither to state nor to the cloud.\n" +
			"The exit code is 0 for no drift, 2 for drift, and 1 if something could not be checked.",
		Example: "  slipway drift\n  slipway drift --format prometheus --out /var/lib/node_exporter/slipway.prom",
		Args:    cobra.NoArgs,
	})
	var options engine.DriftOptions
	flags := cmd.Flags()
	format := flags.String("format", "text", "text, json, markdown or prometheus")
	asJSON := flags.Bool("json", false, "the same as --format json")
	out := flags.String("out", "", "replace `FILE` with the report, in one step")
	address := flags.String("webhook", "",
		"post to this Slack `URL` unless the exit code is 0 (default $"+webhookVariable+")")
	flags.StringArrayVar(&options.Ignore, "ignore", nil,
		"leave out an OBJECT or OBJECT:FIELD; * in the `PATTERN` is any text")
	failOn := flags.StringSlice("fail-on", nil, "also exit with 2 for this `KIND` of finding, such as unapplied")
	a.internalFlag(cmd)
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		if *asJSON {
			*format = "json"
		}
		render, err := a.driftRenderer(*format, *out == "")
		if err != nil {
			return err
		}
		hook, err := a.webhook(cmp.Or(*address, os.Getenv(webhookVariable)))
		if err != nil {
			return err
		}
		for _, name := range *failOn {
			if options.FailOn = append(options.FailOn, drift.Kind(name)); !slices.Contains(drift.Kinds,
				drift.Kind(name)) {
				return fmt.Errorf("--fail-on takes a kind of finding, one of %v, not %q", drift.Kinds, name)
			}
		}
		r := s.Drift(ctx, options)
		if err := cmp.Or(ctx.Err(), s.CheckOut(*out)); err != nil {
			return err
		}
		failures := multierror.Append(nil, a.writeDrift(r, render, *out))
		if hook != nil && r.ExitCode() != 0 {
			body, err := report.DriftSlack(r)
			if err == nil {
				err = hook.Post(ctx, body)
			}
			failures = multierror.Append(failures, err)
		}
		return cmp.Or(failures.ErrorOrNil(), [...]error{nil, errReported, errChanges}[r.ExitCode()])
	})
	return cmd
}

func (a *app) driftRenderer(format string, toStdout bool) (driftRenderer, error) {
	var style report.Style
	if toStdout {
		style = a.style(os.Stdout)
	}
	render, known := map[string]driftRenderer{
		"text": func(w io.Writer, r *drift.Report) error { return report.DriftText(w, r, style) },
		"json": report.DriftJSON, "markdown": report.DriftMarkdown, "prometheus": report.DriftPrometheus,
	}[format]
	if !known {
		return nil, fmt.Errorf("--format is text, json, markdown or prometheus, not %q", format)
	}
	return render, nil
}

// webhook returns nil for an empty address.
func (a *app) webhook(address string) (*webhook.Webhook, error) {
	parsed, err := url.Parse(address)
	local := gce.IsLoopback(address)
	switch {
	case address == "":
		return nil, nil
	case err != nil || parsed.Host == "" || parsed.Scheme != "https" && (parsed.Scheme != "http" || !local):
		return nil, errors.New("the webhook is not an https URL: check --webhook and " + webhookVariable)
	case a.world.Rehearsing() && !local:
		return nil, errors.New("a rehearsal posts only to a webhook on loopback: change --webhook, or unset " +
			webhookVariable)
	}
	return webhook.New(address, a.postClient()), nil
}

func (a *app) writeDrift(r *drift.Report, render driftRenderer, out string) error {
	if out == "" {
		return render(os.Stdout, r)
	}
	var text bytes.Buffer
	if err := render(&text, r); err != nil {
		return err
	}
	if err := maybe.WriteFile(a.path(out), text.Bytes(), 0o644); err != nil {
		return fmt.Errorf("--out %s: %w", out, err)
	}
	// The file may hold only gauges, so also say on standard error why the check failed.
	if i := slices.IndexFunc(r.Findings, func(f drift.Finding) bool { return f.Kind == drift.Unreadable }); i >= 0 {
		return fmt.Errorf("not everything could be checked: %s", r.Findings[i].Detail)
	}
	return nil
}
