package spec_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec"
)

const machines = `instance "a" { public_ip = true }
instance "m" { for_each = toset(["x", "y"]) }
`

var applied = map[string]string{
	"control_plane.endpoint": "https://203.0.113.9:6443", "control_plane.ca_cert_pem": "one\ntwo\n",
	"instance.a.internal_ip": "10.40.0.2", "instance.a.external_ip": "203.0.113.2",
	`instance.m["x"].internal_ip`: "10.40.0.3", `instance.m["y"].internal_ip`: "10.40.0.4",
}

func resolve(s *spec.Spec, v schemas.Value) (schemas.Value, error) {
	formulas := maps.Clone(s.Formulas)
	for symbol, text := range applied {
		formulas.Define(symbol, text)
	}
	return schemas.Resolve(formulas.Link(v), nil)
}

func mustResolve(t *testing.T, s *spec.Spec, v schemas.Value) schemas.Value {
	t.Helper()
	resolved, err := resolve(s, v)
	if err != nil {
		t.Fatal(err)
	}
	return resolved
}

// waits replaces each placeholder with the symbols that it waits for.
func waits(s *spec.Spec, v schemas.Value) schemas.Value {
	bare := func(text string) string { return strings.Trim(text, "\x00<>") }
	return schemas.MapLeaves(v, func(leaf schemas.Value) schemas.Value {
		if text := schemas.Text(leaf); schemas.HasPlaceholder(text) {
			return schemas.String("late " + strings.NewReplacer("\x00<", "", "\x00>", "").
				Replace(strings.Join(s.Formulas[bare(text)].Inputs, " ")))
		}
		return leaf
	})
}

func TestLateFieldsAreCheckedOnceKnown(t *testing.T) {
	s := load(t, machines+`firewall "f" {
for_each = instance.m
source_ranges = ["192.0.2.1", "${each.value.internal_ip}/32", control_plane.endpoint]`+allow+`}`)
	ranges := s.Firewalls[1].SourceRanges
	same(t, waits(s, list{schemas.String(ranges[0]), schemas.String(ranges[1])}),
		schemas.Value(list{schemas.String("192.0.2.1"), schemas.String(`late instance.m["y"].internal_ip`)}))
	same(t, schemas.Text(mustResolve(t, s, schemas.String(ranges[1]))), "10.40.0.4/32")
	if _, err := resolve(s, schemas.String(ranges[2])); err == nil || !strings.Contains(err.Error(),
		`main.hcl:5: source_ranges: "https://203.0.113.9:6443" is not an address range`) {
		t.Error(err)
	}
}

func TestReferencesGiveDependencies(t *testing.T) {
	for setting, want := range map[string][]string{
		`description = instance.a.name`:                   {"instance.a"},
		`description = local.name`:                        {"instance.m"},
		`description = "${network.name} ${cluster.name}"`: {"network"},
		`depends_on = [instance.m["x"], addon.coredns, control_plane]`: {
			"addon.coredns", "control_plane", "instance.m",
		},
		`for_each = instance.m`: {"instance.m"},
		`target_tags = [instance.a.tag, control_plane.tag, local.tag]`:    nil,
		`target_tags = [for i in instance.m : i.tag]`:                     nil,
		`target_tags = [for k in ["x"] : instance.m[k].tag]`:              nil,
		`destination_ranges = [instance.m["x"].internal_ip]`:              nil,
		`description = join(",", [for i in instance.m : i.machine_type])`: {"instance.m"},
	} {
		s := load(t, machines+
			"locals {\nname = instance.m[\"x\"].name\ntag = instance.m.y.tag\n}\nfirewall \"f\" {\n"+setting+open+"}")
		if got := s.Firewalls[0].DependsOn; !slices.Equal(got, want) {
			t.Errorf("%s depends on %v, want %v", setting, got, want)
		}
	}
}

func TestOrderOfBlocksAndFilesMeansNothing(t *testing.T) {
	blocks, spread := strings.Split(everyBlock, "\n\n"), files{"z.hcl": base}
	for i, block := range blocks {
		spread[fmt.Sprintf("%d.hcl", 50-i)] = block
	}
	same(t, mustLoad(t, spec.Options{Dir: write(t, spread)}), load(t, everyBlock))
}

func TestWorkGrowsInStepWithTheSpec(t *testing.T) {
	if testing.Short() {
		t.Skip("it loads large inputs")
	}
	for name, block := range map[string]string{
		"flat": `firewall "f%[1]d" { # %[2]d` + open + "}\n",
		"chained": "firewall \"f%[1]d\" {\ndepends_on = [firewall.f%[2]d]\npriority = firewall.f%[2]d.priority" +
			open + "}\n",
		"locals": "locals { l%[1]d = lower(local.l%[2]d) }\nfirewall \"f%[1]d\" {\n" +
			"destination_ranges = [local.l%[1]d]" + open + "}\n",
	} {
		// Bytes allocated, unlike time, do not depend on what else the machine is doing.
		cost := func(n int) float64 {
			var text strings.Builder
			for i := range n {
				fmt.Fprintf(&text, block, i, i+1)
			}
			fmt.Fprintf(&text,
				"instance \"a\" {}\nlocals { l%d = instance.a.internal_ip }\nfirewall \"f%[1]d\" {%s}", n, open)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			same(t, len(load(t, text.String()).Firewalls), n+1)
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		if ratio := cost(2000) / cost(200); ratio > 14 {
			t.Errorf("%s: ten times the blocks cost %.1f times as much", name, ratio)
		}
	}
}

func TestReferencesSeeDefaultsAndDerivedValues(t *testing.T) {
	s := load(t, machines+`output "o" { value = [
  network.pod_cidr, network.nat, control_plane.replicas, cluster.zones[1], addon.coredns.enabled,
  instance.m["x"].zone, instance.m["x"].external_ip,
] }`)
	same(t, fmt.Sprint(s.Outputs[0].Value), "[10.64.0.0/14 true 1 us-central1-b true us-central1-a <nil>]")
}

func TestAPlanShowsTheTextAroundEachSortOfLateValue(t *testing.T) {
	for _, symbol := range []string{
		"instance.a.internal_ip", "control_plane.endpoint", "control_plane.ca_cert_pem",
		"certificate.c.not_after", "certificate.c.secret_version",
	} {
		s := load(t, machines+"certificate \"c\" {}\n"+`output "o" { value = "<${`+symbol+`}>" }`)
		same(t, s.Formulas["#0"].Sketch().Preview.Known, []string{"<", ">"})
	}
}

func TestTheSpecListsItsSensitiveTextsAsTheyWereGiven(t *testing.T) {
	s := mustLoad(t, spec.Options{Dir: write(t, files{"base.hcl": base, "main.hcl": `
variable "login" {
  sensitive = true
  default   = { password = "of a variable", pin = 123456, on = true }
}
locals { dsn = "app:${var.login.password}:${sensitive("of a call")}@db" }
module "m" {
  source = "./m"
  key    = "of a module"
}`, "m/main.hcl": `variable "key" { sensitive = true }`})})
	same(t, slices.Sorted(slices.Values(schemas.Texts(schemas.Reveal(s.Sensitive)))),
		[]string{"123456", "of a call", "of a module", "of a variable"})
}
