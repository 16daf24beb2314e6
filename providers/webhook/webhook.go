// Package webhook posts a report to Slack, or to anything that takes Slack's incoming webhooks.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Webhook is a place to post to. Its URL is a secret, so no error quotes the URL, the transport or the server.
type Webhook struct {
	url    string
	client *http.Client
}

// New returns the webhook at a URL. The client should follow no redirect.
func New(url string, client *http.Client) *Webhook { return &Webhook{url, client} }

// Post sends a JSON body, and retries after a temporary failure.
func (h *Webhook) Post(ctx context.Context, body []byte) error {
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

// send posts once. A pause other than zero says to retry after that long.
func (h *Webhook) send(ctx context.Context, body []byte) (pause time.Duration, err error) {
	const usualPause = 300 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("the webhook's URL cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := h.client.Do(request)
	if err != nil {
		return usualPause,
			errors.New("the webhook could not be reached: check its URL, its certificate and the network")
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
	return pause, fmt.Errorf("the webhook answered %d %s, so the report was not posted", status,
		http.StatusText(status))
}
