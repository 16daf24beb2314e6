package review

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestAHugePlanFitsOneCommentWithItsDeletionFirst(t *testing.T) {
	rules := func(port, filter string) string {
		return strings.Replace(rule("r", office, port), "{",
			"{\n  for_each = toset([for n in setproduct(range(3), range(667)) : join(\"-\", n)"+filter+"])", 1)
	}
	p := project(t, rules("443", ""))
	p.Apply()
	p.Spec(harness.Cluster, rules("8443", ` if join("-", n) != "1-333"`))
	p.Run("plan", "--out", "plan.json").Says("2000 to update, 0 to replace, 1 to delete")

	posted := make(chan string, 1)
	github := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var comment struct{ Body string }
		if json.NewDecoder(r.Body).Decode(&comment) == nil {
			posted <- comment.Body
		}
		_, _ = fmt.Fprint(w, map[string]string{
			"GET /user": `{"login": "ci"}`, "GET /repos/a/b/issues/7/comments": "[]",
			"POST /repos/a/b/issues/7/comments": "{}",
		}[r.Method+" "+r.URL.Path])
	}))
	defer github.Close()
	p.Env = append(p.Env, "GITHUB_ACTIONS=true", "GITHUB_API_URL="+github.URL, "GITHUB_REPOSITORY=a/b",
		"GITHUB_REF=refs/pull/7/merge", "GITHUB_TOKEN=t")
	p.Run("comment", "plan.json").Says("is created")

	for size, text := range map[int]string{
		65536: <-posted, 32768: p.Run("show", "plan.json", "--format=markdown", "--max-size=32768").Stdout,
	} {
		first := strings.Index(text, "- **delete** `gce_firewall.r[\"1-333\"]`")
		if len(text) > size || first < 0 || strings.Contains(text[:first], "gce_firewall") ||
			!strings.Contains(text, "</details>\n\n**Left out to fit:** ") {
			t.Errorf("%d bytes of %d:\n%s", len(text), size, text)
		}
	}
}
