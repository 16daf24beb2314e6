package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	// bootRetryDelay is how long a machine may take to try again after a failed boot.
	bootRetryDelay = 75 * time.Second
	// serialEvery is how often the serial log of a machine that does not report is searched for a failure.
	serialEvery = 10 * time.Second
	// logLines is how much of a serial log an error shows, and searchedLines how much of it is searched.
	logLines, searchedLines = 15, 200
	// keepsExiting follows a program's name in the agent's report.
	keepsExiting = " keeps exiting"
)

// bootWatch follows the boots that one step waits for.
type bootWatch struct {
	cloud instances
	// Until graceUntil, a failure that was there from the start is ignored: this apply may have just fixed its cause.
	graceUntil time.Time
	// seenNotFailed holds the machines whose next failure is new, and so gets no grace.
	seenNotFailed map[string]bool
	// firstUnready is the first machine that was not ready at the last check.
	firstUnready *machine
	// serialDue holds when to search the serial log of each machine that has no report.
	serialDue map[string]time.Time
}

func (p *Provider) watchBoots(step schemas.Step) *bootWatch {
	w := &bootWatch{cloud: p.cloud, seenNotFailed: map[string]bool{}, serialDue: map[string]time.Time{}}
	if step.Again || step.Action == schemas.Update {
		w.graceUntil = time.Now().Add(bootRetryDelay)
	}
	return w
}

// check returns the stages of the machines that are not ready, or an error if one has failed.
func (w *bootWatch) check(ctx context.Context, machines []machine) (status string, err error) {
	var stages []string
	w.firstUnready = nil
	for _, m := range machines {
		if m.stage() == booting {
			m.report = w.searchSerial(ctx, m.id)
		}
		switch {
		case m.stage() != node.Failed:
			w.seenNotFailed[m.id] = true
		case w.seenNotFailed[m.id] || time.Now().After(w.graceUntil):
			return "", w.failure(ctx, m)
		}
		if m.stage() != node.Ready {
			w.firstUnready = cmp.Or(w.firstUnready, &m)
			stages = append(stages, m.name()+": "+m.bootStatus())
		}
	}
	return strings.Join(stages, "; "), nil
}

// searchSerial returns a failure that a machine could not report, as when it cannot fetch the agent.
func (w *bootWatch) searchSerial(ctx context.Context, id string) (report node.Report) {
	due, seen := w.serialDue[id]
	if seen && time.Now().Before(due) {
		return report
	}
	if w.serialDue[id] = time.Now().Add(serialEvery); !seen {
		return report
	}
	tail, _ := w.cloud.SerialTail(ctx, id, searchedLines) // one that cannot be read shows no failure
	last, _, _ := strings.Cut(tail[max(strings.LastIndex(tail, node.LogPrefix), 0):], "\n")
	if cause, failed := strings.CutPrefix(last, node.LogPrefix+string(node.Failed)+" "); failed {
		report.Stage, report.Detail = node.Failed, cause
	}
	return report
}

// failure gives the stage in which a boot failed, its cause, and the last lines of its log.
func (w *bootWatch) failure(ctx context.Context, m machine) error {
	var stage, log string
	if m.report.FailedIn != "" {
		stage = fmt.Sprintf(" in the stage %q", m.report.FailedIn)
	}
	if log = "\nIts log ends:\n  " + strings.Join(m.report.Log, "\n  "); len(m.report.Log) == 0 {
		log = w.serialLog(ctx, m.id)
	}
	return errors.New(gce.Printable(fmt.Sprintf("%s failed to boot%s: %s%s\nNext: %s", m.name(), stage, m.report.Detail,
		log, bootAdvice(m))))
}

// explainTimeout adds the serial log of an unready machine to a timeout. Other errors pass unchanged.
func (w *bootWatch) explainTimeout(ctx context.Context, err error) error {
	if isTimeout(err) && w.firstUnready != nil {
		return fmt.Errorf("%w%s\nNext: %s", err, w.serialLog(ctx, w.firstUnready.id), bootAdvice(*w.firstUnready))
	}
	return err
}

func (w *bootWatch) serialLog(ctx context.Context, id string) string {
	tail, err := w.cloud.SerialTail(ctx, id, logLines)
	if err != nil {
		return "\nIts serial log cannot be read: " + err.Error()
	}
	if tail = strings.TrimSpace(tail); tail == "" {
		return "\nThe serial log of " + path.Base(id) + " is empty."
	}
	return "\nThe serial log of " + path.Base(id) + " ends:\n  " + strings.ReplaceAll(tail, "\n", "\n  ")
}

// bootAdvice names the log that says more of a boot's trouble, and the settings that are behind such trouble.
func bootAdvice(m machine) string {
	logs := "slipway logs " + m.name()
	program, _, exits := strings.Cut(m.report.Detail, keepsExiting)
	switch {
	case exits && program == "the kubelet":
		return logs + " --unit kubelet; check kubelet_flags and kubelet_config in the spec"
	case exits && slices.Contains(node.Pods, program):
		return logs + " --unit " + program + "; check control_plane.extra_flags in the spec"
	case strings.Contains(m.report.Detail, "downloading "):
		return logs + "; check control_plane.downloads in the spec, and that the machine can reach that URL"
	}
	return logs
}
