package webhook_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/providers/webhook"
)

const secretPath, body = "/services/hunter2", `{"text": "drift"}`

func serve(t *testing.T, handle http.HandlerFunc) (*webhook.Webhook, *httptest.Server) {
	t.Parallel()
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return webhook.New(server.URL+secretPath, server.Client()), server
}

func TestOnlyAFailureThatMayPassIsTriedAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		statuses []int
		want     string
	}{
		"accepted":     {[]int{204}, ""},
		"rate limited": {[]int{429, 200}, ""},
		"refused":      {[]int{404}, "the webhook answered 404 Not Found, so the report was not posted"},
		"broken":       {[]int{500, 503, 502}, "the webhook answered 502 Bad Gateway, so the report was not posted"},
	} {
		t.Run(name, func(t *testing.T) {
			var posts atomic.Int32
			hook, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
				sent, _ := io.ReadAll(r.Body)
				got := strings.Join([]string{r.Method, r.URL.Path, r.Header.Get("Content-Type"), string(sent)}, " ")
				if got != "POST "+secretPath+" application/json "+body {
					t.Errorf("the server got %s", got)
				}
				http.Error(w, secretPath, c.statuses[int(posts.Add(1)-1)%len(c.statuses)])
			})
			got := ""
			if err := hook.Post(t.Context(), []byte(body)); err != nil {
				got = err.Error()
			}
			if got != c.want || int(posts.Load()) != len(c.statuses) {
				t.Errorf("got %q after %d posts, want %q after %d", got, posts.Load(), c.want, len(c.statuses))
			}
		})
	}
}

func TestRetryAfterIsObeyedUntilTheContextEnds(t *testing.T) {
	var posts atomic.Int32
	hook, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		posts.Add(1)
		w.Header().Set("Retry-After", "20")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 700*time.Millisecond)
	defer cancel()
	if err := hook.Post(ctx, []byte(body)); !errors.Is(err, context.DeadlineExceeded) || posts.Load() > 1 {
		t.Errorf("got %v after %d posts, want the deadline after one", err, posts.Load())
	}
}

func TestNoErrorQuotesTheURL(t *testing.T) {
	hangsUp, server := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	malformed := webhook.New(server.URL+secretPath+"%zz", server.Client())
	for want, hook := range map[string]*webhook.Webhook{"could not be reached": hangsUp, "cannot be used": malformed} {
		err := hook.Post(t.Context(), []byte(body))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secretPath) {
			t.Errorf("got %v, want %q without the URL", err, want)
		}
	}
}
