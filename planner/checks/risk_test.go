package checks

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// changeOf reads each side as a YAML object without its braces. An empty side does not exist.
func changeOf(t *testing.T, kind *schemas.Kind, before, after string) *planner.Change {
	t.Helper()
	c := &planner.Change{
		Address: schemas.Address{Type: kind.Type, Name: "x"}, Kind: kind, Block: "user.x", Action: schemas.Update,
	}
	for side, text := range map[*schemas.Attrs]string{&c.Before: before, &c.After: after} {
		if text != "" && kind == kinds.ObjectKind {
			text = "manifest: {" + text + "}"
		}
		if err := yaml.Unmarshal([]byte("{"+text+"}"), side); err != nil {
			t.Fatal(err)
		}
	}
	if before == "" {
		c.Action, c.Before = schemas.Create, nil
	} else if after == "" {
		c.Action, c.After = schemas.Delete, nil
	}
	return c
}

func assess(changes ...*planner.Change) string {
	var lines []string
	for _, r := range Assess(&planner.Plan{Changes: changes}) {
		lines = append(lines, fmt.Sprintf("%s %s: %s", r.Severity, r.Code, r.Text))
	}
	return strings.Join(lines, "; ")
}

func TestOnlyWhatIsNewIsARisk(t *testing.T) {
	const (
		ssh, anywhere = `allow: [{protocol: tcp, ports: ["22"]}], `, "source_ranges: [0.0.0.0/0]"
		deny          = "deny: [{protocol: all}], "
		service       = "kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]}"
		reads         = `kind: Role, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`
		binds         = "kind: ClusterRoleBinding, subjects: [{kind: User, name: ann}], roleRef: "
	)
	rule, object := kinds.FirewallKind, kinds.ObjectKind
	for _, test := range []struct {
		kind                *schemas.Kind
		before, after, want string
	}{
		{rule, "", ssh + anywhere, "high internet-ingress: opens tcp:22 to 0.0.0.0/0"},
		{
			rule, "", ssh + `source_ranges: [0.0.0.0/1, "::/0"]`,
			"high internet-ingress: opens tcp:22 to 0.0.0.0/1, ::/0",
		},
		{rule, "", ssh + "source_ranges: [10.0.0.0/8, 203.0.113.0/24]", ""},
		{rule, "", ssh + "direction: EGRESS", ""},
		{rule, ssh + anywhere, ssh + anywhere + ", logging: true", ""},
		{rule, ssh + anywhere, ssh + anywhere + ", target_tags: [a]", ""},
		{
			rule, ssh + anywhere + ", target_tags: [a]", ssh + anywhere,
			"high internet-ingress: opens tcp:22 to 0.0.0.0/0",
		},
		{rule, ssh + anywhere + ", disabled: true", ssh + anywhere, "high internet-ingress: opens tcp:22 to 0.0.0.0/0"},
		{
			rule, ssh + anywhere, `allow: [{protocol: tcp, ports: ["22", "80"]}], ` + anywhere,
			"high internet-ingress: opens tcp:80 to 0.0.0.0/0",
		},
		{rule, deny + anywhere, "", "high delete: is deleted; high deny-removed: no longer denies everything"},
		{
			rule, deny + anywhere, deny + "source_ranges: [1.0.0.0/8]",
			"high deny-removed: denies everything in fewer cases",
		},
		{rule, deny + "source_ranges: [1.0.0.0/8]", deny + anywhere, ""},
		{kinds.InstanceKind, "name: a", "public_ip: true", "medium public-address: gets a public address"},
		{kinds.InstanceKind, "service_account: a", "service_account: b", "medium service-account: runs as b"},
		{
			kinds.ForwardingRuleKind, "", `ports: ["6443"]`,
			"medium public-address: listens on a public address, at port 6443",
		},
		{kinds.ForwardingRuleKind, "", `ports: ["6443"], subnetwork: s`, ""},
		{kinds.RouterKind, "", "nat_addresses: [a]", ""},
		{kinds.RouterKind, "nat_addresses: [a], nat_min_ports: 64", "nat_addresses: [a], nat_min_ports: 256", ""},
		{kinds.RouterKind, "nat_addresses: []", "nat_addresses: [a]", natMoves},
		{kinds.RouterKind, "nat_addresses: [a]", "nat_addresses: [b]", natMoves},
		{
			kinds.RouterKind, "nat_addresses: [a]", "nat_addresses: [a, b]",
			"medium nat-addresses: has machines reach the internet from more addresses, " +
				"which others' allowlists may lack",
		},
		{kinds.ManagedGroupKind, "size: 3", "size: 0", "medium scale-down: shrinks from 3 to 0 machines"},
		{kinds.GrantKind, "", "role: roles/owner, member: ann", "high iam-grant: grants roles/owner to ann"},
		{kinds.SecretKind, "readers: [a]", "readers: [a, b]", "high secret-reader: can be read by b"},
		{
			kinds.CertificateKind, "", `common_name: ann, organizations: ["system:masters"]`,
			"high cluster-admin: puts ann in system:masters, which nothing can revoke",
		},
		{object, "", service, "high public-service: gets a public load balancer for port 80 from anywhere"},
		{object, "", service + ", metadata: {annotations: {networking.gke.io/load-balancer-type: Internal}}", ""},
		{object, "", binds + "{name: cluster-admin}", "high cluster-admin: grants cluster-admin to User ann"},
		{object, "", binds + "{name: view}", "medium rbac-binding: grants view to User ann"},
		{object, reads, strings.Replace(reads, "pods", "pods, secrets", 1), "medium rbac-role: allows get secrets"},
		{object, strings.Replace(reads, "get", "get, list", 1), reads, ""},
		{object, "", "kind: Pod, spec: {hostNetwork: true}", "high privileged-pod: runs pods with hostNetwork"},
		{
			object, "", "kind: CronJob, spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, " +
				"securityContext: {privileged: true}}]}}}}}",
			"high privileged-pod: runs pods with the privileged container a",
		},
	} {
		if got := assess(changeOf(t, test.kind, test.before, test.after)); got != test.want {
			t.Errorf("%s -> %s:\n got %q\nwant %q", test.before, test.after, got, test.want)
		}
	}
}

