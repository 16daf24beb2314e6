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
			return schemas.String("late " + strings.NewReplacer("\x00<", "", "\x00>", "").Replace(strings.Join(s.Formulas[bare(text)].Inputs, " ")))
		}
		return leaf
	})
}

func TestLateValuesWaitForJustWhatTheyUse(t *testing.T) {
	const a, x, y = "instance.a.internal_ip", `instance.m["x"].internal_ip`, `instance.m["y"].internal_ip`
	for _, c := range []struct {
		expr        string
		plan, final schemas.Value
	}{
		{`"${instance.a.internal_ip}/32"`, schemas.String("late " + a), schemas.String("10.40.0.2/32")},
		{`local.both.ip`, schemas.String("late " + a), schemas.String("10.40.0.2")},
		{`[instance.a.name, local.both.url]`, list{schemas.String("demo-a"), schemas.String("late control_plane.endpoint")}, list{schemas.String("demo-a"), schemas.String(applied["control_plane.endpoint"])}},
		{`[for i in instance.m : i.internal_ip]`, list{schemas.String("late " + x), schemas.String("late " + y)}, list{schemas.String("10.40.0.3"), schemas.String("10.40.0.4")}},
		{`values(instance.m)[*].internal_ip`, list{schemas.String("late " + x), schemas.String("late " + y)}, list{schemas.String("10.40.0.3"), schemas.String("10.40.0.4")}},
		{`merge(local.both, { url = 1 })`, object{"ip": schemas.String("late " + a), "url": schemas.Int(1)}, object{"ip": schemas.String("10.40.0.2"), "url": schemas.Int(1)}},
		{`length(split(".", instance.a.internal_ip))`, schemas.String("late " + a), schemas.Int(4)},
		{`try(instance.a.internal_ip, "none")`, schemas.String("late " + a), schemas.String("10.40.0.2")},
		{`toset([instance.m["y"].internal_ip, instance.m["x"].internal_ip])`, schemas.String("late " + x + " " + y), list{schemas.String("10.40.0.3"), schemas.String("10.40.0.4")}},
		{`[for part in split("0.0", instance.a.internal_ip) : "${part}${instance.m["x"].internal_ip}"][1]`, schemas.String("late " + a + " " + x), schemas.String(".210.40.0.3")},
		{`instance.b.metadata.peer`, schemas.String("late " + a), schemas.String("10.40.0.2")},
		{`instance.m[lower("Y")].internal_ip`, schemas.String("late " + y), schemas.String("10.40.0.4")},
		{`"${instance.m[lower("Y")].internal_ip} of ${length(instance.m)}"`, schemas.String("late " + y), schemas.String("10.40.0.4 of 2")},
		{`instance.m[instance.a.internal_ip == "" ? "x" : "y"].name`, schemas.String("late " + a), schemas.String("demo-m-y")},
		{`[for instance in [{ m = { x = 1 } }] : instance.m[lower("X")]]`, list{schemas.Int(1)}, list{schemas.Int(1)}},
		{`"${local.ips[lower("X")]} ${local.ips.y}"`, schemas.String("late " + x + " " + y), schemas.String("10.40.0.3/32 10.40.0.4/32")},
		{`try(local.ips[lower("Z")], local.ips.x)`, schemas.String("late " + x), schemas.String("10.40.0.3/32")},
		{`[lookup(local.ips, "x", ""), lookup(local.ips, "z", "none")]`, list{schemas.String("late " + x), schemas.String("none")}, list{schemas.String("10.40.0.3/32"), schemas.String("none")}},
		{`local.swapped[lower("X")]`, schemas.String("late " + y), schemas.String("10.40.0.4")},
		{`[lookup(local.texts, "a"), lookup(local.texts, "z", 2)]`, list{schemas.String("x"), schemas.String("2")}, list{schemas.String("x"), schemas.String("2")}},
	} {
		t.Run(c.expr, func(t *testing.T) {
			s := load(t, machines+`locals { both = { ip = instance.a.internal_ip, url = control_plane.endpoint } }
locals {
  ips     = { for k, m in instance.m : k => "${m.internal_ip}/32" }
  other   = { x = "y", y = "x" }
  swapped = { for k, v in local.other : k => instance.m[v].internal_ip }
  texts   = tomap({ a = "x", b = "y" })
}
instance "b" { metadata = { peer = local.both.ip } }
output "o" { value = `+c.expr+` }`)
			same(t, waits(s, s.Outputs[0].Value), c.plan)
			same(t, mustResolve(t, s, s.Outputs[0].Value), c.final)
		})
	}
}

