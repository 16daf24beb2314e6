package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/planner/apply"
	"github.com/slipway-dev/slipway/schemas"
)

const (
	redrawEvery   = 100 * time.Millisecond
	reminderEvery = 30 * time.Second
	shownSteps    = 5
	defaultWidth  = 80
	// failureWidth keeps a failure short, since the errors are printed whole when the run ends.
	failureWidth = 120
)

var verbs = map[schemas.Action]struct{ doing, done string }{
	schemas.Create:  {"creating", "created"},
	schemas.Replace: {"replacing", "replaced"},
	schemas.Update:  {"updating", "updated"},
	schemas.Delete:  {"deleting", "deleted"},
	schemas.Empty:   {"emptying", "emptied"},
	schemas.Forget:  {"forgetting", "forgotten"},
}

// Progress shows an apply as it runs. Its methods may be called concurrently. It ignores a writer's errors, since
// a broken display must not stop an apply.
type Progress struct {
	w     io.Writer
	total int
	live  bool
	width func() int
	stop  func()

	mu                    sync.Mutex
	pending               printer        // lines that have yet to be written
	running               []*runningStep // oldest first
	done, failed, skipped int
	drawn                 []string // the block at the bottom of the terminal
}

type runningStep struct {
	address           schemas.Address
	action            schemas.Action
	text              string
	started, reminded time.Time
}

// NewProgress starts showing a run of total steps. When live, w is a terminal of that width, and nothing else may
// write to it until Close.
func NewProgress(w io.Writer, total int, live bool, width func() int, style Style) *Progress {
	p := &Progress{w: w, total: total, live: live, width: width, pending: printer{Style: style}}
	interval := time.Second
	if live {
		interval = redrawEvery
	}
	quit := make(chan struct{})
	var ticking sync.WaitGroup
	ticking.Go(func() {
		for {
			select {
			case <-time.After(interval):
				p.tick()
			case <-quit:
				return
			}
		}
	})
	p.stop = sync.OnceFunc(func() {
		close(quit)
		ticking.Wait()
		p.finish()
	})
	return p
}

// Close writes the remaining lines, and erases the live block. A second call does nothing.
func (p *Progress) Close() { p.stop() }

// Event shows an event of a step.
func (p *Progress) Event(e apply.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := -1
	if e.Phase != apply.Started && e.Phase != apply.Skipped {
		i = slices.IndexFunc(p.running, func(s *runningStep) bool {
			return s.address == e.Address && s.action == e.Action
		})
	}
	verb := verbs[e.Action]
	switch e.Phase {
	case apply.Started:
		now := time.Now()
		p.running = append(p.running, &runningStep{address: e.Address, action: e.Action, started: now, reminded: now})
		if !p.live {
			p.say(e.Address, plain.of(verb.doing))
		}
	case apply.Progressed:
		if i < 0 || p.running[i].text == e.Text {
			return
		}
		p.running[i].text = e.Text
		if !p.live && e.Text != "" {
			p.say(e.Address, plain.of(e.Text))
		}
	case apply.Warned:
		p.say(e.Address, yellow.of("warning: "+e.Text))
	case apply.Done:
		p.done++
		p.say(e.Address, green.of(verb.done), plain.of(" in "+duration(e.Elapsed)))
	case apply.Failed:
		p.failed++
		cause, _, _ := strings.Cut(e.Text, "\n")
		p.say(e.Address, red.of("failed"),
			plain.of(" after "+duration(e.Elapsed)+prefixed(": ", fit(cause, failureWidth))))
	case apply.Skipped:
		p.skipped++
	}
	if i >= 0 && (e.Phase == apply.Done || e.Phase == apply.Failed) {
		p.running = slices.Delete(p.running, i, i+1)
	}
	if !p.live {
		p.draw(nil)
	}
}

// Announce writes a line above the live block. A line written directly to the terminal would be erased with the block.
func (p *Progress) Announce(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending.line(0, yellow.of(text))
	p.draw(p.drawn)
}

func (p *Progress) say(address schemas.Address, spans ...span) {
	p.pending.line(0, append([]span{plain.of(address.String() + ": ")}, spans...)...)
}

func (p *Progress) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.live {
		p.draw(p.status())
		return
	}
	for _, step := range p.running {
		if time.Since(step.reminded) >= reminderEvery {
			step.reminded = step.reminded.Add(time.Since(step.reminded).Truncate(reminderEvery))
			p.say(step.address,
				plain.of("still "+verbs[step.action].doing+" after "+step.age()+prefixed(": ", step.text)))
		}
	}
	p.draw(nil)
}

func (s *runningStep) age() string { return time.Since(s.started).Truncate(time.Second).String() }

// status returns the live block. Its lines must not wrap, or erasing the block would leave some behind.
func (p *Progress) status() []string {
	tally := func(n int, what string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf("%d %s", n, what)
	}
	lines := []string{joinPhrases(fmt.Sprintf("%d of %d done", p.done, p.total),
		tally(len(p.running), "running"), tally(p.failed, "failed"), tally(p.skipped, "skipped"))}
	for _, step := range p.running[:min(len(p.running), shownSteps)] {
		lines = append(lines, fmt.Sprintf("  %5s %s %s%s", step.age(), verbs[step.action].doing, step.address,
			prefixed(": ", step.text)))
	}
	width := defaultWidth
	if p.width != nil {
		if measured := p.width(); measured > 0 {
			width = measured
		}
	}
	for i, line := range lines {
		lines[i] = fit(line, width-1) // some terminals wrap as soon as the last column is filled
	}
	return lines
}

// draw erases the block, writes the pending lines, and puts a new block below them.
func (p *Progress) draw(status []string) {
	if p.pending.out.Len() == 0 && slices.Equal(status, p.drawn) {
		return
	}
	var erase string
	if len(p.drawn) > 0 {
		erase = fmt.Sprintf("\r\x1b[%dA\x1b[J", len(p.drawn))
	}
	for _, line := range status {
		p.pending.line(0, faint.of(line))
	}
	_, _ = io.WriteString(p.w, erase+p.pending.out.String())
	p.pending.out.Reset()
	p.drawn = status
}

func (p *Progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.skipped > 0 {
		p.pending.line(0, yellow.of(count(p.skipped, "step")+" skipped."))
	}
	p.draw(nil)
}

func duration(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// fit cleans a text and cuts it to a number of columns.
func fit(text string, columns int) string {
	ellipsis := strings.Repeat(".", min(columns, 3))
	return terminal.Truncate(strings.ReplaceAll(oneLine(text), "\t", " "), columns, ellipsis)
}
