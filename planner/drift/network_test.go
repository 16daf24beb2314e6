package drift

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner/cluster"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const network = "projects/p/global/networks/demo"

// surveyed returns evidence of a network that Slipway made.
func surveyed(survey kinds.Survey) Evidence {
	e := noEvidence()
	survey.Network = network
	e.Surveys, e.Records = []kinds.Survey{survey}, []schemas.Record{record(kinds.NetworkKind, network, "")}
	e.Kubernetes.PodRange = netip.MustParsePrefix("10.64.0.0/14")
	return e
}

func rule(name, attributes string) kinds.Firewall {
	decoded, err := schemas.Decode[kinds.Firewall](attrs("name: " + name + ", " + attributes))
	if err != nil {
		panic(err)
	}
	return decoded
}

func TestUnmanagedRulesAreRatedAndDescribed(t *testing.T) {
	const open = "critical unmanaged x: a firewall rule, open to the internet, that allows tcp:22 from "
	for attributes, want := range map[string]string{
		world: open + "0.0.0.0/0 to every machine",
		allowSSH + "source_ranges: [128.0.0.0/1], target_tags: [b, a]": open + "128.0.0.0/1 to a, b",
		allowSSH + "source_ranges: ['::/0']":                           open + "::/0 to every machine",
		allowSSH + "source_ranges: [10.0.0.0/8]": "high unmanaged x: " +
			"a firewall rule that allows tcp:22 from 10.0.0.0/8 to every machine",
		world + ", disabled: true": "low unmanaged x: " +
			"a disabled firewall rule that allows tcp:22 from 0.0.0.0/0 to every machine",
		"direction: EGRESS, deny: [{protocol: all}], target_tags: [a]": "high unmanaged x: " +
			"a firewall rule that denies all from a to anywhere",
	} {
		wantFindings(t, examine(surveyed(kinds.Survey{Rules: []kinds.Firewall{rule("x", attributes)}})), 2, want)
	}
}

