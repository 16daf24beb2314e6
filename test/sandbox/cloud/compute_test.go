package cloud_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestRefusesWhatGoogleRefuses(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	w.boot("vm", `,"networkIP":"10.0.0.9"`, "")
	w.must("POST", global+"firewalls", rule("ssh", ""))
	w.must("POST", global+"healthChecks", `{"name":"hc","type":"TCP","tcpHealthCheck":{}}`)
	w.must("POST", v1+"/secrets?secretId=s", `{"replication":{"automatic":{}}}`)
	before := w.Inventory("p")
	for _, c := range []struct {
		name, method, url, body string
		status                  int
		says                    string
	}{
		{"unknown path", "GET", global + "sslPolicies", "", 404, "does not serve"},
		{"unknown method", "PUT", global + "networks/net", "{}", 404, "does not serve"},
		{"unknown parameter", "GET", global + "networks?returnPartialSuccess=true", "", 400, "returnPartialSuccess"},
		{"unknown field", "POST", global + "firewalls", rule("a", `,"labels":{"a":"b"}`), 400, "labels"},
		{"misspelt field", "POST", zone + "instances", vm("a", `,"networkIp":"10.0.0.5"`, ""), 400, "networkIp"},
		{"unknown zone", "GET", "/compute/v1/projects/p/zones/us-east1-a/disks", "", 400, "Unknown zone"},
		{"bad name", "POST", global + "firewalls", rule("A_b", ""), 400, "regex"},
		{"duplicate", "POST", global + "firewalls", rule("ssh", ""), 409, "alreadyExists"},
		{"missing", "DELETE", global + "firewalls/none", "", 404, "notFound"},
		{"bad request id", "POST", global + "firewalls?requestId=1", rule("a", ""), 400, "UUID"},
		{"large page", "GET", global + "firewalls?maxResults=501", "", 400, "maxResults"},
		{"unknown filter", "GET", global + "firewalls?filter=colour=red", "", 400, "filter"},
		{"legacy network", "POST", global + "networks", `{"name":"a"}`, 400, "Legacy"},
		{"bare reference", "POST", region + "routers", `{"name":"a","network":"net"}`, 400, "malformed"},
		{"default network", "POST", region + "routers", `{"name":"a"}`, 404, "networks/default"},
		{
			"overlap", "POST", region + "subnetworks", `{"name":"a",` + onNet + `,"ipCidrRange":"10.4.1.0/24"}`,
			400, "conflicts",
		},
		{
			"shrinking", "POST", region + "subnetworks/sub/expandIpCidrRange", `{"ipCidrRange":"10.0.0.0/25"}`,
			400, "superset",
		},
		{"no fingerprint", "PATCH", region + "subnetworks/sub", `{"secondaryIpRanges":[]}`, 412, "conditionNotMet"},
		{
			"stale metadata", "POST", zone + "instances/vm/setMetadata", `{"fingerprint":"x"}`, 412,
			"metadata fingerprint",
		},
		{"fixed field", "PATCH", global + "firewalls/ssh", `{"direction":"EGRESS"}`, 400, "cannot be changed"},
		{"network in use", "DELETE", global + "networks/net", "", 400, "resourceInUseByAnotherResource"},
		{"disk in use", "DELETE", zone + "disks/vm", "", 400, "instances/vm"},
		{
			"running", "POST", zone + "instances/vm/setMachineType",
			`{"machineType":"zones/us-central1-a/machineTypes/e2-small"}`, 400, "stopped",
		},
		{
			"machine type", "POST", zone + "instances", strings.Replace(vm("a", "", ""), "e2-medium", "e2-huge", 1),
			400, "e2-huge",
		},
		{
			"other region", "POST", "/compute/v1/projects/p/regions/us-east1/addresses",
			`{"name":"a","addressType":"INTERNAL",` + inSubnet + `}`, 400, "region",
		},
		{"label", "POST", zone + "instances", vm("a", "", `,"labels":{"a.b":"c"}`), 400, "Label key"},
		{"gateway's address", "POST", zone + "instances", vm("a", `,"networkIP":"10.0.0.1"`, ""), 400, "reserved"},
		{
			"address in use", "POST", zone + "instances", vm("a", `,"networkIP":"10.0.0.9"`, ""), 200,
			"IP_IN_USE_BY_ANOTHER_RESOURCE",
		},
		{"missing account", "POST", zone + "instances", vm("a", "", withScopes), 200, "EXTERNAL_RESOURCE_NOT_FOUND"},
		{
			"route in a subnetwork", "POST", global + "routes",
			`{"name":"a",` + onNet + `,"destRange":"10.4.0.0/24","nextHopIp":"10.0.0.9"}`, 400, "hides",
		},
		{
			"global check", "POST", region + "backendServices",
			`{"name":"a","healthChecks":["global/healthChecks/hc"]}`, 400, "regional health check",
		},
		{"short account id", "POST", v1 + "/serviceAccounts", `{"accountId":"a"}`, 400, "INVALID_ARGUMENT"},
		{"stale policy", "POST", v1 + ":setIamPolicy", `{"policy":{"etag":"AAAA"}}`, 409, "ABORTED"},
		{"no replication", "POST", v1 + "/secrets?secretId=a", `{}`, 400, "replication"},
		{
			"checksum", "POST", v1 + "/secrets/s:addVersion", `{"payload":{"data":"aGk=","dataCrc32c":"1"}}`,
			400, "checksum",
		},
	} {
		if r := w.do(c.method, c.url, c.body); r.status != c.status || !strings.Contains(r.text, c.says) {
			t.Errorf("%s: got %d %s, want %d with %q", c.name, r.status, r.text, c.status, c.says)
		}
	}
	w.equal(w.Inventory("p"), before)
}

