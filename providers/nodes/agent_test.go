package nodes

import (
	"cmp"
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/node"
)

// mailbox is a machine's metadata and report. An answer without an ID gets that of the request.
type mailbox struct {
	answer   node.Answer
	requests []string
}

func (m *mailbox) setRequest(ctx context.Context, _, _, text string) error {
	if ctx.Err() == nil {
		m.requests = append(m.requests, text)
	}
	return ctx.Err()
}

func (m *mailbox) machine(context.Context, string) (machine, error) {
	request, _ := node.ParseRequest(m.requests[0])
	m.answer.ID = cmp.Or(m.answer.ID, request.ID)
	return machine{report: node.Report{Answer: m.answer}}, nil
}

func TestARequestIsMatchedToItsAnswerAndAlwaysWithdrawn(t *testing.T) {
	for _, tc := range []struct {
		name        string
		answer      node.Answer
		limit       time.Duration
		result, err string
	}{
		{"ok", node.Answer{}, time.Minute, "", ""},
		{"a result", node.Answer{Result: "etcd/x.db"}, time.Minute, "etcd/x.db", ""},
		{"a refusal", node.Answer{Error: "no quorum"}, time.Minute, "", `cp-0 refused "hold": no quorum`},
		{
			"an earlier request's answer", node.Answer{ID: "1"}, time.Minute, "",
			`gave up after 1m0s: waiting for cp-0 to answer "hold"`,
		},
		{"a cancelled context", node.Answer{ID: "1"}, 2 * time.Hour, "", "context deadline exceeded"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				box := &mailbox{answer: tc.answer}
				agent := metadataAgent{box.setRequest, box.machine}
				result, err := agent.ask(ctx, schemas.Unwatched{}, tc.limit, "x/cp-0", node.Hold, "a")
				wantErr(t, err, tc.err)
				wantEqual(t, "the result", result, tc.result)
				if len(box.requests) != 2 || !strings.HasSuffix(box.requests[0], " hold a") || box.requests[1] != "" {
					t.Errorf("the metadata was set to %q", box.requests)
				}
			})
		})
	}
}

func TestPollsSlowDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var times []time.Time
		err := poll(t.Context(), schemas.Unwatched{}, 20*time.Minute, func() (string, error) {
			times = append(times, time.Now())
			return "waiting", nil
		})
		wantErr(t, err, "gave up after 20m0s: waiting")
		wantEqual(t, "the first pause", times[1].Sub(times[0]), 200*time.Millisecond)
		wantEqual(t, "the last pause", times[len(times)-1].Sub(times[len(times)-2]), 5*time.Second)
	})
}
