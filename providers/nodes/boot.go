package nodes

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/schemas"
)

// bootRetryDelay is how long a machine may take to try again after a failed boot.
const bootRetryDelay = 75 * time.Second

// bootWatch follows the boots that one step waits for.
type bootWatch struct {
	cloud instances
	// Until graceUntil, a failure that was there from the start is ignored: this apply may have just fixed its cause.
	graceUntil time.Time
	// seenNotFailed holds the machines whose next failure is new, and so gets no grace.
	seenNotFailed map[string]bool
	// firstUnready is the first machine that was not ready at the last check.
	firstUnready string
}

func (p *Provider) watchBoots(step schemas.Step) *bootWatch {
	w := &bootWatch{cloud: p.cloud, seenNotFailed: map[string]bool{}}
	if step.Again || step.Action == schemas.Update {
		w.graceUntil = time.Now().Add(bootRetryDelay)
	}
	return w
}

// check returns the stages of the machines that are not ready, or an error if one has failed.
func (w *bootWatch) check(ctx context.Context, machines []machine) (status string, err error) {
	var stages []string
	w.firstUnready = ""
	for _, m := range machines {
		switch {
		case m.stage() != stageFailed:
			w.seenNotFailed[m.id] = true
		case w.seenNotFailed[m.id] || time.Now().After(w.graceUntil):
			return "", fmt.Errorf("%s failed to boot: %s%s", m.name(), m.stageDetail(), w.serialLog(ctx, m.id))
		}
		if m.stage() != stageReady {
			w.firstUnready = cmp.Or(w.firstUnready, m.id)
			stages = append(stages, m.name()+": "+m.bootStatus())
		}
	}
	return strings.Join(stages, "; "), nil
}

// explainTimeout adds the serial log of an unready machine to a timeout. Other errors pass unchanged.
func (w *bootWatch) explainTimeout(ctx context.Context, err error) error {
	if isTimeout(err) && w.firstUnready != "" {
		return fmt.Errorf("%w%s", err, w.serialLog(ctx, w.firstUnready))
	}
	return err
}

func (w *bootWatch) serialLog(ctx context.Context, id string) string {
	tail, err := w.cloud.SerialTail(ctx, id, 15)
	if err != nil {
		return "\nIts serial log cannot be read: " + err.Error()
	}
	if tail = strings.TrimSpace(tail); tail == "" {
		return "\nThe serial log of " + path.Base(id) + " is empty."
	}
	return "\nThe serial log of " + path.Base(id) + " ends:\n  " + strings.ReplaceAll(tail, "\n", "\n  ")
}
