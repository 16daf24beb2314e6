package process_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
	"github.com/slipway-dev/slipway/test/sandbox/sandboxtest"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const (
	project = "/v1/projects/demo-project"
	global  = "/compute" + project + "/global/"
	region  = "/compute" + project + "/regions/us-central1/"
	zone    = "/compute" + project + "/zones/us-central1-a/"
	account = "machine@demo-project.iam.gserviceaccount.com"
	onNet   = `"network":"global/networks/net"`
	inSub   = `"subnetwork":"regions/us-central1/subnetworks/sub"`

	internalBalancer = "10.0.0.100"
)

// world is a network with both balancers of an API, built through the raw REST API.
type world struct {
	*sandbox.Sandbox
	t                           *testing.T
	ca, etcdCA, proxyCA, signer *certs.Pair
	external                    string
	serial                      int
	kubeconfig                  string
}

func newWorld(t *testing.T) *world {
	w := &world{
		Sandbox: sandboxtest.Start(t, sandboxtest.Options{Boot: sandbox.BootProcess}), t: t,
		ca: certs.NewCA("kubernetes"), etcdCA: certs.NewCA("etcd"), proxyCA: certs.NewCA("proxy"),
		signer: certs.NewCA("sa"),
	}
	w.call("POST", project+"/serviceAccounts", `{"accountId":"machine"}`)
	w.call("POST", global+"networks", `{"name":"net","autoCreateSubnetworks":false}`)
	w.call("POST", region+"subnetworks",
		`{"name":"sub",`+onNet+`,"ipCidrRange":"10.0.0.0/24","privateIpGoogleAccess":true,
		"secondaryIpRanges":[{"rangeName":"pods","ipCidrRange":"10.4.0.0/16"}]}`)
	w.allow("inside", "10.0.0.0/24")
	w.call("POST", zone+"instanceGroups", `{"name":"api",`+onNet+`}`)
	w.call("POST", region+"healthChecks",
		`{"name":"api","type":"HTTPS","httpsHealthCheck":{"port":6443,"requestPath":"/readyz"}}`)
	for name, more := range map[string]string{
		"external": "", "internal": `,` + inSub + `,"IPAddress":"` + internalBalancer + `"`,
	} {
		common := fmt.Sprintf(`"name":%q,"loadBalancingScheme":%q`, name, strings.ToUpper(name))
		w.call("POST", region+"backendServices",
			`{`+common+`,"protocol":"TCP","healthChecks":["regions/us-central1/healthChecks/api"],
			"backends":[{"group":"zones/us-central1-a/instanceGroups/api","balancingMode":"CONNECTION"}]}`)
		w.call("POST", region+"forwardingRules",
			`{`+common+`,"ports":["6443"],"backendService":"regions/us-central1/backendServices/`+name+`"`+more+`}`)
	}
	w.external = w.call("GET", region+"forwardingRules/external", "").IPAddress

	admin := w.ca.Issue("admin", "system:masters")
	w.kubeconfig = filepath.Join(t.TempDir(), "admin.conf")
	w.must(os.WriteFile(w.kubeconfig, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Config","current-context":"c",
		"contexts":[{"name":"c","context":{"cluster":"c","user":"c"}}],
		"clusters":[{"name":"c","cluster":{"server":"https://%s:6443","certificate-authority-data":%q}}],
		"users":[{"name":"c","user":{"client-certificate-data":%q,"client-key-data":%q}}]}`,
		w.external, encode(w.ca.Cert), encode(admin.Cert), encode(admin.Key)), 0o600))
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// reply is the fields that the tests read, from any of the APIs.
type reply struct {
	Kind, Name, SelfLink, IPAddress, VariableValue, Contents string
	Metadata                                                 struct {
		Fingerprint string `json:"fingerprint"`
		Items       []item `json:"items"`
	}
	Error json.RawMessage
}

type item struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (w *world) try(method, path, body string) (r reply) {
	w.t.Helper()
	request, err := http.NewRequestWithContext(w.t.Context(), method, w.URL+path, strings.NewReader(body))
	w.must(err)
	response, err := http.DefaultClient.Do(request)
	w.must(err)
	data, err := io.ReadAll(response.Body)
	w.must(cmp.Or(err, response.Body.Close(), json.Unmarshal(data, &r)))
	return r
}

func (w *world) call(method, path, body string) reply {
	w.t.Helper()
	r := w.try(method, path, body)
	if r.Kind == "compute#operation" {
		r = w.try("POST", strings.TrimPrefix(r.SelfLink, "https://www.googleapis.com")+"/wait", "")
	}
	if r.Error != nil {
		w.t.Fatalf("%s %s: %s", method, path, r.Error)
	}
	return r
}

func (w *world) json(value any) string {
	data, err := json.Marshal(value)
	w.must(err)
	return string(data)
}

func (w *world) allow(name string, ranges ...string) {
	w.call("POST", global+"firewalls",
		`{"name":"`+name+`",`+onNet+`,"allowed":[{"IPProtocol":"tcp"}],"sourceRanges":`+w.json(ranges)+`}`)
}

func (w *world) allowHealthChecks() {
	w.allow("health", "35.191.0.0/16", "130.211.0.0/22", "209.85.152.0/22", "209.85.204.0/22")
}

func (w *world) grant(resource, role string) {
	w.call("POST", resource+":setIamPolicy",
		`{"policy":{"bindings":[{"role":"roles/`+role+`","members":["serviceAccount:`+account+`"]}]}}`)
}

func (w *world) secret(data []byte, granted bool) (version string) {
	w.serial++
	id := fmt.Sprint("s", w.serial)
	w.call("POST", project+"/secrets?secretId="+id, `{"replication":{"automatic":{}}}`)
	if granted {
		w.grant(project+"/secrets/"+id, "secretmanager.secretAccessor")
	}
	return w.call("POST", project+"/secrets/"+id+":addVersion", `{"payload":{"data":"`+encode(data)+`"}}`).Name
}

// create makes an instance. A control-plane one gets the etcd disk of its name, and stands behind the balancers.
func (w *world) create(name string, m metadata) {
	w.t.Helper()
	var items []item
	for key, value := range m {
		items = append(items, item{key, value})
	}
	disks := `{"boot":true,"autoDelete":true,
		"initializeParams":{"sourceImage":"projects/debian-cloud/global/images/family/debian-12"}}`
	controlPlane := m["file-encryption"] != ""
	if controlPlane {
		if w.try("GET", zone+"disks/etcd-"+name, "").Error != nil {
			w.call("POST", zone+"disks", `{"name":"etcd-`+name+`","sizeGb":"10"}`)
		}
		disks += `,{"deviceName":"etcd","source":"zones/us-central1-a/disks/etcd-` + name + `"}`
	}
	w.call("POST", zone+"instances",
		`{"name":"`+name+`","machineType":"zones/us-central1-a/machineTypes/e2-medium","disks":[`+disks+`],
		"canIpForward":true,"tags":{"items":["node"]},"metadata":{"items":`+w.json(items)+`},
		"networkInterfaces":[{`+inSub+`,"networkIP":"`+addressOf(name)+`",
			"aliasIpRanges":[{"ipCidrRange":"10.4.`+name[1:]+`.0/24","subnetworkRangeName":"pods"}]}],
		"serviceAccounts":[{"email":"`+account+`","scopes":["https://www.googleapis.com/auth/cloud-platform"]}]}`)
	if controlPlane {
		w.call("POST", zone+"instanceGroups/api/addInstances",
			`{"instances":[{"instance":"zones/us-central1-a/instances/`+name+`"}]}`)
	}
}

func (w *world) ask(name, request, answer string) {
	w.t.Helper()
	w.serial++
	m := w.call("GET", zone+"instances/"+name, "").Metadata
	m.Items = append(slices.DeleteFunc(m.Items, func(i item) bool { return i.Key == "slipway-request" }),
		item{"slipway-request", fmt.Sprint(w.serial, " ", request)})
	w.call("POST", zone+"instances/"+name+"/setMetadata", w.json(m))
	w.await(w.attribute(name, "answer"), fmt.Sprint("^", w.serial, " ", answer))
}

func (w *world) attribute(name, key string) func() string {
	return func() string {
		return w.try("GET", zone+"instances/"+name+"/getGuestAttributes?variableKey=slipway/"+key, "").VariableValue
	}
}

func (w *world) serialPort() func() string {
	return func() string { return w.try("GET", zone+"instances/m1/serialPort", "").Contents }
}

func (w *world) kubectl(args string) func() string {
	set, err := tools.Any()
	w.must(err)
	return func() string {
		cmd := exec.CommandContext(w.t.Context(), set.Path("kubectl"), strings.Fields(args)...)
		cmd.Env = []string{"KUBECONFIG=" + w.kubeconfig, "HOME=" + filepath.Dir(w.kubeconfig)}
		out, err := cmd.CombinedOutput()
		if err != nil {
			return "kubectl failed: " + string(out)
		}
		return string(out)
	}
}

// await waits until what read returns matches a regular expression.
func (w *world) await(read func() string, pattern string) {
	w.t.Helper()
	wanted := regexp.MustCompile(pattern)
	w.must(program.Retry(w.t.Context(), 90*time.Second, func() error {
		if got := read(); !wanted.MatchString(got) {
			return fmt.Errorf("got %q, want a match for %q\nm1 said:\n%s", got, pattern, w.serialPort()())
		}
		return nil
	}))
}
