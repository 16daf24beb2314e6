//go:build recorded

package recorded_test

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/discovery"
	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestTheSandboxAnswersAsGoogleDid(t *testing.T) {
	t.Parallel()
	logs, err := fs.Glob(os.DirFS(folder(t)), "*/*.log")
	if err != nil || len(logs) == 0 {
		t.Fatalf("no logs in %s (%v)", folder(t), err)
	}
	tally := map[string]int{}
	for _, log := range logs {
		t.Run(log, func(t *testing.T) {
			r := newReplay(t)
			number := text(r.send("GET", "/v1/projects/"+harness.ProjectID, "").reply, "projectNumber")
			var outcome string
			for i, e := range readLog(t, log, number) {
				if !strings.Contains(e.url.Path, "/operations/") || !strings.HasPrefix(outcome, leftOut) {
					outcome = r.play(fmt.Sprint(log, " ", i), e)
				}
				tally[outcome]++
			}
		})
	}
	for _, outcome := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%4d %s", tally[outcome], outcome)
	}
}

const leftOut = "left out: "

type replay struct {
	*testing.T
	cloud *cloud.Cloud
	// namesakes holds the names of the objects that one placeholder stands for, oldest first.
	namesakes map[string][]string
	operation string // the path of the latest
	hasPolicy bool
}

func newReplay(t *testing.T) *replay {
	c := cloud.New(cloud.Options{OnExchange: discovery.Checker(t)})
	t.Cleanup(c.Close)
	return &replay{T: t, cloud: c, operation: "/none", namesakes: map[string][]string{}}
}

func (r *replay) send(method, target, body string) exchange {
	recorder := httptest.NewRecorder()
	r.cloud.ServeHTTP(recorder, httptest.NewRequest(method, target, strings.NewReader(body)))
	return exchange{status: recorder.Code, reply: decode(r.T, recorder.Body.String())}
}

// play sends one recorded request, compares the replies, and says what became of the exchange.
func (r *replay) play(at string, e exchange) (outcome string) {
	if discovery.Prune(e.method, e.url, e.request, nil) != nil {
		return leftOut + "an API that Slipway does not use"
	}
	for _, o := range omissions {
		if o.pattern.MatchString(fmt.Sprint(at, " ", e)) {
			return leftOut + o.why
		}
	}
	if e.status < http.StatusBadRequest {
		harness.Must(r.T, discovery.Prune(e.method, e.url, nil, e.reply))
		if r.furnish(e) {
			return leftOut + "reads what was there before the recording, so it only sets the scene"
		}
	}
	outcome = "replayed"
	collection := collectionOf(e.url.Path)
	if stripped := strip(collection, e.request); r.fitQuery(e) || stripped {
		outcome = "replayed without fields that the sandbox lacks"
	}
	if text(e.reply, "kind") == "compute#operation" {
		collection = "operations"
	}
	var problems []string
	for _, target := range r.targets(e) {
		got := r.send(e.method, target, r.body(e, target))
		if text(got.reply, "kind") == "compute#operation" {
			r.operation = strings.TrimPrefix(text(got.reply, "selfLink"), "https://www.googleapis.com")
			if text(e.reply, "status") == "DONE" && e.method != "GET" {
				got = r.send("GET", r.operation, "") // the sandbox's first answer is never DONE
			}
		}
		if got.status != e.status {
			problems = []string{
				fmt.Sprintf("the status is %d at Google and %d in the sandbox: %.300s", e.status, got.status,
					encode(got.reply)),
			}
		} else if problems = differences(collection, e.reply, got.reply); len(problems) == 0 {
			break
		}
	}
	for _, problem := range problems {
		r.Errorf("%s, %s: %s", at, e, problem)
	}
	return outcome
}

// fitQuery takes out the parameters that the sandbox lacks. An instance gets what its template would have given it.
func (r *replay) fitQuery(e exchange) (changed bool) {
	query := e.url.Query()
	if template := query.Get("sourceInstanceTemplate"); template != "" {
		properties := r.send("GET", "/compute/v1/"+template+"--n0", "").reply["properties"].(object)
		zone := path.Base(path.Dir(e.url.Path))
		e.request["machineType"] = "zones/" + zone + "/machineTypes/" + text(properties, "machineType")
		e.request["networkInterfaces"] = properties["networkInterfaces"]
	}
	for _, name := range []string{"sourceInstanceTemplate", "skipInitialVersionCreation"} {
		changed = changed || query.Has(name)
		query.Del(name)
	}
	if mask := query.Get("updateMask"); mask != "" {
		query.Set("updateMask", strings.Join(slices.DeleteFunc(strings.Split(mask, ","), func(field string) bool {
			return unmodelled.MatchString(collectionOf(e.url.Path) + "." + field)
		}), ","))
	}
	e.url.RawQuery = query.Encode()
	return changed
}

