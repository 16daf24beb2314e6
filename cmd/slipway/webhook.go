package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/slipway-dev/slipway/planner/drift"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/gce"
)

const webhookVariable = "SLIPWAY_WEBHOOK_URL"

// webhook posts drift reports. Its URL is a secret, so no error quotes the URL, the transport or the server.
type webhook struct {
	url    string
	client *http.Client
}

// newWebhook returns nil if there is none.
func newWebhook(flag string) (*webhook, error) {
	address := cmp.Or(flag, os.Getenv(webhookVariable))
	parsed, err := url.Parse(address)
	switch {
	case address == "":
		return nil, nil
	case err != nil || parsed.Host == "" || parsed.Scheme != "https" && (parsed.Scheme != "http" || !gce.IsLoopback(address)):
		return nil, errors.New("the webhook is not an https URL: check --webhook and " + webhookVariable)
	case rehearsing() && !gce.IsLoopback(address):
		return nil, errors.New("a rehearsal posts only to a webhook on loopback: change --webhook, or unset " + webhookVariable)
	}
	client := &http.Client{
		Timeout: 20 * time.Second, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if rehearsing() {
		client.Transport = &http.Transport{DialContext: gce.DialLoopback}
	}
	return &webhook{address, client}, nil
}

func (h *webhook) post(ctx context.Context, r *drift.Report) error {
	body, err := report.DriftSlack(r)
	if err != nil {
		return err
	}
	const attempts, longestPause = 3, 30 * time.Second
	for attempt := 1; ; attempt++ {
		pause, err := h.send(ctx, body)
		if err == nil || pause == 0 || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause, longestPause)):
		}
	}
}

// send returns a pause if another attempt may work.
func (h *webhook) send(ctx context.Context, body []byte) (pause time.Duration, err error) {
	const usualPause = 300 * time.Millisecond
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("the webhook's URL cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := h.client.Do(request)
	if err != nil {
		return usualPause, errors.New("the webhook could not be reached: check its URL, its certificate and the network")
	}
	_ = response.Body.Close() // only the status matters
	status := response.StatusCode
	if status < http.StatusMultipleChoices {
		return 0, nil
	}
	if status == http.StatusTooManyRequests || status >= http.StatusInternalServerError {
		seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")) // 0 if there is none
		pause = max(time.Duration(seconds)*time.Second, usualPause)
	}
	return pause, fmt.Errorf("the webhook answered %d %s, so the report was not posted", status, http.StatusText(status))
}