func TestTheAPIGoesDownWithAMajority(t *testing.T) {
	// Each letter is a control-plane machine that stays, restarts or is deleted.
	for machines, down := range map[string]bool{
		"r": true, "rss": false, "rrs": true, "sdd": false, "rdd": true, "ddd": true, "rrsss": false,
	} {
		var changes []*planner.Change
		for i, fate := range machines {
			c := changeOf(t, kinds.InstanceKind, "name: a", "name: a")
			c.Block, c.Address.Key, c.Restarts = "control_plane", strconv.Itoa(i), fate == 'r'
			c.Action = map[rune]schemas.Action{'s': schemas.NoOp, 'r': schemas.Update, 'd': schemas.Delete}[fate]
			changes = append(changes, c)
		}
		if got := assess(changes...); strings.Contains(got, "api-down") != down {
			t.Errorf("%s: %s", machines, got)
		}
	}
}

func TestTheAPIGoesDownWithItsBalancer(t *testing.T) {
	c := changeOf(t, kinds.ForwardingRuleKind, "name: a", "")
	if c.Block = "control_plane"; !strings.Contains(assess(c), "high api-down") {
		t.Error(assess(c))
	}
}

func TestWhatAnAddonAlwaysNeedsComesLast(t *testing.T) {
	addon, disk := changeOf(t, kinds.ObjectKind, "", "kind: Pod, spec: {hostPID: true}"), changeOf(t, kinds.DiskKind,
		"name: a", "")
	addon.Block, addon.Risks = "addon.proxy", []schemas.Risk{{Code: "declared", Text: "as written"}}
	disk.Loses, disk.Blocked = "data", "it is protected"
	const want = "high blocked: will be refused: it is protected; high data-loss: loses data; high delete: " +
		"is deleted; " +
		"medium declared: as written; low privileged-pod: runs pods with hostPID"
	if got := assess(addon, disk); got != want {
		t.Error(got)
	}
}

const natMoves = "medium nat-addresses: stops using addresses that machines reach the internet from, " +
	"which cuts their open connections"
