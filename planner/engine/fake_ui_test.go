package engine_test

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas/spec"
)

var errDeclined = errors.New("the user said no")

// recorder is a UI that keeps all that it is shown.
type recorder struct {
	mu   sync.Mutex
	text strings.Builder
	// agrees is its answer to every question.
	agrees bool
}

func (r *recorder) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.Write(text)
}

func (r *recorder) Diagnose(diags spec.Diagnostics)  { diags.Write(r, false) }
func (r *recorder) Notice(text string)               { _ = r.Result(text + "\n") }
func (r *recorder) Result(text string) error         { return errorOf(r.Write([]byte(text))) }
func (r *recorder) Show(review *report.Review) error { return review.Text(r, report.Style{}) }
func (r *recorder) Watch(int) engine.Progress        { return r }
func (r *recorder) Event(apply.Event)                {}
func (r *recorder) Announce(text string)             { r.Notice(text) }
func (r *recorder) Close()                           {}

func (r *recorder) Confirm(_ context.Context, question string) error {
	if r.Notice(question); !r.agrees {
		return errDeclined
	}
	return nil
}
