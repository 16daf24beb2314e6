package gce

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachClassOfErrorIsRetriedForItsBudget(t *testing.T) {
	for _, tc := range []struct {
		name       string
		err        error
		iamChanged bool
		want       time.Duration
	}{
		{"an outage", &refusal{status: http.StatusServiceUnavailable}, false, 3 * time.Minute},
		{"a rate limit", &refusal{status: 403, reasons: []string{"rateLimitExceeded"}}, false, 3 * time.Minute},
		{"a denial", &refusal{status: http.StatusForbidden}, false, 0},
		{"a denial after a new grant", &refusal{status: http.StatusForbidden}, true, 3 * time.Minute},
		{
			"in use", &refusal{status: 400, reasons: []string{"RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"}}, false,
			30 * time.Second,
		},
		{"an incomplete list", errIncomplete, false, 6 * time.Second},
		{"a stock-out", &refusal{status: 503, reasons: []string{"ZONE_RESOURCE_POOL_EXHAUSTED"}}, false, 0},
		{"a bad request", &refusal{status: http.StatusBadRequest}, true, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, began := &Provider{patience: defaultPatience}, time.Now()
				if tc.iamChanged {
					p.noteIAMChange()
				}
				err := p.retry(t.Context(), call{"compute.networks.get", "x"}, func() error { return tc.err })
				if took := time.Since(began); took != tc.want || !errors.Is(err, tc.err) {
					t.Errorf("after %s, want %s: %v", took, tc.want, err)
				}
			})
		})
	}
}

func TestAPollSlowsDownAndSaysWhenItGaveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		err := poll(t.Context(), "x", func(context.Context) (bool, error) {
			calls++
			return false, nil
		})
		pause := 45 * time.Minute / time.Duration(calls)
		if fmt.Sprint(err) != "waiting on x: gave up after 45m0s" ||
			pause < 1500*time.Millisecond || pause > 2*time.Second {
			t.Errorf("with a mean pause of %s: %v", pause, err)
		}
	})
}