func TestLateFieldsAreCheckedOnceKnown(t *testing.T) {
	s := load(t, machines+`firewall "f" {
for_each = instance.m
source_ranges = ["192.0.2.1", "${each.value.internal_ip}/32", control_plane.endpoint]`+allow+`}`)
	ranges := s.Firewalls[1].SourceRanges
	same(t, waits(s, list{schemas.String(ranges[0]), schemas.String(ranges[1])}), schemas.Value(list{schemas.String("192.0.2.1"), schemas.String(`late instance.m["y"].internal_ip`)}))
	same(t, schemas.Text(mustResolve(t, s, schemas.String(ranges[1]))), "10.40.0.4/32")
	if _, err := resolve(s, schemas.String(ranges[2])); err == nil || !strings.Contains(err.Error(), `main.hcl:5: source_ranges: "https://203.0.113.9:6443" is not an address range`) {
		t.Error(err)
	}
}

func TestOnlyTheLeavesOfATemplateAreLateOrSecret(t *testing.T) {
	const text = configMap + `data:
  plain: text
  url: ${url}/healthz
  ip: "${ip}"
  password: ${pw}
  dsn: ${pw}@${ip}
  ca: |
    ${indent(4, ca)}
`
	inline := strings.NewReplacer("{url}", "{control_plane.endpoint}", "{ip}", "{instance.a.internal_ip}", "{pw}", "{local.pw}", " ca)", " control_plane.ca_cert_pem)")
	for name, manifest := range map[string]string{
		"heredoc": yamlManifest(inline.Replace(text)),
		"templatefile": `manifest "m" { yaml = templatefile("${path.module}/t.yaml",
{ url = control_plane.endpoint, ip = instance.a.internal_ip, pw = local.pw, ca = control_plane.ca_cert_pem }) }`,
		"object": `manifest "m" { object = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "a" }, data = {
plain = "text", url = "${control_plane.endpoint}/healthz", ip = instance.a.internal_ip, password = local.pw
dsn = "${local.pw}@${instance.a.internal_ip}", ca = control_plane.ca_cert_pem } } }`,
	} {
		t.Run(name, func(t *testing.T) {
			s := mustLoad(t, spec.Options{Dir: write(t, files{"t.yaml": text, "a.hcl": base + machines + secretVar + "locals { pw = var.pw }\n" + manifest})})
			data := s.Manifests[0].Objects[0]["data"]
			same(t, waits(s, schemas.Reveal(data)), schemas.Value(object{
				"plain": schemas.String("text"), "url": schemas.String("late control_plane.endpoint"), "ip": schemas.String("late instance.a.internal_ip"),
				"password": schemas.String(secret), "dsn": schemas.String("late instance.a.internal_ip"), "ca": schemas.String("late control_plane.ca_cert_pem"),
			}))
			same(t, mustResolve(t, s, data), schemas.Value(object{
				"plain": schemas.String("text"), "url": schemas.String("https://203.0.113.9:6443/healthz"), "ip": schemas.String("10.40.0.2"), "ca": schemas.String("one\ntwo\n"),
				"password": schemas.NewSecret(schemas.String(secret)), "dsn": schemas.NewSecret(schemas.String(secret + "@10.40.0.2")),
			}))
			same(t, s.Manifests[0].DependsOn, nil)
		})
	}
}

func TestASecretThatShapesYAMLHidesTheWholeMap(t *testing.T) {
	s := load(t, yamlManifest(configMap+"data:\n  a: ${sensitive(\"1\\n  hunter2: x\")}\nrest: [kept]\n"))
	same(t, s.Manifests[0].Objects[0]["data"], schemas.Value(schemas.NewSecret(object{"a": schemas.Int(1), secret: schemas.String("x")})))
	same(t, s.Manifests[0].Objects[0]["rest"], schemas.Value(list{schemas.String("kept")}))
}