func TestFillsInDefaultsAndRewrites(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	w.must("POST", region+"addresses", `{"name":"ip","labels":{"a":"b"}}`)
	w.must("POST", global+"firewalls", rule("ssh", `,"targetTags":["a","b"]`))
	w.must("PATCH", global+"firewalls/ssh", `{"priority":0}`)
	w.must("POST", global+"firewalls", rule("put", `,"targetTags":["a"]`))
	w.must("PUT", global+"firewalls/put", rule("put", ""))
	w.must("POST", global+"firewalls", rule("six", `,"sourceRanges":["2001:0DB8:0::/48","2001:DB8:0::1"]`))
	w.must("POST", global+"routes", `{"name":"six",`+
		onNet+`,"destRange":"2001:0DB8:0::/48","nextHopGateway":"global/gateways/default-internet-gateway"}`)
	w.must("POST", region+"routers", `{"name":"r",`+onNet+`,"nats":[{"name":"n","natIpAllocateOption":"AUTO_ONLY",
		"sourceSubnetworkIpRangesToNat":"ALL_SUBNETWORKS_ALL_IP_RANGES","minPortsPerVm":100}]}`)
	w.must("POST", region+"subnetworks/sub/expandIpCidrRange", `{"ipCidrRange":"10.0.0.0/20"}`)
	w.PublishImage("debian-cloud", "debian-12", "debian-12-a-newer")
	w.boot("a", podRange, `,"labels":{"a":"b"}`)
	w.boot("b", podRange+`,"accessConfigs":[{"natIP":"`+w.get(region+"addresses/ip").at("address")+`"}]`, "")
	for _, c := range [][3]string{
		{global + "networks/net", "subnetworks", "[" + links + "regions/us-central1/subnetworks/sub]"},
		{region + "subnetworks/sub", "gatewayAddress", "10.0.0.1"},
		{global + "firewalls/ssh", "sourceRanges", "[0.0.0.0/0]"},
		{global + "firewalls/ssh", "targetTags", "[b a]"},
		{global + "firewalls/ssh", "priority", "0"},
		{global + "firewalls/put", "targetTags", ""},
		{global + "firewalls/six", "sourceRanges", "[2001:db8::1 2001:db8::/48]"},
		{global + "routes/six", "destRange", "2001:db8::/48"},
		{region + "routers/r", "nats.0.minPortsPerVm", "128"},
		{region + "addresses/ip", "labels", ""},
		{region + "addresses/ip", "status", "IN_USE"},
		{zone + "instances/a", "disks.0.initializeParams", ""},
		{zone + "instances/a", "tags.fingerprint", "42WmSpB8rSM="},
		{zone + "instances/b", "networkInterfaces.0.networkIP", "10.0.0.3"},
		{zone + "instances/b", "networkInterfaces.0.aliasIpRanges.0.ipCidrRange", "10.4.1.0/24"},
		{zone + "disks/a", "labels", ""},
		{
			zone + "disks/a", "sourceImage",
			"https://www.googleapis.com/compute/v1/projects/debian-cloud/global/images/debian-12-a-newer",
		},
	} {
		if got := w.get(c[0]).at(c[1]); got != c[2] {
			t.Errorf("%s %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
	w.equal(w.Subnetworks()[0].NAT, true)
	w.equal(len(w.Routes()), 4)
}

func TestListsPageAndFilter(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	for i := range 2200 {
		w.send("POST", global+"firewalls", rule(fmt.Sprintf("r%04d", i), ""))
	}
	var firsts []string
	for token := ""; len(firsts) == 0 || token != ""; {
		page := w.get(global + "firewalls?pageToken=" + token)
		firsts, token = append(firsts, page.at("items.0.name")), page.at("nextPageToken")
	}
	w.equal(firsts, "[r0000 r0500 r1000 r1500 r2000]")

	w.boot("a", "", `,"labels":{"k":"x"}`)
	w.boot("b", "", `,"labels":{"k":"y"}`)
	for filter, want := range map[string]string{
		`labels.k = y`: "b", `labels.k:*`: "ab", `name ne a.*`: "b", `(name = "a") OR (name = b)`: "ab",
		`(name = a) (labels.k != x)`: "",
	} {
		page := w.get(zone + "instances?filter=" + url.QueryEscape(filter))
		w.equal(filter+": "+page.at("items.0.name")+page.at("items.1.name"), filter+": "+want)
	}
	const aggregated = "/compute/v1/projects/p/aggregated/instances"
	w.equal(w.get(aggregated).at("items.zones/us-central1-a.instances.1.name"), "b")
	w.equal(w.get(aggregated).at("items.zones/us-east1-b.warning.code"), "NO_RESULTS_ON_PAGE")
	part := w.get(aggregated + "?fields=kind,items/*/instances(name,networkInterfaces/name)")
	w.equal(part.at("items.zones/us-central1-a.instances.1"), "map[name:b networkInterfaces:[map[name:nic0]]]")
	w.equal(part.at("kind")+part.at("selfLink")+part.at("items.zones/us-east1-b.warning"),
		"compute#instanceAggregatedList")
	for _, fields := range []string{"", "kinds", "kind/x", "items/*/instances(nome)", "items(", "kind)", "kind,"} {
		w.equal(w.send("GET", aggregated+"?fields="+fields, "").status, http.StatusBadRequest)
	}
	w.SetUnreachable("us-central1-a", true)
	w.equal(w.get(aggregated).at("items.zones/us-central1-a.instances"), "")
	w.equal(w.get(aggregated).at("unreachables"), "[zones/us-central1-a]")
}

func TestAnObjectIsNotReadyWhileItsOperationRuns(t *testing.T) {
	w := &world{Cloud: cloud.New(cloud.Options{OperationTime: time.Hour}), t: t}
	defer w.Close()
	w.equal(w.send("POST", global+"networks", `{"name":"net","autoCreateSubnetworks":false}`).at("status"), "RUNNING")
	w.equal(w.send("POST", global+"firewalls", rule("a", "")).at("error.errors.0.reason"), "resourceNotReady")
}

func TestFaultsFireAndRequestsReplay(t *testing.T) {
	w := newWorld(t, cloud.Options{OperationTime: time.Millisecond})
	w.ResetRequests()
	w.Inject(t, cloud.Fault{Path: "networks", Skip: 1, Times: 1, Status: 403, Reason: "rateLimitExceeded"})
	for _, want := range []string{"", "rateLimitExceeded", ""} {
		w.equal(w.do("GET", global+"networks", "").at("error.errors.0.reason"), want)
	}
	w.equal(len(w.Requests()), 3)

	remove := w.Inject(t, cloud.Fault{OperationError: "ZONE_RESOURCE_POOL_EXHAUSTED"})
	w.equal(w.do("POST", zone+"instances", vm("a", "", "")).at("httpErrorStatusCode"), 503)
	w.equal(len(w.Inventory("p")), 2)
	remove()

	server := httptest.NewServer(w)
	defer server.Close()
	const id = "11111111-2222-4333-8444-555555555555"
	w.Inject(t, cloud.Fault{Times: 1, DropReply: true})
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+global+"firewalls?requestId="+id,
		strings.NewReader(rule("a", "")))
	if resp, err := server.Client().Do(req); err == nil {
		_ = resp.Body.Close()
		t.Fatal("the reply was not dropped")
	}
	made := w.get(global + "operations?filter=clientOperationId=" + id).at("items.0.name")
	w.equal(w.must("POST", global+"firewalls?requestId="+id, rule("a", "")).at("name"), made)
}

func TestAManagedGroupKeepsItsMembers(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	const group = zone + "instanceGroupManagers/g"
	settle := func(size int) {
		t.Helper()
		w.eventually("a stable group", func() bool { return w.get(group).at("status.isStable") == "true" })
		w.equal(len(w.Instances()), size)
		w.equal(w.get(group).at("targetSize"), size)
	}
	for _, name := range []string{"t1", "t2"} {
		w.must("POST", global+"instanceTemplates",
			`{"name":"`+name+`","properties":{"machineType":"e2-medium","labels":{"t":"`+name+
				`"},"disks":[`+bootDisk+`],"networkInterfaces":[{`+inSubnet+podRange+`}]}}`)
	}
	remove := w.Inject(t, cloud.Fault{Path: "/instances$", OperationError: "QUOTA_EXCEEDED"})
	w.must("POST", zone+"instanceGroupManagers",
		`{"name":"g","targetSize":2,"instanceTemplate":"global/instanceTemplates/t1"}`)
	w.eventually("a failed attempt", func() bool {
		return w.must("POST", group+"/listManagedInstances", "").
			at("managedInstances.0.lastAttempt.errors.errors.0.code") == "QUOTA_EXCEEDED"
	})
	w.equal(w.get(group+"/listErrors").at("items.0.error.code"), "QUOTA_EXCEEDED")
	remove()
	settle(2)
	w.equal(w.do("DELETE", global+"instanceTemplates/t1", "").status, 400)

	first := w.Instances()[0]
	named := `{"instances":["zones/us-central1-a/instances/` + first.Name + `"]}`
	w.equal(first.Metadata["created-by"],
		fmt.Sprintf("projects/%d/zones/us-central1-a/instanceGroupManagers/g", first.ProjectNumber))
	w.must("DELETE", zone+"instances/"+first.Name, "")
	settle(2)
	w.equal(w.Instances()[0].Name == first.Name && w.Instances()[0].ID != first.ID, true)

	w.must("PATCH", group,
		`{"instanceTemplate":"global/instanceTemplates/t2","fingerprint":"`+w.get(group).at("fingerprint")+`"}`)
	w.must("POST", group+"/recreateInstances", named)
	settle(2)
	w.equal(w.Instances()[0].Labels["t"]+w.Instances()[1].Labels["t"], "t2t1")
	w.must("POST", group+"/deleteInstances", named)
	w.equal(w.do("POST", group+"/deleteInstances", named).status, 400)
	settle(1)
	w.must("POST", group+"/createInstances", `{"instances":[{"name":"chosen"}]}`)
	settle(2)
	w.must("POST", group+"/abandonInstances", `{"instances":["zones/us-central1-a/instances/chosen"]}`)
	w.must("POST", group+"/resize?size=0", "")
	w.eventually("an empty group", func() bool { return w.get(group).at("status.isStable") == "true" })
	w.must("DELETE", zone+"instances/chosen", "")
	w.must("POST", group+"/resize?size=3", "")
	settle(3)

	for _, object := range []string{
		group, global + "instanceTemplates/t1", global + "instanceTemplates/t2", region + "subnetworks/sub",
		global + "networks/net",
	} {
		w.must("DELETE", object, "")
	}
	w.equal(w.get("/sandbox/inventory?project=p").text, "")
	w.equal(len(w.Routes()), 0)
}
