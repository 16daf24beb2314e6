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
	"path/filepath"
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

type driftRenderer = func(io.Writer, report.Drifts) error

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
	recursive := recursiveFlag(cmd)
	cmd.RunE = a.inSession(func(ctx context.Context, s *engine.Session, _ []string) error {
		if *asJSON {
			*format = "json"
		}
		render, err := a.driftRenderer(*format, *out == "", *recursive)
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
		check := func(ctx context.Context, s *engine.Session, out string) (*drift.Report, error) {
			r := s.Drift(ctx, options)
			return r, cmp.Or(ctx.Err(), s.CheckOut(out))
		}
		reports := make(report.Drifts, 1)
		if *recursive {
			reports, err = a.driftAll(cmd, *out, check)
		} else {
			reports[0], err = check(ctx, s, *out)
		}
		if err != nil {
			return err
		}
		failures := multierror.Append(nil, a.writeDrift(reports, render, *out))
		reports = slices.DeleteFunc(reports, func(r *drift.Report) bool { return r.ExitCode() == 0 })
		if len(reports) == 0 {
			return failures.ErrorOrNil()
		}
		if hook != nil {
			body, err := report.DriftSlack(reports...)
			if err == nil {
				err = hook.Post(ctx, body)
			}
			failures = multierror.Append(failures, err)
		}
		if slices.ContainsFunc(reports, func(r *drift.Report) bool { return r.ExitCode() == 1 }) {
			return cmp.Or(failures.ErrorOrNil(), errReported)
		}
		return cmp.Or(failures.ErrorOrNil(), errChanges)
	})
	return cmd
}

func (a *app) driftAll(
	cmd *cobra.Command, out string, check func(context.Context, *engine.Session, string) (*drift.Report, error),
) (reports report.Drifts, err error) {
	if out != "" {
		if out, err = filepath.Abs(a.path(out)); err != nil {
			return nil, err
		}
	}
	visits, err := visitAll(a, cmd, func(ctx context.Context, s *engine.Session) (*drift.Report, error) {
		return check(ctx, s, out)
	})
	for _, v := range visits {
		if v.result.Dir, reports = v.dir, append(reports, v.result); v.failure != "" { // only --out can fail a check
			err = cmp.Or(err, errReported)
		}
	}
	return reports, err
}

func (a *app) driftRenderer(format string, toStdout, recursive bool) (driftRenderer, error) {
	var style report.Style
	if toStdout {
		style = a.style(os.Stdout)
	}
	renderers := map[string]driftRenderer{
		"text":       func(w io.Writer, r report.Drifts) error { return report.DriftText(w, r[0], style) },
		"json":       func(w io.Writer, r report.Drifts) error { return report.DriftJSON(w, r[0]) },
		"markdown":   func(w io.Writer, r report.Drifts) error { return report.DriftMarkdown(w, r[0]) },
		"prometheus": func(w io.Writer, r report.Drifts) error { return report.DriftPrometheus(w, r...) },
	}
	if recursive {
		renderers["text"] = func(w io.Writer, r report.Drifts) error { return r.Text(w, style) }
		renderers["json"] = func(w io.Writer, r report.Drifts) error { return r.JSON(w) }
		renderers["markdown"] = func(w io.Writer, r report.Drifts) error { return r.Markdown(w) }
	}
	render, known := renderers[format]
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

func (a *app) writeDrift(reports report.Drifts, render driftRenderer, out string) error {
	if out == "" {
		return render(os.Stdout, reports)
	}
	var text bytes.Buffer
	if err := render(&text, reports); err != nil {
		return err
	}
	if err := maybe.WriteFile(a.path(out), text.Bytes(), 0o644); err != nil {
		return fmt.Errorf("--out %s: %w", out, err)
	}
	// The file may hold only gauges, so also say on standard error why the check failed.
	for _, r := range reports {
		if i := slices.IndexFunc(r.Findings, func(f drift.Finding) bool { return f.Kind == drift.Unreadable }); i >= 0 {
			return fmt.Errorf("not everything could be checked: %s", r.Findings[i].Detail)
		}
	}
	return nil
}
