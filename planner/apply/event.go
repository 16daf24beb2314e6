// Package apply runs the steps of a plan through the providers, and keeps state true at every moment.
package apply

import (
	"time"

	"github.com/slipway-dev/slipway/schemas"
)

// Event is news of a step that creates, updates or deletes an object.
type Event struct {
	Address schemas.Address
	Action  schemas.Action
	Phase   Phase
	Text    string        // for Progressed, Warned and Failed
	Elapsed time.Duration // since the step started
}

// Phase is what an Event says.
type Phase int

// The phases. A step that is Skipped never started, because one before it failed or the run was interrupted.
const (
	Started Phase = iota
	Progressed
	Warned
	Done
	Failed
	Skipped
)
