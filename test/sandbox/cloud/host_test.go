package cloud_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func TestTheHostHearsOfEventsInOrder(t *testing.T) {
	log := make(eventLog, 20)
	w := newWorld(t, cloud.Options{Host: log})
	w.must("POST", zone+"disks", `{"name":"data","sizeGb":"20"}`)
	i := w.boot("a", "", "")
	for _, step := range [][2]string{
		{"attachDisk", `{"source":"zones/us-central1-a/disks/data"}`}, {"reset"}, {"stop"},
		{"setMachineType", `{"machineType":"zones/us-central1-a/machineTypes/n2-standard-2"}`}, {"start"},
	} {
		w.must("POST", zone+"instances/a/"+step[0], step[1])
	}
	now, _ := w.Instance(i.ID)
	w.equal(fmt.Sprint(now.MachineType, " ", now.Disks[1].SizeGB), "n2-standard-2 20")
	w.must("DELETE", zone+"instances/a", "")
	w.eventually("events", func() bool { return len(log) >= 7 })
	for _, want := range []string{
		"start a", "stop a", "start a", "stop a", "start a", "stop a", fmt.Sprint("delete disk ", i.Disks[0].ID),
	} {
		w.equal(<-log, want)
	}
	w.equal(w.get(zone+"disks/data").at("users"), "")
}

