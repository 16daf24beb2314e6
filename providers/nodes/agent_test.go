package nodes

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
)

// mailbox is a machine's metadata and guest attributes. It reports answer, with the request's id in place of "ID".
type mailbox struct {
	answer   string
	requests []string
}

func (m *mailbox) SetRequest(ctx context.Context, _, text string) error {
	if ctx.Err() == nil {
		m.requests = append(m.requests, text)
	}
	return ctx.Err()
}

func (m *mailbox) Machine(context.Context, string) (gce.Machine, error) {
	id, _, _ := strings.Cut(m.requests[0], " ")
	return gce.Machine{Reports: map[string]string{"answer": strings.Replace(m.answer, "ID", id, 1)}}, nil
}

func TestARequestIsMatchedToItsAnswerAndAlwaysWithdrawn(t *testing.T) {
	for _, tc := range []struct {
		name, answer string
		limit        time.Duration
		result, err  string
	}{
		{"ok", "ID ok", time.Minute, "", ""},
		{"a result", "ID ok etcd/x.db ", time.Minute, "etcd/x.db", ""},
		{"a refusal", "ID error no quorum", time.Minute, "", `cp-0 refused "hold": no quorum`},
		{"a word that starts with ok", "ID okay", time.Minute, "", `cp-0 refused "hold": okay`},
		{
			"an earlier request's answer", "1 ok", time.Minute, "",
			`gave up after 1m0s: waiting for cp-0 to answer "hold"`,
		},
		{"a cancelled context", "", 2 * time.Hour, "", "context deadline exceeded"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				box := &mailbox{answer: tc.answer}
				result, err := metadataAgent{box}.ask(ctx, schemas.Unwatched{}, tc.limit, "x/cp-0", requestHold("a"))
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