func TestATemplateMayCallSensitive(t *testing.T) {
	s := mustLoad(t, spec.Options{Dir: write(t, files{
		"t.yaml": configMap + `pw: ${sensitive("` + secret + `")}`,
		"a.hcl":  base + "locals { text = templatefile(\"t.yaml\", {}) }\nmanifest \"m\" { yaml = local.text }",
	})})
	same(t, s.Manifests[0].Objects[0]["pw"], schemas.Value(schemas.NewSecret(schemas.String(secret))))
}

func TestALateValueMayNotChangeWhatThePlanShowed(t *testing.T) {
	s := load(t, machines+yamlManifest(configMap+"ip: ${instance.a.internal_ip}\nfirst: ${instance.a.internal_ip == \"10.40.0.2\"}\n"))
	if _, err := resolve(s, s.Manifests[0].Objects[0]); err == nil || !strings.Contains(err.Error(), "showed as known") {
		t.Error(err)
	}
}

func TestSensitiveOutputsAreWhollySecret(t *testing.T) {
	s := load(t, secretVar+"output \"a\" {\nsensitive = true\nvalue = [1, var.pw]\n}\noutput \"b\" { value = nonsensitive(length(var.pw)) }\noutput \"c\" { value = null }")
	same(t, s.Outputs, []schemas.Output{
		{Name: "a", Value: schemas.NewSecret(list{schemas.Int(1), schemas.String(secret)}), Sensitive: true}, {Name: "b", Value: schemas.Int(7)}, {Name: "c"},
	})
}

func TestReferencesGiveDependencies(t *testing.T) {
	for setting, want := range map[string][]string{
		`description = instance.a.name`:                                   {"instance.a"},
		`description = local.name`:                                        {"instance.m"},
		`description = "${network.name} ${cluster.name}"`:                 {"network"},
		`depends_on = [instance.m["x"], addon.coredns, control_plane]`:    {"addon.coredns", "control_plane", "instance.m"},
		`for_each = instance.m`:                                           {"instance.m"},
		`target_tags = [instance.a.tag, control_plane.tag, local.tag]`:    nil,
		`target_tags = [for i in instance.m : i.tag]`:                     nil,
		`target_tags = [for k in ["x"] : instance.m[k].tag]`:              nil,
		`destination_ranges = [instance.m["x"].internal_ip]`:              nil,
		`description = join(",", [for i in instance.m : i.machine_type])`: {"instance.m"},
	} {
		s := load(t, machines+"locals {\nname = instance.m[\"x\"].name\ntag = instance.m.y.tag\n}\nfirewall \"f\" {\n"+setting+open+"}")
		if got := s.Firewalls[0].DependsOn; !slices.Equal(got, want) {
			t.Errorf("%s depends on %v, want %v", setting, got, want)
		}
	}
}

