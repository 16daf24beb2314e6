package gce

import (
	"context"
	"net/http"
	"strings"
	"time"

	"google.golang.org/api/iam/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func init() {
	register(kinds.ServiceAccountKind, func(*Provider) handler { return accounts{} })
}

// accounts handles service accounts. IAM is eventually consistent: a new account may be missing from any read, even
// after an earlier read showed it.
type accounts struct{}

// An account that should exist counts as gone only after this many reads, over at least this long, have missed it.
const (
	minAccountReads = 8
	minAccountWait  = 1250 * time.Millisecond
)

func accountAttrs(live *iam.ServiceAccount) schemas.Attrs {
	id, _, _ := strings.Cut(live.Email, "@")
	return attrsOf(kinds.ServiceAccount{
		AccountID: id, DisplayName: live.DisplayName, Email: live.Email, UID: live.UniqueId,
	})
}

func (accounts) observe(ctx context.Context, v *view, q schemas.Query) (seen schemas.Observation, err error) {
	project, email := "projects/"+projectOf(q.ID), nameOf(q.ID)
	byEmail, err := readOnce(v, project+"/serviceAccounts", func() (map[string]*iam.ServiceAccount, error) {
		return v.listAccounts(ctx, project)
	})
	if err != nil {
		return seen, err
	}
	live := byEmail[email]
	if live == nil && (q.Recorded || q.Pending != nil) {
		// Before a delete, wait as long as IAM may lag: a new account mistaken for deleted would be left behind.
		var until time.Time
		if q.Leaving && (q.Pending == nil || q.Pending.Action != schemas.Delete) {
			until = time.Now().Add(v.patience / 3)
		}
		if live, err = v.lookForAccount(ctx, q.ID, until); err != nil {
			return seen, err
		}
	}
	seen.Predicted = schemas.Attrs{"email": schemas.String(email)}
	if live != nil {
		seen.Exists, seen.Attrs = true, accountAttrs(live)
		seen.Ours = v.owner.owns(live.Description, live.UniqueId, recorded(q))
		if live.Disabled {
			seen.Note = "it is disabled: enable it with `gcloud iam service-accounts enable " + email + "`"
		}
	}
	return seen, nil
}

func (p *Provider) listAccounts(ctx context.Context, project string) (map[string]*iam.ServiceAccount, error) {
	const maxPageSize = 100
	byEmail := map[string]*iam.ServiceAccount{}
	err := p.eachPage(ctx, call{"iam.serviceAccounts.list", project}, func(token string) (int, string, error) {
		page, err := p.iam.Projects.ServiceAccounts.List(project).
			PageSize(maxPageSize).PageToken(token).Context(ctx).Do()
		if err != nil {
			return 0, "", err
		}
		for _, account := range page.Accounts {
			byEmail[account.Email] = account
		}
		return len(page.Accounts), page.NextPageToken, nil
	})
	return byEmail, err
}

// lookForAccount returns nil if the account stays missing, until at least the given time. An account
// that is not visible yet can give a 403 as well as a 404, so only a lasting 403 is an error.
func (p *Provider) lookForAccount(ctx context.Context, id string, until time.Time) (*iam.ServiceAccount, error) {
	backoff, began := newBackoff(), time.Now()
	for reads := 1; ; reads++ {
		live, err := fetch(ctx, p, call{"iam.serviceAccounts.get", id}, func() (*iam.ServiceAccount, error) {
			live, err := p.iam.Projects.ServiceAccounts.Get(id).Context(ctx).Do()
			if hasStatus(err, http.StatusNotFound) {
				return nil, nil
			}
			return live, err
		})
		waitedEnough := reads >= minAccountReads && time.Since(began) > minAccountWait && time.Now().After(until)
		// A denial that has a budget was retried by fetch already.
		failed := err != nil && (classify(err) != denied || p.budget(err) > 0)
		if live != nil || waitedEnough || failed {
			return live, err
		}
		if err := sleep(ctx, backoff.Pause()); err != nil {
			return nil, err
		}
	}
}

func (accounts) create(ctx context.Context, s *step) (schemas.Attrs, error) {
	project := "projects/" + projectOf(s.ID)
	request := &iam.CreateServiceAccountRequest{
		AccountId:      s.After.Text("account_id"),
		ServiceAccount: &iam.ServiceAccount{DisplayName: s.After.Text("display_name"), Description: s.owner.mark()},
	}
	live, err := fetch(ctx, s.Provider, call{"iam.serviceAccounts.create", s.ID}, func() (*iam.ServiceAccount, error) {
		return s.iam.Projects.ServiceAccounts.Create(project, request).Context(ctx).Do()
	})
	if err != nil && classify(err) != alreadyExists {
		return nil, err
	}
	s.noteIAMChange()
	if err == nil {
		return accountAttrs(live), nil
	}
	live, err = fetch(ctx, s.Provider, call{"iam.serviceAccounts.get", s.ID}, func() (*iam.ServiceAccount, error) {
		live, err := s.iam.Projects.ServiceAccounts.Get(s.ID).Context(ctx).Do()
		return live, retryNotFound(err)
	})
	if err != nil {
		return nil, err
	}
	if !s.owner.owns(live.Description, live.UniqueId, nil) {
		return nil, s.errNameTaken()
	}
	return renameAccount(ctx, s, live)
}

// retryNotFound makes a 404 worth retrying, for an account that is known to exist.
func retryNotFound(err error) error {
	if hasStatus(err, http.StatusNotFound) {
		return retryable{toRefusal(err)}
	}
	return err
}

func (accounts) update(ctx context.Context, s *step) (schemas.Attrs, error) {
	live, err := s.lookForAccount(ctx, s.ID, time.Time{})
	switch {
	case err != nil:
		return nil, err
	case live == nil:
		return nil, s.errGone()
	case !s.owner.owns(live.Description, live.UniqueId, s.Before):
		return nil, s.errReplacedByOther()
	}
	return renameAccount(ctx, s, live)
}

func renameAccount(ctx context.Context, s *step, live *iam.ServiceAccount) (schemas.Attrs, error) {
	if name := s.After.Text("display_name"); name != live.DisplayName {
		patch := &iam.PatchServiceAccountRequest{
			ServiceAccount: &iam.ServiceAccount{DisplayName: name}, UpdateMask: "displayName",
		}
		err := s.retry(ctx, call{"iam.serviceAccounts.patch", s.ID}, func() error {
			_, err := s.iam.Projects.ServiceAccounts.Patch(s.ID, patch).Context(ctx).Do()
			return retryNotFound(err)
		})
		if err != nil {
			return nil, err
		}
		live.DisplayName = name
	}
	return accountAttrs(live), nil
}

func (accounts) delete(ctx context.Context, s *step) error {
	return s.retry(ctx, call{"iam.serviceAccounts.delete", s.ID}, func() error {
		// Each attempt reads first, since a 404 may mean that an earlier delete worked, or only that IAM lags.
		live, err := s.lookForAccount(ctx, s.ID, time.Time{})
		if live == nil {
			return err
		}
		if !s.owner.owns(live.Description, live.UniqueId, s.Before) {
			s.warnReplacedByOther()
			return nil
		}
		_, err = s.iam.Projects.ServiceAccounts.Delete(s.ID).Context(ctx).Do()
		return retryNotFound(err)
	})
}