var collectionPattern = regexp.MustCompile(
	`^/compute/v1/projects/[^/]+/(?:global|aggregated|\w+/[^/]+)/(\w+)|^/(?:storage/)?v1/(?:projects/[^/]+/)?(\w+)`)

func collectionOf(urlPath string) string {
	return strings.Join(collectionPattern.FindStringSubmatch(urlPath)[1:], "")
}

// furnish makes what the recording found in place: the default network, public images and the project's policy.
// It is true if the exchange only reads such a thing.
func (r *replay) furnish(e exchange) bool {
	switch {
	case text(e.reply, "kind") == "compute#image":
		r.cloud.PublishImage("debian-cloud", text(e.reply, "family"), text(e.reply, "name"))
		return true
	case text(e.reply, "name") == "default":
		r.send("POST", harness.Compute+"/global/networks", defaultNetwork)
		return true
	case strings.HasSuffix(e.url.Path, harness.ProjectID+":getIamPolicy") && !r.hasPolicy:
		r.hasPolicy = true
		for _, m := range accountMember.FindAllStringSubmatch(encode(e.reply), -1) {
			r.send("POST", "/v1/projects/"+m[2]+"/serviceAccounts", encode(object{"accountId": m[1]}))
		}
		r.send("POST", "/v1/projects/"+harness.ProjectID+":setIamPolicy",
			encode(object{"policy": object{"bindings": e.reply["bindings"]}}))
		return true
	}
	if m := publicImage.FindStringSubmatch(encode(e.request)); m != nil {
		r.cloud.PublishImage("debian-cloud", m[2], m[1])
	}
	if strings.Contains(encode(e.request), "/networks/default") {
		r.send("POST", harness.Compute+"/global/networks", defaultNetwork)
	}
	return false
}

const defaultNetwork = `{"name": "default", "autoCreateSubnetworks": true}`

var (
	publicImage   = regexp.MustCompile(`debian-cloud/global/images/((debian-\d+)-[-\w]+)`)
	accountMember = regexp.MustCompile(`"serviceAccount:([-\w]+)@([-\w]+)\.iam\.`)
	madeUpName    = regexp.MustCompile(`\bthe-[a-z]+\b`)
)

// targets gives the URLs that a request may have meant. A write is to the newest namesake, since the recorded client
// deletes in reverse order. A read is of any.
func (r *replay) targets(e exchange) (targets []string) {
	name := madeUpName.FindString(e.url.Path)
	names := r.namesakes[name]
	switch {
	case strings.Contains(e.url.Path, "/operations/"):
		return []string{r.operation + map[string]string{"POST": "/wait"}[e.method]}
	case len(names) == 0:
		return []string{e.url.String()}
	case e.method == "DELETE":
		r.namesakes[name], names = names[:len(names)-1], names[len(names)-1:]
	case e.method != "GET":
		names = names[len(names)-1:]
	case e.status == http.StatusNotFound:
		names = []string{fmt.Sprint(name, "--n", len(names))} // the one that is about to be made
	}
	for _, n := range names {
		targets = append(targets, strings.Replace(e.url.String(), name, n, 1))
	}
	return targets
}

var masked = regexp.MustCompile(`"(fingerprint|labelFingerprint|etag)":"abcdef0123A="`)

// body fits a recorded request to the sandbox's names, addresses and fingerprints.
func (r *replay) body(e exchange, target string) string {
	if e.request == nil {
		return ""
	}
	own, seen := text(e.request, "name"), map[string]int{}
	if e.method == "POST" && madeUpName.MatchString(own) {
		r.namesakes[own] = append(r.namesakes[own], fmt.Sprint(own, "--n", len(r.namesakes[own])))
	}
	body := madeUpName.ReplaceAllStringFunc(encode(e.request), func(name string) string {
		names := r.namesakes[name]
		if seen[name]++; len(names) == 0 {
			return name
		} else if name == own {
			return names[len(names)-1]
		}
		return names[(seen[name]-1)%len(names)]
	})
	body = regexp.MustCompile(`"natIP":"[^"]*"`).ReplaceAllStringFunc(body, func(string) string {
		zone := path.Base(path.Dir(e.url.Path))
		reserved := r.send("GET", fmt.Sprint(harness.Compute, "/regions/", zone[:len(zone)-2], "/addresses/",
			slices.Max(r.namesakes["the-address"])), "")
		return `"natIP":` + encode(reserved.reply["address"])
	})
	return masked.ReplaceAllStringFunc(body, func(pair string) string {
		field, method := masked.FindStringSubmatch(pair)[1], "GET"
		subject, _, _ := strings.Cut(target, "?")
		subject = regexp.MustCompile(`/setLabels$|:(disable|destroy)$`).
			ReplaceAllString(strings.Replace(subject, ":setIam", ":getIam", 1), "")
		if strings.HasSuffix(subject, harness.ProjectID+":getIamPolicy") {
			method = "POST"
		}
		return encode(field) + ":" + encode(r.send(method, subject, "").reply[field])
	})
}
