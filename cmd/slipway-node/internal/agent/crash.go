package agent

import (
	"context"
	"fmt"
	"log"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/retry"
)

// crashingRuns is how many times a static pod has been started, during one wait, when it counts as crashing.
const crashingRuns = 3

// peersAreDown is what a joining etcd says as it exits while the first member restarts. That passes.
const peersAreDown = "cannot fetch cluster info from peer urls"

// whileRunning does some work, and ends it as soon as crashed finds that a program which it waits for keeps exiting.
func whileRunning(ctx context.Context, crashed, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	crash := make(chan error, 1)
	go func() {
		defer cancel()
		var err error
		for pause := time.Second; err == nil && retry.Sleep(ctx, pause); {
			began := time.Now()
			err = crashed(ctx)
			// On a machine that is short of CPU, looking must not slow down what it waits for.
			pause = min(max(time.Second, 30*time.Since(began)), 20*time.Second)
		}
		crash <- err
	}()
	err := work(ctx)
	cancel()
	if cause := <-crash; err != nil && cause != nil {
		return cause
	}
	return err
}

// crashError logs a program's last lines, so that the report has them, and returns the one that says the most.
func crashError(program string, lines []string) error {
	cause := "it wrote no log"
	for _, line := range lines {
		log.Print(program, ": ", line)
		if isError(line) || !isError(cause) {
			cause = line
		}
	}
	return fmt.Errorf("%s keeps exiting: %s", program, cause)
}

// fatalLine does not match "StorageError: ", which an API server logs whenever it is stopped early.
var fatalLine = regexp.MustCompile(`\bError: |^F\d{4} |command failed|"level":"fatal"|flag provided|invalid value`)

func isError(line string) bool { return fatalLine.MatchString(line) }

func (a *attempt) kubeletCrash(ctx context.Context) error {
	// If the host cannot tell, the boot's own waits still have their limits.
	if lines, _ := a.Host.KubeletCrash(ctx); len(lines) > 0 {
		return crashError("the kubelet", lines)
	}
	return nil
}

// podCrash returns a check for a static pod. The kubelet starts a new log for each run, and soon deletes old ones.
func (a *attempt) podCrash(pod string) func(context.Context) error {
	since, runs := time.Now(), map[string]map[string]bool{}
	return func(context.Context) error {
		for _, name := range a.Root.Glob("/var/log/pods/kube-system_" + pod + "-" + a.name + "_*/" + pod + "/*.log") {
			info, err := os.Stat(a.Root.Path(name))
			if err != nil || info.ModTime().Before(since) || info.Size() == 0 {
				continue
			}
			// A changed manifest is another pod, with another folder.
			folder := path.Dir(name)
			if runs[folder] == nil {
				runs[folder] = map[string]bool{}
			}
			if runs[folder][name] = true; len(runs[folder]) < crashingRuns {
				continue
			}
			lines := a.podLog(folder)
			if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, peersAreDown) }) {
				return crashError(pod, lines)
			}
			// The kubelet will delete the logs that say so, and the runs before now must not count then.
			since = time.Now()
			delete(runs, folder)
			break
		}
		return nil
	}
}

// podLog returns the lines of a container's logs that name an error, or else the last few.
func (a *attempt) podLog(folder string) []string {
	const window, shown = 256 << 10, 8
	var all, errors []string
	for _, name := range a.Root.Glob(folder + "/*.log") {
		for line := range strings.Lines(a.fileTail(name, window)) {
			// TIME STREAM FLAG TEXT. An indented text is part of a list of flags.
			fields := strings.SplitN(strings.TrimRight(line, "\n"), " ", 4)
			if len(fields) < 4 || fields[3] == "" || strings.HasPrefix(fields[3], " ") {
				continue
			}
			if all = append(all, fields[3]); isError(fields[3]) {
				errors = append(errors, fields[3])
			}
		}
	}
	if len(errors) > 0 {
		all = errors
	}
	return all[max(len(all)-shown, 0):]
}
