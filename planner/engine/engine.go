// Package engine runs each command from start to end. It alone joins the stages: spec, blueprint, state, providers,
// planner, checks and apply. It never prints or exits, and knows providers only by the interfaces here.
package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
	"github.com/slipway-dev/slipway/state"
)

// ErrInvalidSpec says that the spec has errors, which the UI has been given.
var ErrInvalidSpec = errors.New("the spec has errors, which `slipway validate` shows")

// Config holds a Session's inputs and dependencies.
type Config struct {
	// Spec says which folder to load, and with which variables and environment.
	Spec spec.Options
	// Version is that of Slipway, which plans record.
	Version string
	UI      UI
	// Connect builds the providers for a cluster.
	Connect func(kinds.Access) (Providers, error)
	// Shared opens the state in a bucket.
	Shared func(bucket, prefix, project, region string) (*state.Shared, error)
	// Abort stops the calls in flight. Cancelling a command's own context only keeps new steps from starting.
	Abort context.Context
}

// UI is the user's side of a command. Texts may hold control characters, so pass them through report.Clean.
type UI interface {
	// Diagnose shows the spec's warnings and errors.
	Diagnose(spec.Diagnostics)
	// Notice shows a line of progress, or a warning.
	Notice(text string)
	// Result shows part of the command's output.
	Result(text string) error
	// Show shows a plan.
	Show(*report.Review) error
	// Confirm fails unless the user answers yes.
	Confirm(ctx context.Context, question string) error
	// Watch begins to show the progress of a plan with that many steps.
	Watch(steps int) Progress
}

// Progress shows the steps of one plan as they run.
type Progress interface {
	Event(apply.Event)
	Announce(text string)
	Close()
}

// Session runs one command on one spec. Sessions share nothing, so several may run at once.
type Session struct {
	Config

	spec        *spec.Spec
	diagnostics spec.Diagnostics
	// namesKnown says that keepNames has run.
	namesKnown bool
	// asOf, if set, stops the clock, so that a saved plan is made again as of its own time.
	asOf time.Time
}

// New returns a Session. It reads nothing yet.
func New(config Config) *Session { return &Session{Config: config} }

func (s *Session) now() time.Time {
	if s.asOf.IsZero() {
		return time.Now()
	}
	return s.asOf
}

func (s *Session) noticef(format string, args ...any) { s.UI.Notice(fmt.Sprintf(format, args...)) }

func (s *Session) resultf(format string, args ...any) error {
	return s.UI.Result(fmt.Sprintf(format, args...))
}

// noticeMonitor is the schemas.Monitor of work that is not a step of a plan. It shows each line once.
type noticeMonitor struct {
	schemas.Unwatched
	ui    UI
	shown sync.Map
}

func (s *Session) noticeMonitor() *noticeMonitor { return &noticeMonitor{ui: s.UI} }

func (n *noticeMonitor) Progress(text string) {
	if _, again := n.shown.LoadOrStore(text, true); !again {
		n.ui.Notice(text)
	}
}
