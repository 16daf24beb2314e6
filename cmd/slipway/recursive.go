package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// clustersAtOnce is high since a run mostly waits for Google.
const clustersAtOnce = 10

func recursiveFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("recursive", false, "run for every cluster in this folder or below it, several at a time")
}

// visit is one cluster of a recursive run.
type visit[T any] struct {
	dir    string
	result T
	// failure is all that the run said, if it failed.
	failure string
}

// visitAll runs a command for each cluster. It prints what each said, once all have ended.
func visitAll[T any](
	a *app, cmd *cobra.Command, run func(context.Context, *engine.Session) (T, error),
) ([]visit[T], error) {
	dirs, err := spec.FindRoots(a.dir)
	if err != nil {
		return nil, fmt.Errorf("cannot look for clusters: %w", err)
	} else if len(dirs) == 0 {
		return nil, errors.New("no folder here or below is a cluster's root: name the top folder with -C")
	}
	top, err := filepath.Abs(a.dir)
	if err != nil {
		return nil, err
	}
	visits, logs := make([]visit[T], len(dirs)), make([]quietUI, len(dirs))
	var runs errgroup.Group
	runs.SetLimit(clustersAtOnce)
	for i, dir := range dirs {
		runs.Go(func() error {
			own := a.in(top, dir)
			logs[i].app = own
			result, err := run(cmd.Context(), own.session(cmd, &logs[i]))
			if visits[i] = (visit[T]{dir: dir, result: result}); err != nil {
				writeErrors(&logs[i].said, err)
				visits[i].failure = logs[i].said.String()
			}
			return nil
		})
	}
	_ = runs.Wait() // each visit has its own failure
	for i := range logs {
		if said := &logs[i].said; said.Len() > 0 {
			fmt.Fprintf(os.Stderr, "%s%s\n", report.Heading(dirs[i]), said)
		}
	}
	return visits, cmd.Context().Err()
}

// in returns the app for a folder below top. The files that the flags name stay where they are.
func (a *app) in(top, dir string) *app {
	own := *a
	own.dir, own.vars = filepath.Join(top, dir), nil
	for _, v := range a.vars {
		if v.File != "" && v.File[0] != '~' {
			v.File = engine.Path(top, v.File)
		}
		own.vars = append(own.vars, v)
	}
	return &own
}

// quietUI keeps what one of several runs says, so that their lines do not mix.
type quietUI struct {
	*app
	mu   sync.Mutex
	said bytes.Buffer
}

func (q *quietUI) Diagnose(diags spec.Diagnostics) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if diags.Write(&q.said, false); diags.Runaway {
		go exitIfMemoryRunsOut(q.dir)
	}
}

func (q *quietUI) Notice(text string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.said.WriteString(report.Clean(text) + "\n")
}

// exitIfMemoryRunsOut lets the other clusters finish beside a template that cannot be stopped, if they can.
func exitIfMemoryRunsOut(dir string) {
	used := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for range time.Tick(10 * time.Millisecond) {
		if metrics.Read(used); used[0].Value.Uint64() > 4<<30 || used[1].Value.Uint64() > 700<<20 {
			writeErrors(os.Stderr, fmt.Errorf("a chart or a kustomization of %s takes memory without end", dir))
			os.Exit(1)
		}
	}
}
