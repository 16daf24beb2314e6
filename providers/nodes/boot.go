package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
)

// The stages of a boot that matter here. docs/boot.md has them all.
const (
	stageBlank  = "waiting-for-etcd"
	stageReady  = "ready"
	stageFailed = "failed"
)

// retryPause is how long a machine may take to try again after a failed boot.
const retryPause = 75 * time.Second

type machine struct {
	id string
	gce.Machine
}

func (p *Provider) machines(ctx context.Context, ids []string) ([]machine, error) {
	return each(ctx, ids, func(ctx context.Context, id string) (machine, error) {
		m, err := p.cloud.Machine(ctx, id)
		return machine{id, m}, err
	})
}

func (m machine) name() string { return path.Base(m.id) }

// boot returns the stage and its detail.
func (m machine) boot() string {
	switch {
	case !m.Exists:
		return "missing"
	case !m.Running:
		return "not running"
	}
	return cmp.Or(m.Reports["boot"], "booting")
}

func (m machine) stage() string {
	stage, _, _ := strings.Cut(m.boot(), " ")
	return stage
}

// bootWatch follows the boots of one step.
type bootWatch struct {
	cloud *gce.Provider
	// A failure that is there from the start may be one whose cause this very apply has mended.
	graceUntil time.Time
	seenWell   map[string]bool
	// slowest is the first machine that was not ready when last seen.
	slowest string
}

func (p *Provider) watch(step schemas.Step) *bootWatch {
	w := &bootWatch{cloud: p.cloud, seenWell: map[string]bool{}}
	if step.Again || step.Action == schemas.Update {
		w.graceUntil = time.Now().Add(retryPause)
	}
	return w
}

// check returns the stages of the machines that are not ready, or the cause if one has failed.
func (w *bootWatch) check(ctx context.Context, machines []machine) (status string, err error) {
	var stages []string
	w.slowest = ""
	for _, m := range machines {
		switch {
		case m.stage() != stageFailed:
			w.seenWell[m.id] = true
		case w.seenWell[m.id] || time.Now().After(w.graceUntil):
			cause := strings.TrimPrefix(m.boot(), stageFailed+" ")
			return "", fmt.Errorf("%s failed to boot: %s%s", m.name(), cause, w.serial(ctx, m.id))
		}
		if m.stage() != stageReady {
			w.slowest = cmp.Or(w.slowest, m.id)
			stages = append(stages, m.name()+": "+m.boot())
		}
	}
	return strings.Join(stages, "; "), nil
}

// explain adds the serial log to a time-out.
func (w *bootWatch) explain(ctx context.Context, err error) error {
	if errors.As(err, &timeoutError{}) && w.slowest != "" {
		return fmt.Errorf("%w%s", err, w.serial(ctx, w.slowest))
	}
	return err
}

func (w *bootWatch) serial(ctx context.Context, id string) string {
	tail, err := w.cloud.SerialTail(ctx, id, 15)
	if err != nil {
		return "\nIts serial log cannot be read: " + err.Error()
	}
	if tail = strings.TrimSpace(tail); tail == "" {
		return "\nThe serial log of " + path.Base(id) + " is empty."
	}
	return "\nThe serial log of " + path.Base(id) + " ends:\n  " + strings.ReplaceAll(tail, "\n", "\n  ")
}
