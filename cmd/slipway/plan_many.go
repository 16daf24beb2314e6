package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/planner/saved"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// planAll plans every cluster, and reports whether any has changes. With out, it saves all the plans in that one file.
func (a *app) planAll(
	cmd *cobra.Command, options engine.PlanOptions, out string, render func([]report.Outcome) error,
) (changes bool, err error) {
	type result struct {
		review *report.Review
		file   []byte
	}
	if len(options.Targets)+len(options.Replace) > 0 {
		return false, errors.New("--target and --replace are for one cluster: leave out --recursive, and use -C")
	}
	if out != "" {
		if options.Out, err = filepath.Abs(a.path(out)); err != nil {
			return false, err
		}
	}
	visits, err := visitAll(a, cmd, func(ctx context.Context, s *engine.Session) (r result, err error) {
		planned, err := s.Plan(ctx, options)
		if err == nil && out != "" {
			r.file, err = planned.Encode(ctx)
		}
		if err == nil {
			r.review = planned.Review
		}
		return r, err
	})
	if err != nil {
		return false, err
	}
	var outcomes []report.Outcome
	var files []report.One
	var failure error
	for _, v := range visits {
		outcomes = append(outcomes, report.Outcome{Dir: v.dir, Review: v.result.review, Error: v.failure})
		files = append(files, report.One{Dir: v.dir, Plan: v.result.file, Error: v.failure})
		if v.result.review == nil {
			failure = errReported
		} else {
			changes = changes || !v.result.review.Plan.Empty()
		}
	}
	if err = render(outcomes); err == nil && out != "" {
		err = a.savePlans(options.Out, files)
	}
	return changes, cmp.Or(err, failure)
}

// savePlans replaces only an empty file or other plans, since a run that failed has not said which files it needs.
func (a *app) savePlans(path string, plans []report.One) error {
	if old, err := os.Stat(path); err == nil && old.Size() > 0 {
		if _, _, err := a.readPlans(path); err != nil {
			return fmt.Errorf("--out %s is a file that holds no plans: name another", path)
		}
	}
	var data bytes.Buffer
	err := report.ManyJSON(&data, plans)
	if err == nil {
		err = maybe.WriteFile(path, data.Bytes(), 0o644)
	}
	if err != nil {
		return fmt.Errorf("cannot save the plans to %s: %w", path, err)
	}
	return nil
}

// readPlans reads a saved plan, or those of several clusters. Either result is nil.
func (a *app) readPlans(path string) (*saved.File, []report.One, error) {
	data, err := os.ReadFile(a.path(path))
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the saved plan: %w", err)
	}
	file, err := saved.Decode(data)
	if err == nil {
		return file, nil, nil
	}
	var many report.Many
	if text, _ := source.Text(data); json.Unmarshal([]byte(text), &many) != nil || len(many.Clusters) == 0 {
		return nil, nil, fmt.Errorf("%s %w", path, err)
	} else if many.FormatVersion != report.ManyVersion {
		return nil, nil, fmt.Errorf("%s has the format %q: upgrade Slipway", path, many.FormatVersion)
	}
	return nil, many.Clusters, nil
}

func outcomesOf(path string, plans []report.One) (outcomes []report.Outcome, err error) {
	for _, one := range plans {
		outcome := report.Outcome{Dir: one.Dir, Error: one.Error}
		if one.Error == "" {
			file, err := saved.Decode(one.Plan)
			if err != nil {
				return nil, fmt.Errorf("the plan for %s in %s %w", one.Dir, path, err)
			}
			outcome.Review = file.Review
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

// readPlan returns the saved plan for the spec's folder.
func (a *app) readPlan(path string) (*saved.File, error) {
	file, plans, err := a.readPlans(path)
	if plans == nil {
		return file, err
	}
	here, err := filepath.Abs(a.dir)
	if err != nil {
		return nil, err
	}
	plans = slices.DeleteFunc(plans, func(one report.One) bool {
		return one.Dir != "." && !strings.HasSuffix(here, string(filepath.Separator)+one.Dir)
	})
	if len(plans) == 0 {
		return nil, fmt.Errorf("%s has plans for other folders only: name the cluster's folder with -C", path)
	}
	own := slices.MaxFunc(plans, func(a, b report.One) int { return len(a.Dir) - len(b.Dir) })
	if own.Error != "" {
		return nil, fmt.Errorf("the plan for %s failed, so %s has none: plan again", own.Dir, path)
	}
	if file, err = saved.Decode(own.Plan); err != nil {
		return nil, fmt.Errorf("the plan for %s in %s %w", own.Dir, path, err)
	}
	return file, nil
}

func (a *app) validateAll(cmd *cobra.Command) error {
	visits, err := visitAll(a, cmd, func(ctx context.Context, s *engine.Session) (int, error) {
		return s.Validate(ctx)
	})
	if err != nil {
		return err
	}
	var dirs, verdicts []string
	for _, v := range visits {
		verdict := fmt.Sprintf("Valid: %d resources.", v.result)
		if v.failure != "" {
			verdict, err = "Failed.", errReported
		}
		dirs, verdicts = append(dirs, v.dir), append(verdicts, verdict)
	}
	return cmp.Or(report.Summary(os.Stdout, dirs, verdicts), err)
}
