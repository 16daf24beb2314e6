package cloud_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/discovery"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

const (
	global = "/compute/v1/projects/p/global/"
	region = "/compute/v1/projects/p/regions/us-central1/"
	zone   = "/compute/v1/projects/p/zones/us-central1-a/"
	v1     = "/v1/projects/p"
	links  = "https://www.googleapis.com/compute/v1/projects/p/"
	email  = "worker@p.iam.gserviceaccount.com"

	onNet    = `"network":"global/networks/net"`
	inSubnet = `"subnetwork":"regions/us-central1/subnetworks/sub"`
	bootDisk = `{"boot":true,"autoDelete":true,` +
		`"initializeParams":{"sourceImage":"projects/debian-cloud/global/images/family/debian-12"}}`
	podRange   = `,"aliasIpRanges":[{"ipCidrRange":"/24","subnetworkRangeName":"pods"}]`
	withScopes = `,"serviceAccounts":[{"email":"` +
		email + `","scopes":["https://www.googleapis.com/auth/cloud-platform"]}]`
)

type world struct {
	*cloud.Cloud
	t     *testing.T
	token string
}

// newWorld has a network with a subnetwork.
func newWorld(t *testing.T, options cloud.Options) *world {
	t.Helper()
	witness := discovery.Checker(t)
	options.OnExchange = func(e cloud.Exchange) {
		if e.Status < http.StatusBadRequest { // these tests send wrong requests, to see them refused
			witness(e)
		}
	}
	w := &world{Cloud: cloud.New(options), t: t}
	t.Cleanup(w.Close)
	w.must("POST", global+"networks", `{"name":"net","autoCreateSubnetworks":false}`)
	w.must("POST", region+"subnetworks", `{"name":"sub",`+onNet+`,"ipCidrRange":"10.0.0.0/24",
		"secondaryIpRanges":[{"rangeName":"pods","ipCidrRange":"10.4.0.0/22"}]}`)
	return w
}

type reply struct {
	status int
	text   string
}

// at follows a dotted path into the JSON, and is empty if nothing is there.
func (r reply) at(fields string) string {
	var v any
	_ = json.Unmarshal([]byte(r.text), &v)
	for field := range strings.SplitSeq(fields, ".") {
		object, _ := v.(map[string]any)
		list, _ := v.([]any)
		if v = object[field]; v == nil {
			i, err := strconv.Atoi(field)
			if err != nil || i >= len(list) {
				return ""
			}
			v = list[i]
		}
	}
	return fmt.Sprint(v)
}

// do sends a request, and waits for its operation if it has one.
func (w *world) do(method, url, body string) reply {
	r := w.send(method, url, body)
	if r.at("kind") == "compute#operation" {
		return w.send("POST", strings.TrimPrefix(r.at("selfLink"), "https://www.googleapis.com")+"/wait", "")
	}
	return r
}

func (w *world) send(method, url, body string) reply {
	req, recorder := httptest.NewRequestWithContext(w.t.Context(), method, url,
		strings.NewReader(body)), httptest.NewRecorder()
	if w.token != "" {
		req.Header.Set("Authorization", "Bearer "+w.token)
	}
	w.ServeHTTP(recorder, req)
	return reply{recorder.Code, recorder.Body.String()}
}

func (w *world) must(method, url, body string) reply {
	w.t.Helper()
	r := w.do(method, url, body)
	if r.status != http.StatusOK || r.at("error") != "" {
		w.t.Fatalf("%s %s: %d %s", method, url, r.status, r.text)
	}
	return r
}

func (w *world) get(url string) reply {
	w.t.Helper()
	return w.must("GET", url, "")
}

func (w *world) equal(got, want any) {
	w.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Errorf("got %v, want %v", got, want)
	}
}

func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatal("timed out waiting for " + what)
		}
	}
}

func vm(name, nic, more string) string {
	return `{"name":"` + name + `","machineType":"zones/us-central1-a/machineTypes/e2-medium","disks":[` + bootDisk +
		`],"networkInterfaces":[{` + inSubnet + nic + `}]` + more + `}`
}

func (w *world) boot(name, nic, more string) cloud.Instance {
	w.t.Helper()
	id, _ := strconv.ParseUint(w.must("POST", zone+"instances", vm(name, nic, more)).at("targetId"), 10, 64)
	i, ok := w.Instance(id)
	if !ok {
		w.t.Fatalf("instance %s has no snapshot", name)
	}
	return i
}

func rule(name, more string) string {
	return `{"name":"` + name + `",` + onNet + `,"allowed":[{"IPProtocol":"tcp","ports":["22"]}]` + more + `}`
}

func (w *world) grant(resource, role string) {
	w.t.Helper()
	w.must("POST", resource+":setIamPolicy",
		`{"policy":{"bindings":[{"role":"roles/`+role+`","members":["serviceAccount:`+email+`"]}]}}`)
}

// eventLog is a Host.
type eventLog chan string

func (l eventLog) Start(i cloud.Instance) { l <- "start " + i.Name }
func (l eventLog) Stop(i cloud.Instance)  { l <- "stop " + i.Name }
func (l eventLog) DeleteDisk(id uint64)   { l <- fmt.Sprint("delete disk ", id) }
func (l eventLog) Changed()               {}
