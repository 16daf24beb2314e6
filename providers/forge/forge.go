// Package forge keeps one comment up to date on a GitHub pull request or a GitLab merge request.
package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Target is a pull request, and the way to it.
type Target struct {
	// Forge is "github" or "gitlab".
	Forge string
	// API is the REST API's base URL.
	API string
	// Repository is OWNER/NAME or, on GitLab, a project's path or number.
	Repository string
	Number     int64

	token string
}

type comment struct {
	id           int64
	author, body string
}

// thread is the comments of one pull request.
type thread interface {
	// self returns the author of what the token writes.
	self(ctx context.Context) (string, error)
	// page returns some comments, oldest first, and the next page's number or 0.
	page(ctx context.Context, number int) ([]comment, int, error)
	create(ctx context.Context, body string) error
	update(ctx context.Context, id int64, body string) error
}

const pageSize = 100

// Outcome is what Post did to the comment.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Unchanged Outcome = "already up to date"
)

// Marker returns the hidden first line of a cluster's comment.
func Marker(project, cluster string) string {
	return fmt.Sprintf("<!-- slipway plan %s/%s -->\n", url.QueryEscape(project), url.QueryEscape(cluster))
}

// Post puts the marker and the text in place of the comment that the token's identity began with that marker, or
// into a new one. It waits for rate limits until the context ends.
func Post(ctx context.Context, client *http.Client, target Target, marker, text string) (Outcome, error) {
	open := openGitHub
	if target.Forge == gitLabName {
		open = openGitLab
	}
	t, err := open(client, target)
	if err != nil {
		return "", err
	}
	ours, err := find(ctx, t, strings.TrimSpace(marker))
	body := strings.TrimSpace(marker + text) // as a forge stores it
	switch {
	case err != nil:
		return "", err
	case ours == nil:
		return Created, t.create(ctx, body)
	case strings.TrimSpace(ours.body) == body:
		return Unchanged, nil
	}
	return Updated, t.update(ctx, ours.id, body)
}

func find(ctx context.Context, t thread, marker string) (*comment, error) {
	self, err := t.self(ctx)
	if err != nil {
		return nil, fmt.Errorf("asking whose the token is: %w", err)
	}
	for number := 1; ; {
		comments, next, err := t.page(ctx, number)
		if err != nil {
			return nil, fmt.Errorf("listing the comments: %w", err)
		}
		for _, c := range comments {
			if c.author == self && strings.HasPrefix(c.body, marker) {
				return &c, nil
			}
		}
		if next <= number {
			return nil, nil
		}
		number = next
	}
}
