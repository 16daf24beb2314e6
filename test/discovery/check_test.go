package discovery_test

import (
	"fmt"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/discovery"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
)

const (
	rules  = "/compute/v1/projects/p/global/firewalls"
	secret = "/v1/projects/p/secrets/s"
)

func TestEachKindOfMistakeIsFound(t *testing.T) {
	for _, c := range []struct {
		call, request string
		status        int
		reply, want   string
	}{
		{
			"POST " + rules + "?requestId=1&$alt=json", `{"priority": "5", "id": 7, "denied": null}`, 200,
			`{"kind": "compute#operation", "id": "7"}`, "",
		},
		{"GET /storage/v1/b/b/o/a%2Fb?alt=media", "", 200, "bytes", ""},
		{"GET " + rules + "/a", "", 404, `{"error": {"code": 404, "message": "gone"}}`, ""},

		{"GET /compute/v1/projects/p/regions/r/firewalls", "", 200, `{}`, "is no method"},
		{"PUT /compute/v1/projects/p/global/networks/n", "", 200, `{}`, "is no method"},
		{"POST " + secret + ":addVersions", "", 200, `{}`, "is no method"},
		{"GET " + rules + "/Web", "", 200, `{}`, `parameter firewall is "Web", which does not match`},
		{"GET " + rules + "?pageSize=5", "", 200, `{}`, "parameter pageSize is unknown"},
		{"GET " + rules + "?maxResults=-1", "", 200, `{}`, "no uint32 integer"},
		{"GET " + rules + "?filter=a&filter=b", "", 200, `{}`, "parameter filter is repeated"},
		{
			"POST /compute/v1/projects/p/zones/z/instanceGroupManagers/g/resize", "", 200, `{}`,
			"parameter size is missing",
		},
		{
			"POST " + rules, `{"allowed": [{"I_p_protocol": "tcp"}]}`, 200, `{}`,
			"request.allowed[].I_p_protocol is unknown",
		},
		{"POST " + rules, `{"direction": "ingress"}`, 200, `{}`, `request.direction is "ingress", which is none of`},
		{"POST " + rules, `{"sourceRanges": "10.0.0.0/8"}`, 200, `{}`, "no array"},
		{"POST " + secret + ":addVersion", `{"payload": {"data": "a b"}}`, 200, `{}`, "no byte string"},
		{"DELETE " + rules + "/a", `{"name": "a"}`, 200, `{}`, "request.name is unknown"},
		{"GET " + rules, "", 200, `{"items": [{"id": 7}]}`, "reply.items[].id is 7, which is no uint64 string"},
		{"GET " + rules + "/a", "", 200, `{"priority": "5"}`, "no int32 integer"},
		{"GET " + rules + "/a", "", 200, `{"denied": null}`, "no array"},
		{"GET " + rules + "/a", "", 200, `{"kind": "compute#rule"}`, "not compute#firewall"},
		{"GET " + rules + "/a", "", 200, ``, "reply is empty"},
		{"GET " + rules + "/a", "", 404, `{"error": {"code": 400, "message": "gone"}}`, "no error with that code"},
		{"GET " + secret, "", 200, `{"createTime": "yesterday"}`, "no google-datetime string"},
	} {
		method, target, _ := strings.Cut(c.call, " ")
		u, err := url.Parse(target)
		if err != nil {
			t.Fatal(err)
		}
		got := strings.Join(discovery.Check(cloud.Exchange{
			Method: method, URL: u, Request: []byte(c.request), Status: c.status, Reply: []byte(c.reply),
		}), "\n")
		if !strings.Contains(got, c.want) || (c.want == "") != (got == "") {
			t.Errorf("%s %s, answered with %s:\ngot  %q\nwant %q", c.call, c.request, c.reply, got, c.want)
		}
	}
}

// spy records a test's errors without failing it.
type spy struct {
	testing.TB
	failures *[]string
}

func (s spy) Errorf(format string, args ...any) {
	*s.failures = append(*s.failures, fmt.Sprintf(format, args...))
}

func TestAWrongRequestFailsTheTestThatOwnsTheSandbox(t *testing.T) {
	var failures []string
	t.Run("owner", func(t *testing.T) {
		s := sandboxtest.Start(spy{t, &failures}, sandboxtest.Options{})
		s.Cloud.ServeHTTP(httptest.NewRecorder(),
			httptest.NewRequest("POST", rules, strings.NewReader(`{"sourceRange": []}`)))
	})
	if len(failures) != 1 ||
		!strings.Contains(failures[0], "compute.firewalls.insert: request.sourceRange is unknown") {
		t.Errorf("the failures are %q", failures)
	}
}
