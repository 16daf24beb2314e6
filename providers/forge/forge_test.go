package forge

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const token = "s3cret"

var marker = Marker("p", "demo")

// server is one pull request on both forges. Comments are numbered from 1.
type server struct {
	sync.Mutex
	self     string
	comments []comment
	// refuse answers the next request of each method in place of the forge.
	refuse map[string]http.HandlerFunc
	writes int
	url    string
}

func serve(t *testing.T, self string) *server {
	s := &server{self: self, refuse: map[string]http.HandlerFunc{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/{version}/user", func(w http.ResponseWriter, _ *http.Request) {
		if strings.HasSuffix(self, "[bot]") {
			http.Error(w, `{"message": "Resource not accessible by integration"}`, http.StatusForbidden)
			return
		}
		_, _ = fmt.Fprintf(w, `{"login": %q, "username": %[1]q}`, self)
	})
	mux.HandleFunc("POST /api/graphql", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"data": {"viewer": {"login": %q}}}`, self)
	})
	const notes = "/api/v4/projects/team%2Finfra/merge_requests/7/notes"
	for _, path := range []string{"/api/v3/repos/team/infra/issues/7/comments", notes} {
		mux.HandleFunc("GET "+path, s.list)
		mux.HandleFunc("POST "+path, s.write)
	}
	mux.HandleFunc("PATCH /api/v3/repos/team/infra/issues/comments/{id}", s.write)
	mux.HandleFunc("PUT "+notes+"/{id}", s.write)
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.Lock()
		defer s.Unlock()
		w.Header().Set("Content-Type", "application/json")
		if refuse := s.refuse[r.Method]; refuse != nil {
			delete(s.refuse, r.Method)
			refuse(w, r)
		} else if r.Header.Get("Authorization") != "Bearer "+token && r.Header.Get("Private-Token") != token {
			http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
		} else {
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listening.Close)
	s.url = listening.URL
	return s
}

func (s *server) list(w http.ResponseWriter, r *http.Request) {
	page, _ := strconv.Atoi(r.FormValue("page"))
	size, _ := strconv.Atoi(r.FormValue("per_page"))
	if page*size < len(s.comments) {
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?page=%d>; rel="next"`, s.url, r.URL.Path, page+1))
		w.Header().Set("X-Next-Page", strconv.Itoa(page+1))
	}
	var items []string
	for i := (page - 1) * size; i < min(page*size, len(s.comments)); i++ {
		c := s.comments[i]
		items = append(items, fmt.Sprintf(
			`{"id": %d, "body": %q, "user": {"login": %q}, "author": {"username": %[3]q}}`, i+1, c.body, c.author))
	}
	_, _ = fmt.Fprintf(w, "[%s]", strings.Join(items, ","))
}

func (s *server) write(w http.ResponseWriter, r *http.Request) {
	var request struct{ Body string }
	_ = json.NewDecoder(r.Body).Decode(&request)
	if id, err := strconv.Atoi(r.PathValue("id")); err == nil {
		s.comments[id-1].body = request.Body
	} else {
		s.comments = append(s.comments, comment{author: s.self, body: request.Body})
	}
	s.writes++
	_, _ = fmt.Fprint(w, `{"id": 1}`)
}

func (s *server) post(forge, token, text string) (Outcome, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	api := s.url + map[string]string{gitHubName: "/api/v3", gitLabName: "/api/v4"}[forge]
	return Post(ctx, &http.Client{}, Target{forge, api, "team/infra", 7, token}, marker, text)
}

