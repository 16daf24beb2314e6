package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"
)

type gitHub struct {
	client      *github.Client
	owner, name string
	number      int
	graphQL     string
}

func openGitHub(client *http.Client, target Target) (thread, error) {
	base := strings.TrimSuffix(target.API, "/")
	api, err := github.NewClient(github.WithHTTPClient(client), github.WithAuthToken(target.token),
		github.WithURLs(new(base+"/"), nil), github.WithDisableRateLimitCheck())
	owner, name, _ := strings.Cut(target.Repository, "/")
	return gitHub{api, owner, name, int(target.Number), strings.TrimSuffix(base, "/v3") + "/graphql"}, err
}

// patiently makes a call again after each rate limit. GitHub has done nothing when it answers with one.
func patiently(ctx context.Context, call func() error) error {
	for {
		err := call()
		var pause time.Duration
		if primary, ok := errors.AsType[*github.RateLimitError](err); ok {
			pause = time.Until(primary.Rate.Reset.Time)
		} else if secondary, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
			pause = time.Minute // what GitHub asks for when it names no time
			if secondary.RetryAfter != nil {
				pause = *secondary.RetryAfter
			}
		} else {
			return err
		}
		if deadline, ok := ctx.Deadline(); ok && pause > time.Until(deadline) {
			return fmt.Errorf("the rate limit lasts %s more, which is beyond --timeout: %w",
				pause.Round(time.Second), err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(pause, time.Second)):
		}
	}
}

func (g gitHub) self(ctx context.Context) (login string, err error) {
	err = patiently(ctx, func() error {
		user, _, err := g.client.Users.Get(ctx, "")
		login = user.GetLogin()
		return err
	})
	if refusal, ok := errors.AsType[*github.ErrorResponse](err); ok &&
		refusal.Response.StatusCode == http.StatusForbidden {
		return g.bot(ctx)
	}
	return login, err
}

// bot names the app behind an installation's token, such as that of Actions. Only GraphQL tells.
func (g gitHub) bot(ctx context.Context) (string, error) {
	var reply struct {
		Data struct{ Viewer struct{ Login string } }
	}
	err := patiently(ctx, func() error {
		request, err := g.client.NewRequest(ctx, http.MethodPost, g.graphQL,
			map[string]string{"query": "{ viewer { login } }"})
		if err == nil {
			_, err = g.client.Do(request, &reply)
		}
		return err
	})
	if err == nil && reply.Data.Viewer.Login == "" {
		err = errors.New("GitHub names nobody")
	}
	return strings.TrimSuffix(reply.Data.Viewer.Login, "[bot]") + "[bot]", err
}

func (g gitHub) page(ctx context.Context, number int) (comments []comment, next int, err error) {
	err = patiently(ctx, func() error {
		options := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: number, PerPage: pageSize}}
		listed, response, err := g.client.Issues.ListComments(ctx, g.owner, g.name, g.number, options)
		if err != nil {
			return err
		}
		for _, c := range listed {
			comments = append(comments, comment{c.GetID(), c.GetUser().GetLogin(), c.GetBody()})
		}
		next = response.NextPage
		return nil
	})
	return comments, next, err
}

func (g gitHub) create(ctx context.Context, body string) error {
	return patiently(ctx, func() error {
		_, _, err := g.client.Issues.CreateComment(ctx, g.owner, g.name, g.number,
			github.IssueCommentRequest{Body: body})
		return err
	})
}

func (g gitHub) update(ctx context.Context, id int64, body string) error {
	return patiently(ctx, func() error {
		_, _, err := g.client.Issues.UpdateComment(ctx, g.owner, g.name, id, github.IssueCommentRequest{Body: body})
		return err
	})
}
