package forge

import (
	"context"
	"net/http"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

type gitLab struct {
	client  *gitlab.Client
	project string
	number  int64
}

// The client waits for rate limits by itself. It must not repeat a post that may have been taken.
func openGitLab(client *http.Client, target Target) (thread, error) {
	api, err := gitlab.NewClient(target.token, gitlab.WithBaseURL(target.API), gitlab.WithHTTPClient(client),
		gitlab.WithOnlyIdempotentRetries())
	return gitLab{api, target.Repository, target.Number}, err
}

func (g gitLab) self(ctx context.Context) (string, error) {
	user, _, err := g.client.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil {
		return "", err
	}
	return user.Username, nil
}

func (g gitLab) page(ctx context.Context, number int) (comments []comment, next int, err error) {
	options := &gitlab.ListMergeRequestNotesOptions{
		ListOptions: gitlab.ListOptions{Page: int64(number), PerPage: pageSize}, Sort: new("asc"),
	}
	notes, response, err := g.client.Notes.ListMergeRequestNotes(g.project, g.number, options, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	for _, note := range notes {
		comments = append(comments, comment{note.ID, note.Author.Username, note.Body})
	}
	return comments, int(response.NextPage), nil
}

func (g gitLab) create(ctx context.Context, body string) error {
	options := &gitlab.CreateMergeRequestNoteOptions{Body: &body}
	_, _, err := g.client.Notes.CreateMergeRequestNote(g.project, g.number, options, gitlab.WithContext(ctx))
	return err
}

func (g gitLab) update(ctx context.Context, id int64, body string) error {
	options := &gitlab.UpdateMergeRequestNoteOptions{Body: &body}
	_, _, err := g.client.Notes.UpdateMergeRequestNote(g.project, g.number, id, options, gitlab.WithContext(ctx))
	return err
}
