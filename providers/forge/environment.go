package forge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
)

const gitHubName, gitLabName = "github", "gitlab"

var (
	pullRef    = regexp.MustCompile(`^refs/pull/(\d+)/`)
	gitHubRepo = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)
)

// Complete fills in from a CI job's environment what flags have not set. The token comes only from there.
func (t *Target) Complete(getenv func(string) string) error {
	switch {
	case t.Forge != "":
	case getenv("GITLAB_CI") != "":
		t.Forge = gitLabName
	case getenv("GITHUB_ACTIONS") != "" || getenv("GITHUB_REPOSITORY") != "":
		t.Forge = gitHubName
	default:
		return errors.New("this is neither GitHub Actions nor GitLab CI: give --forge, --repository and --number")
	}
	var tokenVariable, number string
	switch t.Forge {
	case gitHubName:
		t.API = cmp.Or(t.API, getenv("GITHUB_API_URL"), "https://api.github.com")
		t.Repository = cmp.Or(t.Repository, getenv("GITHUB_REPOSITORY"))
		t.token, tokenVariable = cmp.Or(getenv("GITHUB_TOKEN"),
			getenv("GH_TOKEN")), "GITHUB_TOKEN to a token that may write to pull requests"
		number = gitHubNumber(getenv)
	case gitLabName:
		t.API = cmp.Or(t.API, getenv("CI_API_V4_URL"), "https://gitlab.com/api/v4")
		t.Repository = cmp.Or(t.Repository, getenv("CI_MERGE_REQUEST_PROJECT_ID"), getenv("CI_PROJECT_ID"))
		t.token, tokenVariable = getenv("GITLAB_TOKEN"),
			"GITLAB_TOKEN to a token with the api scope; a job's own token cannot comment"
		number = getenv("CI_MERGE_REQUEST_IID")
	default:
		return fmt.Errorf("--forge is github or gitlab, not %q", t.Forge)
	}
	if t.Number == 0 {
		t.Number, _ = strconv.ParseInt(number, 10, 64) // 0 if there is none
	}
	switch api, err := url.Parse(t.API); {
	case err != nil || api.Host == "" || api.Scheme != "https" && api.Scheme != "http":
		return errors.New("the API's address is not an http or https URL: give --api-url")
	case t.Repository == "" || t.Forge == gitHubName && !gitHubRepo.MatchString(t.Repository):
		return fmt.Errorf("%q is not a repository: give --repository OWNER/NAME", t.Repository)
	case t.Number <= 0:
		return errors.New("this job belongs to no pull request: give --number")
	case t.token == "":
		return errors.New("there is no token: set " + tokenVariable)
	}
	return nil
}

func gitHubNumber(getenv func(string) string) string {
	if match := pullRef.FindStringSubmatch(getenv("GITHUB_REF")); match != nil {
		return match[1]
	}
	var event struct {
		PullRequest struct{ Number json.Number } `json:"pull_request"`
	}
	data, _ := os.ReadFile(getenv("GITHUB_EVENT_PATH")) // without an event there is no number, which the caller says
	_ = json.Unmarshal(data, &event)
	return event.PullRequest.Number.String()
}