func TestOnlyARuleThatSlipwayHoldsIsManaged(t *testing.T) {
	for name, test := range map[string]struct {
		seen     schemas.Observation
		findings int
	}{
		"ours":       {schemas.Observation{Exists: true, Ours: true}, 0},
		"unreadable": {schemas.Observation{Err: errors.New("403")}, 0}, // the plan's problems report it
		"not ours":   {schemas.Observation{Exists: true}, 1},
	} {
		e := surveyed(kinds.Survey{Rules: []kinds.Firewall{rule("demo-web", world)}})
		e.Observed[schemas.Object{Type: kinds.FirewallKind.Type, ID: webID}] = test.seen
		if got := summarize(examine(e)); len(got) != test.findings {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAnOpenRuleIsTheControllersOnlyIfAServiceExplainsIt(t *testing.T) {
	const forWeb = `, description: '{"kubernetes.io/service-name":"default/web"}'`
	generated := "k8s-fw-a" + strings.Repeat("0", 31)
	service := func(name, ports string, ranges ...string) Kubernetes {
		balanced := kinds.BalancedService{Name: name, Ports: strings.Fields(ports), SourceRanges: ranges}
		return Kubernetes{Asked: true, Services: []kinds.BalancedService{balanced}}
	}
	opening := func(ports string) kinds.Firewall {
		return rule(generated, "source_ranges: [0.0.0.0/0], allow: [{protocol: tcp, ports: ["+ports+"]}]"+forWeb)
	}
	for name, test := range map[string]struct {
		rule    kinds.Firewall
		cluster Kubernetes
		want    bool
	}{
		"health checks":            {rule("k8s-1-hc", allowSSH+"source_ranges: [35.191.0.0/16]"), Kubernetes{}, true},
		"named like health checks": {rule("k8s-1-hc", world), Kubernetes{}, false},
		"closed":                   {rule("k8s-fw-debug", office+forWeb), Kubernetes{}, true},
		"closed, named by hand":    {rule("debug", office+forWeb), Kubernetes{}, false},
		"from a tag":               {rule(generated, office+", source_tags: [a]"+forWeb), Kubernetes{}, false},
		"no cluster":               {opening("'80'"), Kubernetes{}, true},
		"no cluster, another name": {rule("k8s-fw-debug", world+forWeb), Kubernetes{}, false},
		"its ports":                {opening("'80-81'"), service("default/web", "tcp:80 tcp:81"), true},
		"one port more":            {opening("'80-82'"), service("default/web", "tcp:80 tcp:81"), false},
		"all ports":                {opening(""), service("default/web", "tcp:80"), false},
		"another Service":          {opening("'80'"), service("default/db", "tcp:80"), false},
		"a private Service":        {opening("'80'"), service("default/web", "tcp:80", "192.0.2.0/24"), false},
	} {
		e := surveyed(kinds.Survey{Rules: []kinds.Firewall{test.rule}})
		e.Kubernetes = test.cluster
		if got := summarize(examine(e)); (got == nil) != test.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func nodeRoute(name, to string, tags ...string) kinds.SeenRoute {
	const node = "projects/p/zones/a/instances/node"
	return kinds.SeenRoute{
		Name: name, Description: cluster.NodeRouteDescription, Destination: to, NextHop: node, Tags: tags,
	}
}

func machine(name, subnetwork string, tags ...string) kinds.SeenMachine {
	return kinds.SeenMachine{
		Object: schemas.Object{Type: kinds.InstanceKind.Type, ID: "projects/p/zones/a/instances/" + name},
		Zone:   "a", MachineType: "e2-small", Subnetworks: []string{subnetwork}, Selectors: tags,
	}
}

func TestUnmanagedRoutesAndMachines(t *testing.T) {
	public, ours := machine("bastion", "nodes"), machine("ours", "nodes")
	public.PublicIP = true
	e := surveyed(kinds.Survey{
		Routes: []kinds.SeenRoute{
			{Name: "default-route-0123456789abcdef", Destination: "0.0.0.0/0", NextHop: "a/default-internet-gateway"},
			nodeRoute("pods", "10.64.3.0/24"), nodeRoute("detour", "0.0.0.0/0"), nodeRoute("ours", "10.0.0.0/8"),
		},
		Machines: []kinds.SeenMachine{machine("build", "nodes"), public, ours},
	})
	e.Observed[ours.Object] = schemas.Observation{Exists: true, Ours: true}
	e.Observed[schemas.Object{ID: "projects/p/global/routes/ours"}] = e.Observed[ours.Object]
	wantFindings(t, examine(e), 2,
		"high unmanaged bastion: a machine (e2-small) in a, with a public address",
		"medium unmanaged build: a machine (e2-small) in a",
		"medium unmanaged detour: a route to 0.0.0.0/0 through node")
}

func TestOnASharedNetworkOnlyWhatConcernsTheClusterIsUnmanaged(t *testing.T) {
	e := surveyed(kinds.Survey{
		Rules: []kinds.Firewall{
			rule("to-all", office), rule("to-our-tag", office+", target_tags: [demo]"),
			rule("to-our-account", office+", target_service_accounts: [nodes@p]"),
			rule("to-them", office+", target_tags: [theirs]"),
		},
		Routes: []kinds.SeenRoute{
			nodeRoute("their-node", "172.20.3.0/24"), nodeRoute("for-them", "8.8.8.0/24", "theirs"),
			nodeRoute("detour", "8.8.8.0/24"), nodeRoute("wide", "172.16.0.0/12"),
		},
		Machines: []kinds.SeenMachine{
			machine("apart", "theirs", "theirs"), machine("posing", "theirs", "trusted"), machine("among-us", "nodes"),
		},
	})
	e.Records = []schemas.Record{
		record(kinds.ExistingNetworkKind, network, ""), record(kinds.SubnetworkKind, "nodes", ""),
		record(kinds.InstanceKind, "vm", "tags: [demo], service_account: nodes@p"),
		record(kinds.FirewallKind, "ssh", "source_tags: [trusted]"),
	}
	var names []string
	for _, finding := range examine(e).Findings {
		names = append(names, finding.Name)
	}
	const want = "to-all to-our-account to-our-tag among-us detour posing wide"
	if got := strings.Join(names, " "); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