func TestFunctionsMeanWhatTheyMeanInTerraform(t *testing.T) {
	for expr, want := range map[string]string{
		`[length("héé"), length({ a = 1 }), length(toset([1, 1]))]`:                                 `[3,1,1]`,
		`[replace("a.b", ".", "-"), replace("a12", "/(\\d)/", "$${1}.")]`:                           `["a-b","a1.2."]`,
		`[lookup({ a = 1 }, "a"), lookup({}, "b", null), lookup(tomap({ a = "x" }), "b", 2)]`:       `[1,null,"2"]`,
		`[coalesce("", null, "a"), one([]), one(toset(["a"])), sum([1, 2.5])]`:                      `["a",null,"a",3.5]`,
		`[alltrue([]), alltrue([true, false]), anytrue([]), anytrue([false, "true"])]`:              `[true,false,false,true]`,
		`[index(["a", "b"], "b"), transpose({ a = ["x"], b = ["x"] })]`:                             `[1,{"x":["a","b"]}]`,
		`[cidrhost("10.0.0.0/24", -2), cidrsubnet("10.0.0.0/8", 8, 2), cidrnetmask("10.0.0.0/12")]`: `["10.0.0.254","10.2.0.0/16","255.240.0.0"]`,
		`cidrsubnets("10.1.0.0/16", 4, 4, 8, 4)`:                                                    `["10.1.0.0/20","10.1.16.0/20","10.1.32.0/24","10.1.48.0/20"]`,
		`[substr(sha256("abc"), 0, 8), substr(md5("abc"), 0, 8), base64decode(base64encode("é"))]`:  `["ba7816bf","90015098","é"]`,
		`[try({}.a, 1), can(regex("a", "b")), yamldecode("a: [1]"), startswith("ab", "a")]`:         `[1,false,{"a":[1]},true]`,
		`[fileset(path.module, "*.hcl"), fileexists("base.hcl"), fileexists("no/such")]`:            `[["base.hcl","main.hcl"],true,false]`,
		`[network.pod_cidr, control_plane.replicas, cluster.zones[1], addon.coredns.enabled]`:       `["10.64.0.0/14",1,"us-central1-b",true]`,
	} {
		same(t, load(t, `output "o" { value = jsonencode(`+expr+`) }`).Outputs[0].Value, schemas.Value(schemas.String(want)))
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
	for name, block := range map[string]string{
		"flat":    `firewall "f%[1]d" { # %[2]d` + open + "}\n",
		"chained": "firewall \"f%[1]d\" {\ndepends_on = [firewall.f%[2]d]\npriority = firewall.f%[2]d.priority" + open + "}\n",
		"locals":  "locals { l%[1]d = lower(local.l%[2]d) }\nfirewall \"f%[1]d\" {\ndestination_ranges = [local.l%[1]d]" + open + "}\n",
	} {
		// Bytes allocated, unlike time, do not depend on what else the machine is doing.
		cost := func(n int) float64 {
			var text strings.Builder
			for i := range n {
				fmt.Fprintf(&text, block, i, i+1)
			}
			fmt.Fprintf(&text, "instance \"a\" {}\nlocals { l%d = instance.a.internal_ip }\nfirewall \"f%[1]d\" {%s}", n, open)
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

func TestALateValueCostsTheSameAmongAnyNumberOfOthers(t *testing.T) {
	const (
		fleet = "instance \"m\" { for_each = local.keys }\n"
		rules = fleet + "firewall \"f\" {" + allow
	)
	for name, c := range map[string]struct{ once, repeated string }{
		"by index":       {once: rules + "for_each = local.keys\nsource_ranges = [instance.m[each.value].internal_ip]\n}"},
		"over the block": {once: rules + "for_each = instance.m\nsource_ranges = [each.value.internal_ip]\n}"},
		"through a local": {once: rules + "for_each = local.keys\nsource_ranges = [lookup(local.ips, each.key)]\n}\n" +
			"locals { ips = { for k, v in local.keys : k => instance.m[v].internal_ip } }"},
		"by written key": {fleet, "firewall \"f%[1]d\" { # %[2]d" + allow + "source_ranges = [instance.m[\"k%[1]d\"].internal_ip]\n}\n"},
		"in a chain":     {`instance "i0" {}`, "instance \"i%[2]d\" { metadata = { a = instance.i%[1]d.internal_ip } }\n"},
	} {
		cost := func(n int) float64 {
			var keys, blocks strings.Builder
			for i := range n {
				if fmt.Fprintf(&keys, "k%d = \"k%[1]d\"\n", i); c.repeated != "" {
					fmt.Fprintf(&blocks, c.repeated, i, i+1)
				}
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			s := load(t, "locals {\nkeys = {\n"+keys.String()+"}\n}\n"+c.once+"\n"+blocks.String())
			same(t, len(s.Formulas), n)
			for _, formula := range s.Formulas {
				if value, err := formula.Compute([]string{"10.40.0.9"}); err != nil || !strings.HasPrefix(fmt.Sprint(value), "10.40.0.9") {
					t.Fatalf("%s: %v, %v", name, value, err)
				}
			}
			runtime.ReadMemStats(&after)
			return float64(after.TotalAlloc - before.TotalAlloc)
		}
		if ratio := cost(500) / cost(50); ratio > 14 {
			t.Errorf("%s: ten times the resources cost %.1f times as much", name, ratio)
		}
	}
}
