package agent

import (
	"context"
	"encoding/json"
	"log"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/google"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/retry"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	// writePause keeps within Cloud Storage's limit for writes to one object.
	writePause = time.Second
	// refreshEvery is how often a control-plane machine reports although nothing changed, in case the object was
	// deleted.
	refreshEvery = time.Minute
	repeatAfter  = time.Minute

	tailLines  = 15
	lineLength = 900
)

// reporter keeps the machine's report in the cluster's bucket. It never holds the boot up: a machine that cannot report
// still boots.
type reporter struct {
	tail    logTail
	changed chan struct{}

	mu     sync.Mutex
	report node.Report
	bucket google.Bucket
	role   node.Role
	id     string
	// told has the time at which each detail was last news.
	told map[string]time.Time
}

func newReporter() *reporter {
	return &reporter{changed: make(chan struct{}, 1), told: map[string]time.Time{}}
}

func (r *reporter) wake() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *reporter) sendTo(bucket google.Bucket, role node.Role, instanceID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bucket, r.role, r.id = bucket, role, instanceID
	r.wake()
}

// update edits the report. edit must replace a list, and not change it.
func (r *reporter) update(edit func(*node.Report)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.report
	if edit(&r.report); !reflect.DeepEqual(before, r.report) {
		r.wake()
	}
}

func (r *reporter) stage() node.Stage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.report.Stage
}

func (r *reporter) enter(stage node.Stage, detail string) {
	r.update(func(report *node.Report) {
		if report.Stage != stage {
			log.Print(stage)
		}
		report.Stage, report.Detail, report.FailedIn, report.Log = stage, detail, "", nil
	})
}

var digits = regexp.MustCompile(`\d+`)

// detail says why the stage takes long. A new count of milliseconds, or a new port, is no news. Nor is it when steps
// that run together keep failing in turns.
func (r *reporter) detail(text string) {
	text = oneLine(text)
	gist := digits.ReplaceAllString(text, "")
	r.update(func(report *node.Report) {
		maps.DeleteFunc(r.told, func(_ string, at time.Time) bool { return time.Since(at) > repeatAfter })
		_, told := r.told[gist]
		if gist == digits.ReplaceAllString(report.Detail, "") || told && report.Detail != "" {
			return
		}
		if report.Detail = text; text != "" {
			r.told[gist] = time.Now()
			log.Print(report.Stage, ": ", text)
		}
	})
}

func (r *reporter) fail(err error) {
	r.update(func(report *node.Report) {
		report.FailedIn, report.Log = report.Stage, r.tail.last()
		report.Stage, report.Detail = node.Failed, oneLine(err.Error())
		log.Print(report.Stage, " ", report.Detail)
	})
}

// publish writes the report whenever it has changed, until ctx ends.
func (r *reporter) publish(ctx context.Context) {
	var refresh <-chan time.Time
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
		case <-refresh:
		}
		r.mu.Lock()
		report, bucket, role, id := r.report, r.bucket, r.role, r.id
		r.mu.Unlock()
		if bucket.Name == "" {
			continue
		}
		report.Written = time.Now().UTC()
		data, _ := json.Marshal(report) // every Report encodes
		if err := bucket.PutJSON(ctx, role.ReportObject(id), data); err == nil {
			failures = 0
		} else {
			if failures++; failures == 1 {
				log.Print("cannot report: ", err)
			}
			r.wake()
		}
		if role == node.ControlPlane {
			refresh = time.After(refreshEvery)
		}
		retry.Sleep(ctx, writePause*time.Duration(min(max(failures, 1), 15)))
	}
}

func oneLine(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[:min(len(text), lineLength)], "")
}

// logTail is a writer that remembers the last lines of the log.
type logTail struct {
	mu    sync.Mutex
	lines []string
}

func (t *logTail) Write(entry []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for line := range strings.Lines(strings.TrimPrefix(string(entry), log.Prefix())) {
		t.lines = append(t.lines, oneLine(line))
	}
	t.lines = t.lines[max(len(t.lines)-tailLines, 0):]
	return len(entry), nil
}

func (t *logTail) last() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines)
}
