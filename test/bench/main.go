// Command bench measures slipway beside its peers, and prints the table of its README.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// row is one set-up, which may give several lines of the table.
type row struct {
	name string
	run  func(*bench) ([]line, error)
}

var rows = []row{
	{"plan-1000", planOfManyRules}, {"plan-40", planOfFewRules}, {"create", createRules}, {"objects", planOfObjects},
	{"bundle", planOfBundle}, {"chart", planOfChart}, {"recursive", planOfManyClusters},
	{"production", createProduction}, {"running", planOfRunningCluster}, {"rollout", rollPool},
	{"flat", scale(flat)}, {"chained", scale(chained)}, {"crossed", scale(crossed)}, {"drift", driftOfFleet},
}

// bench is what all rows share.
type bench struct {
	ctx                    context.Context
	slipway, bundle, chart string
	runs                   int
	budget                 time.Duration
	dir                    string // is removed when the row ends
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	run := runRows
	if len(os.Args) > 2 && os.Args[1] == meterCommand {
		run = meter
	}
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runRows(ctx context.Context) (err error) {
	b := &bench{ctx: ctx}
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	chosen := flag.String("rows", "", "only the rows with these `NAMES`, of "+strings.Join(names, ","))
	flag.StringVar(&b.slipway, "slipway", "bin/slipway", "the `PROGRAM` to measure")
	flag.StringVar(&b.bundle, "bundle", "../shared/reference/bundles/kube-prometheus.tar.gz",
		"an `ARCHIVE` with the manifests of kube-prometheus, in a folder of that name")
	flag.StringVar(&b.chart, "chart", "", "an `ARCHIVE` of the chart kube-prometheus-stack, as `helm pull` gives it")
	flag.IntVar(&b.runs, "runs", 5, "how often to run each side of a row")
	flag.DurationVar(&b.budget, "budget", 25*time.Second, "start no more runs of a side once they have taken this long")
	flag.Parse()
	if b.runs < 1 || flag.NArg() > 0 {
		return errors.New("give -runs 1 or more, and name rows with -rows")
	}
	wanted := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "chart" && b.chart == "" })
	if *chosen != "" {
		wanted = strings.Split(*chosen, ",")
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no row %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	if b.slipway, err = filepath.Abs(b.slipway); err != nil {
		return err
	}
	if b.bundle, err = filepath.Abs(b.bundle); err != nil {
		return err
	}

	t := table{host: describeHost(), runs: b.runs, budget: b.budget}
	var failures []error
	for _, r := range rows {
		if !slices.Contains(wanted, r.name) || ctx.Err() != nil {
			continue
		}
		fmt.Fprintf(os.Stderr, "%s...\n", r.name)
		began := time.Now()
		lines, err := b.runRow(r)
		if err != nil {
			lines, failures = []line{{work: "Could not be measured", result: "**failed**"}}, append(failures,
				fmt.Errorf("%s: %w", r.name, err))
		}
		fmt.Fprintf(os.Stderr, "%s%s took %s\n", t.add(r.name, lines), r.name, time.Since(began).Round(time.Second))
	}
	_, err = fmt.Print(t.String())
	return errors.Join(append(failures, err)...)
}

func (b *bench) runRow(r row) (_ []line, err error) {
	if b.dir, err = os.MkdirTemp("", "slipway-bench-"); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	return r.run(b)
}