func (s *server) want(t *testing.T, forge, text string, want Outcome) {
	t.Helper()
	if got, err := s.post(forge, token, text); got != want || err != nil {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestOnlyOurOwnCommentForThisClusterIsEdited(t *testing.T) {
	for _, test := range [][2]string{{gitHubName, "ci"}, {gitHubName, "github-actions[bot]"}, {gitLabName, "ci"}} {
		forge, self := test[0], test[1]
		t.Run(forge+" as "+self, func(t *testing.T) {
			s := serve(t, self)
			others := append(slices.Repeat([]comment{{author: "ann", body: "fine"}}, 230),
				comment{author: "ann", body: marker + "a copy"}, comment{
					author: "github-actions", body: marker + "a namesake's",
				},
				comment{author: self, body: Marker("p", "demo-2") + "another cluster"}, comment{
					author: self, body: "quoting " + marker,
				})
			s.comments = slices.Clone(others)
			s.want(t, forge, "first\n", Created)
			s.want(t, forge, "second\n", Updated)
			s.want(t, forge, "second\n", Unchanged)
			if want := append(others, comment{author: self, body: marker + "second"}); !slices.Equal(s.comments,
				want) || s.writes != 2 {
				t.Errorf("after %d writes the thread ends in %v", s.writes, s.comments[230:])
			}
		})
	}
}

func answer(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for header := range slices.Chunk(headers, 2) {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, body)
	}
}

func exhausted(reset time.Time) http.HandlerFunc {
	return answer(http.StatusForbidden, `{"message": "API rate limit exceeded"}`,
		"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
}

func TestRateLimitsAreWaitedFor(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for the limits to end")
	}
	const secondary = `{"documentation_url": ` +
		`"https://docs.github.com/rest/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits"}`
	reset := time.Unix(time.Now().Unix()+2, 0)
	tooMany := answer(http.StatusTooManyRequests, "{}", "RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
	for forge, refusals := range map[string]map[string]http.HandlerFunc{
		gitHubName: {"GET": exhausted(reset), "POST": answer(http.StatusForbidden, secondary, "Retry-After", "1")},
		gitLabName: {"GET": tooMany, "POST": tooMany},
	} {
		t.Run(forge, func(t *testing.T) {
			t.Parallel()
			s := serve(t, "ci")
			s.refuse = refusals
			s.want(t, forge, "plan", Created)
			if time.Now().Before(reset) || len(s.refuse) > 0 || s.writes != 1 {
				t.Errorf("%d writes, %s before the reset", s.writes, time.Until(reset))
			}
		})
	}
}

func TestFailuresPostNothingAndKeepTheTokenOut(t *testing.T) {
	for _, test := range []struct {
		forge, token, method string
		refusal              http.HandlerFunc
		want                 string
	}{
		{gitHubName, token, "GET", exhausted(time.Now().Add(time.Hour)), "beyond --timeout"},
		{gitHubName, token, "POST", answer(http.StatusBadGateway, "{}"), "502"},
		{gitLabName, token, "POST", answer(http.StatusBadGateway, "{}"), "502"},
		{gitHubName, token + "!", "", nil, "401"},
		{gitLabName, token + "!", "", nil, "401"},
	} {
		s := serve(t, "ci")
		s.refuse[test.method] = test.refusal
		_, err := s.post(test.forge, test.token, "plan")
		if text := fmt.Sprint(err); !strings.Contains(text, test.want) ||
			strings.Contains(text, token) || s.writes > 0 {
			t.Errorf("%s: %d writes and %v; want %q", test.forge, s.writes, err, test.want)
		}
	}
}

func TestTheTargetComesFromTheJobUnlessFlagsSayOtherwise(t *testing.T) {
	event := filepath.Join(t.TempDir(), "event.json")
	if err := os.WriteFile(event, []byte(`{"pull_request": {"number": 9}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	const actions = "GITHUB_ACTIONS=true GITHUB_REPOSITORY=a/b GITHUB_TOKEN=t "
	for _, test := range []struct {
		flags             Target
		environment, want string
	}{
		{Target{}, actions + "GITHUB_REF=refs/pull/4/merge", "{github https://api.github.com a/b 4 t}"},
		{
			Target{}, actions + "GITHUB_API_URL=https://h.test/api/v3 GITHUB_EVENT_PATH=" + event,
			"{github https://h.test/api/v3 a/b 9 t}",
		},
		{Target{Repository: "c/d", Number: 5}, actions + "GITHUB_REF=refs/pull/4/merge", "c/d 5 t}"},
		{
			Target{}, "GITLAB_CI=true CI_API_V4_URL=https://l.test/api/v4 CI_PROJECT_ID=1 " +
				"CI_MERGE_REQUEST_PROJECT_ID=2 CI_MERGE_REQUEST_IID=3 GITLAB_TOKEN=t",
			"{gitlab https://l.test/api/v4 2 3 t}",
		},
		{Target{}, "", "give --forge"},
		{Target{}, actions + "GITHUB_REF=refs/heads/main", "give --number"},
		{Target{Repository: "a/b/../c", Number: 1}, actions, "give --repository"},
		{Target{API: "h.test", Number: 1}, actions, "give --api-url"},
		{Target{Forge: "gitlab", Number: 1, Repository: "a/b"}, actions, "set GITLAB_TOKEN"},
	} {
		variables := map[string]string{}
		for pair := range strings.FieldsSeq(test.environment) {
			name, value, _ := strings.Cut(pair, "=")
			variables[name] = value
		}
		err := test.flags.Complete(func(name string) string { return variables[name] })
		if got := fmt.Sprint(test.flags, err); !strings.Contains(got, test.want) ||
			(err == nil) != strings.HasSuffix(test.want, "}") {
			t.Errorf("%s: got %s, want %s", test.environment, got, test.want)
		}
	}
}
