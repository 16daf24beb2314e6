package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"
)

// sample is what one command cost.
type sample struct {
	Wall, CPU time.Duration
	Memory    int64 // the peak of its largest process, in bytes
	requests  int
}

const meterCommand = "meter"

// meter runs the rest of the command line, and prints its sample. It is a process of its own because Linux counts
// a parent's memory into its child's peak, and the benchmark's holds the sandbox.
func meter(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr, cmd.Cancel = os.Stderr, os.Stderr, func() error {
		return cmd.Process.Signal(syscall.SIGTERM)
	}
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return err
	}
	ended := cmd.ProcessState
	s := sample{
		Wall: time.Since(began), CPU: ended.UserTime() + ended.SystemTime(),
		Memory: ended.SysUsage().(*syscall.Rusage).Maxrss,
	}
	if runtime.GOOS != "darwin" {
		s.Memory *= 1024
	}
	return json.NewEncoder(os.Stdout).Encode(s)
}

// measure runs a command, which must exit with 0. What it prints goes to a file, which costs no reader's time.
func (b *bench) measure(cmd *exec.Cmd) (s sample, err error) {
	self, err := os.Executable()
	if err != nil {
		return s, err
	}
	log, err := os.Create(filepath.Join(b.dir, "output"))
	if err != nil {
		return s, err
	}
	defer func() { _ = log.Close() }()
	metered := exec.CommandContext(b.ctx, self, append([]string{meterCommand, cmd.Path}, cmd.Args[1:]...)...)
	metered.Dir, metered.Env, metered.Stderr = cmd.Dir, cmd.Env, log
	metered.Cancel = func() error { return metered.Process.Signal(syscall.SIGTERM) }
	runtime.GC() // or the sandbox would collect the last command's garbage during this one
	output, err := metered.Output()
	if err != nil {
		const shown = 3000
		printed, _ := os.ReadFile(log.Name())
		return s, fmt.Errorf("%.200s:\n%s", cmd, bytes.TrimSpace(printed[max(0, len(printed)-shown):]))
	}
	return s, json.Unmarshal(output, &s)
}

// alternate runs the sides in turn, so that a change in the machine's load affects them all. A side that has used up
// its time budget skips the later rounds.
func alternate[T any](b *bench, sides ...func() (T, error)) ([][]T, error) {
	results, spent := make([][]T, len(sides)), make([]time.Duration, len(sides))
	for round := range b.runs {
		for i, side := range sides {
			if round > 0 && spent[i] >= b.budget {
				continue
			}
			began := time.Now()
			result, err := side()
			if err != nil {
				return nil, err
			}
			results[i], spent[i] = append(results[i], result), spent[i]+time.Since(began)
		}
	}
	return results, nil
}

// figure is the medians of some samples.
type figure struct {
	sample
	runs int
}

func medians(samples []sample) figure {
	return figure{sample{
		Wall:     median(samples, func(s sample) time.Duration { return s.Wall }),
		CPU:      median(samples, func(s sample) time.Duration { return s.CPU }),
		Memory:   median(samples, func(s sample) int64 { return s.Memory }),
		requests: median(samples, func(s sample) int { return s.requests }),
	}, len(samples)}
}

func median[T any, N ~int | ~int64](items []T, of func(T) N) N {
	values := make([]N, len(items))
	for i, item := range items {
		values[i] = of(item)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// compare alternates two sides, and returns their medians.
func (b *bench) compare(first, second func() (sample, error)) (_, _ figure, err error) {
	samples, err := alternate(b, first, second)
	if err != nil {
		return figure{}, figure{}, err
	}
	return medians(samples[0]), medians(samples[1]), nil
}
