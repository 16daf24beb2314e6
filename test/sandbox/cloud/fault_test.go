package cloud_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func (w *world) parseFault(text string) cloud.Fault {
	w.t.Helper()
	fault, err := cloud.ParseFault(text)
	if err != nil {
		w.t.Fatal(err)
	}
	return fault
}

func (w *world) fault(text string) {
	w.t.Helper()
	w.Inject(w.t, w.parseFault(text))
}

// errorRecorder is a test that notes an error and does not fail.
type errorRecorder struct {
	testing.TB
	failed bool
}

func (r *errorRecorder) Errorf(string, ...any) { r.failed = true }

func TestAFaultThatNeverFiresFailsItsTest(t *testing.T) {
	for name, c := range map[string]struct {
		fault cloud.Fault
		fails bool
	}{
		"fired":          {cloud.Fault{Path: "/networks$"}, false},
		"another path":   {cloud.Fault{Path: "/firewalls$"}, true},
		"only skipped":   {cloud.Fault{Path: "/networks$", Skip: 1}, true},
		"left to chance": {cloud.Fault{Path: "/firewalls$", MayNotFire: true}, false},
	} {
		var recorder errorRecorder
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, cloud.Options{})
			recorder.TB = t
			remove := w.Inject(&recorder, c.fault)
			w.do("GET", global+"networks", "")
			remove()
		})
		if recorder.failed != c.fails {
			t.Errorf("%s: the test failed: %t, want %t", name, recorder.failed, c.fails)
		}
	}
}

func TestEachKindOfFaultShowsInTheReply(t *testing.T) {
	const disk = `{"name":"new","sizeGb":"10"}`
	for _, c := range []struct{ fault, method, url, body, field, want string }{
		{"rate-limit", "GET", global + "networks", "", "error.errors.0.reason", "rateLimitExceeded"},
		{"rate-limit", "GET", v1 + "/secrets", "", "error", ""},
		{"429", "GET", v1 + "/secrets", "", "error.status", "RESOURCE_EXHAUSTED"},
		{"5xx", "GET", global + "networks", "", "error.errors.0.reason", "backendError"},
		{"5xx,path=fire{1,2}walls", "GET", global + "networks", "", "items.0.name", "net"},
		{"short-page", "GET", zone + "disks", "", "items.1", ""},
		{"empty-page", "GET", zone + "disks", "", "items", ""},
		{"missing-zone", "GET", "/compute/v1/projects/p/aggregated/disks", "", "unreachables", "[zones/us-central1-a]"},
		{"412", "POST", zone + "disks/a/setLabels", `{"labelFingerprint":"42WmSpB8rSM="}`, "error.code", "412"},
		{"412", "POST", v1 + ":setIamPolicy", `{"policy":{}}`, "error.status", "ABORTED"},
		{"failed-operation", "DELETE", zone + "disks/a", "", "error.errors.0.code", "INTERNAL_ERROR"},
		{"quota", "POST", zone + "disks", disk, "error.errors.0.code", "QUOTA_EXCEEDED"},
		{"quota", "DELETE", zone + "disks/a", "", "error", ""},
		{"stock-out", "POST", zone + "disks", disk, "error.errors.0.code", "ZONE_RESOURCE_POOL_EXHAUSTED"},
	} {
		t.Run(c.fault, func(t *testing.T) {
			w := newWorld(t, cloud.Options{})
			w.must("POST", zone+"disks", `{"name":"a","sizeGb":"10"}`)
			w.must("POST", zone+"disks", `{"name":"b","sizeGb":"10"}`)
			fault := w.parseFault(c.fault)
			fault.MayNotFire = c.field == "error" || c.want == "net" // these rows show what a fault leaves alone
			w.Inject(t, fault)
			got := w.do(c.method, c.url, c.body)
			w.equal(got.at(c.field), c.want)
			w.equal(got.at("nextPageToken") != "", strings.HasSuffix(c.fault, "-page"))
		})
	}
}

func TestSlowIAMHidesANewAccount(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	w.fault("slow-iam,for=1h")
	w.must("POST", v1+"/serviceAccounts", `{"accountId":"worker"}`)
	w.equal(w.do("GET", v1+"/serviceAccounts/"+email, "").status, 404)
	w.equal(w.do("GET", v1+"/serviceAccounts", "").at("accounts"), "")
	w.equal(w.do("POST", v1+"/serviceAccounts", `{"accountId":"worker"}`).status, 409)
}

func TestFaultsOfTheConnection(t *testing.T) {
	for kind, c := range map[string]struct {
		err    error
		status int // of the object, afterwards
	}{"reset": {syscall.ECONNRESET, 404}, "lost-reply": {io.EOF, 200}, "cut-reply": {io.ErrUnexpectedEOF, 200}} {
		w := newWorld(t, cloud.Options{})
		server := httptest.NewServer(w.Cloud)
		w.fault(kind + ",times=1")
		response, err := http.Post(server.URL+zone+"disks", "application/json",
			strings.NewReader(`{"name":"a","sizeGb":"10"}`))
		if err == nil {
			_, err = io.ReadAll(response.Body)
			_ = response.Body.Close()
		}
		server.Close()
		if !errors.Is(err, c.err) {
			t.Errorf("%s: got %v, want %v", kind, err, c.err)
		}
		w.equal(w.do("GET", zone+"disks/a", "").status, c.status)
	}
}

func TestARateIsAShareOfTheRequests(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	w.fault("429,rate=20%,seed=7")
	refused := 0
	for range 1000 {
		if w.send("GET", global+"networks/net", "").status == 429 {
			refused++
		}
	}
	if refused < 150 || refused > 250 {
		t.Errorf("%d of 1000 were refused", refused)
	}
}

func TestABadFaultNamesWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		"": "use one of rate-limit", "flood": "use one of", "429,rate=0.2": "such as 20%",
		"429,rate=NaN%": "such as 20%", "429,times=0": "above 0",
		"stall,for=2": "such as 5s", "429,for=2s": "goes with stall", "429,often": "not an option",
		"429,path=(": "regular expression",
	} {
		if _, err := cloud.ParseFault(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