func TestFirewallRulesDecideConnections(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	a, b := w.boot("a", podRange, `,"tags":{"items":["a"]}`), w.boot("b", "", `,"tags":{"items":["b"]}`)
	w.must("POST", global+"firewalls", rule("tags", `,"sourceTags":["a"],"targetTags":["b"]`))
	w.must("POST", global+"firewalls", rule("office", `,"sourceRanges":["203.0.113.0/24"]`))
	w.must("POST", global+"firewalls", rule("off", `,"disabled":true`))
	w.must("POST", global+"firewalls",
		`{"name":"deny",`+onNet+`,"denied":[{"IPProtocol":"all"}],"sourceRanges":["203.0.113.9"]}`)
	from := func(ip string) cloud.Source { return cloud.Source{Addr: netip.MustParseAddr(ip)} }
	for _, c := range []struct {
		name string
		from cloud.Source
		to   cloud.Instance
		port int
		want bool
	}{
		{"tag", cloud.Source{Instance: &a}, b, 22, true},
		{"tag by address", cloud.Source{Addr: a.InternalIP}, b, 22, true},
		{"alias range has no tag", from("10.4.0.5"), b, 22, false},
		{"other port", cloud.Source{Instance: &a}, b, 23, false},
		{"other way", cloud.Source{Instance: &b}, a, 22, false},
		{"range", from("203.0.113.10"), a, 22, true},
		{"denial wins a tie", from("203.0.113.9"), a, 22, false},
	} {
		if got := w.Allows(c.from, c.to, "tcp", c.port); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
	w.must("POST", global+"firewalls", `{"name":"out",`+onNet+`,"direction":"EGRESS","denied":[{"IPProtocol":"6"}]}`)
	w.equal(w.Allows(cloud.Source{Instance: &a}, b, "tcp", 22), false)
}

func TestABalancerFollowsItsBackends(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	i := w.boot("a", "", "")
	const group = `"group":"zones/us-central1-a/instanceGroups/g"`
	w.must("POST", zone+"instanceGroups", `{"name":"g"}`)
	w.must("POST", zone+"instanceGroups/g/addInstances",
		`{"instances":[{"instance":"zones/us-central1-a/instances/a"}]}`)
	w.must("POST", region+"healthChecks",
		`{"name":"hc","type":"HTTPS","httpsHealthCheck":{"port":6443,"requestPath":"/readyz"}}`)
	w.must("POST", region+"backendServices", `{"name":"s","healthChecks":["regions/us-central1/healthChecks/hc"],
		"backends":[{`+group+`,"balancingMode":"CONNECTION"}]}`)
	w.must("POST", region+"addresses", `{"name":"ip"}`)
	w.must("POST", region+"forwardingRules",
		`{"name":"f","portRange":"443","IPAddress":"regions/us-central1/addresses/ip",
		"backendService":"regions/us-central1/backendServices/s"}`)
	b := w.Balancers()[0]
	w.equal(w.get(region+"forwardingRules/f").at("portRange"), "443-443")
	w.equal(b.Address, w.get(region+"addresses/ip").at("address"))
	w.equal(fmt.Sprint(b.Address.IsLoopback(), b.HealthCheck.Port, len(b.Backends)), "true 6443 1")
	for _, want := range []string{"UNHEALTHY", "HEALTHY"} {
		w.equal(w.must("POST", region+"backendServices/s/getHealth", "{"+group+"}").at("healthStatus.0.healthState"),
			want)
		w.SetHealth(b.BackendService, i, true)
	}
	for _, used := range []string{
		region + "addresses/ip", region + "backendServices/s", region + "healthChecks/hc", zone + "instanceGroups/g",
	} {
		w.equal(w.do("DELETE", used, "").at("error.errors.0.reason"), "resourceInUseByAnotherResource")
	}
	w.must("DELETE", zone+"instances/a", "")
	w.equal(len(w.Balancers()[0].Backends), 0)
}

func TestAGuestWritesAttributesAndSerialOutput(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	i := w.boot("a", "", "")
	w.equal(w.SetGuestAttribute(i, "ns", "k", "v") != nil, true)
	w.must("POST", zone+"instances/a/setMetadata",
		`{"items":[{"key":"enable-guest-attributes","value":"TRUE"}],"fingerprint":"`+
			w.get(zone+"instances/a").at("metadata.fingerprint")+`"}`)
	w.equal(w.do("GET", zone+"instances/a/getGuestAttributes?queryPath=ns/", "").status, 404)
	w.equal(w.SetGuestAttribute(i, "ns", "k", "v"), nil)
	w.equal(w.get(zone+"instances/a/getGuestAttributes?queryPath=ns/").at("queryValue.items.0.value"), "v")
	w.AppendSerial(i, "booted")
	w.equal(w.get(zone+"instances/a/serialPort?start=4").at("contents"), "ed")
}

func TestAMachineHasOnlyItsGrantsAndScopes(t *testing.T) {
	w := newWorld(t, cloud.Options{})
	w.must("POST", v1+"/serviceAccounts", `{"accountId":"worker"}`)
	w.must("POST", v1+"/secrets?secretId=s", `{"replication":{"automatic":{}}}`)
	version := w.must("POST", v1+"/secrets/s:addVersion", `{"payload":{"data":"aGk="}}`).at("name")
	i, narrow := w.boot("a", "", withScopes), w.boot("b", "",
		strings.Replace(withScopes, "cloud-platform", "compute.readonly", 1))
	w.equal(version, fmt.Sprintf("projects/%d/secrets/s/versions/1", i.ProjectNumber))
	access := func(as cloud.Instance) string {
		data, err := w.AccessSecret(as, version)
		if err != nil {
			return err.Error()[:9]
		}
		return string(data)
	}
	w.equal(access(i), "error 403")
	w.grant(v1+"/secrets/s", "secretmanager.secretAccessor")
	w.equal(access(i), "hi")
	w.equal(access(narrow), "error 403")
	w.must("POST", "/v1/"+version+":disable", "")
	w.equal(access(i), "error 400")

	route := cloud.Route{
		Name: "r", Network: i.Network, Destination: netip.MustParsePrefix("10.9.0.0/24"),
		NextHopInstance: "zones/us-central1-a/instances/a",
	}
	w.grant(v1, "compute.viewer")
	w.equal(w.CreateRoute(i, route) != nil, true)
	w.grant(v1, "compute.networkAdmin")
	w.equal(w.CreateRoute(i, route), nil)
	w.equal(w.Routes()[3].NextHopIP, i.InternalIP)
	w.equal(w.DeleteRoute(i, "r"), nil)
	w.equal(fmt.Sprint(w.Permits(narrow, "compute.routes.list"), w.Permits(narrow, "compute.routes.create")),
		"true false")

	guest := *w
	guest.token, _ = w.Token(i)
	w.equal(guest.do("GET", global+"firewalls", "").status, 200)
	w.equal(guest.do("POST", global+"firewalls", rule("a", "")).status, 403)
	w.must("DELETE", v1+"/serviceAccounts/"+email, "")
	w.must("POST", v1+"/serviceAccounts", `{"accountId":"worker"}`)
	w.equal(guest.do("GET", global+"firewalls", "").status, 401)
	w.equal(strings.HasPrefix(w.must("POST", v1+":getIamPolicy", "").at("bindings.0.members.0"),
		"deleted:serviceAccount:"+email), true)
}

func TestANewAccountIsHiddenAtFirst(t *testing.T) {
	w := newWorld(t, cloud.Options{HideNewAccounts: 3})
	w.must("POST", v1+"/serviceAccounts", `{"accountId":"worker"}`)
	const policy = `{"policy":{"version":3,"bindings":[{"role":"roles/viewer","members":["serviceAccount:` + email +
		`"],"condition":{"title":"t","expression":"true"}}]}}`
	w.equal(w.do("GET", v1+"/serviceAccounts/"+email, "").status, 404)
	w.equal(w.do("POST", v1+":setIamPolicy", policy).status, 400)
	w.equal(w.do("POST", zone+"instances", vm("a", "", withScopes)).at("httpErrorStatusCode"), 400)
	w.must("POST", v1+":setIamPolicy", policy)
	w.equal(w.must("POST", v1+":getIamPolicy", `{"options":{"requestedPolicyVersion":3}}`).
		at("bindings.0.condition.title"), "t")
	w.equal(w.must("POST", v1+":getIamPolicy", "").at("bindings.0.condition"), "")
}
