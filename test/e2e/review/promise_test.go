package review

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestWhatIsKnownOfALateValueIsShownAndPromised(t *testing.T) {
	p := project(t, `instance "db" {}`, `instance "other" {}`, rule("ssh", "${instance.db.internal_ip}/32", "22"),
		`locals { greeting = "hello" }
instance "app" {
  startup_script = "echo ${local.greeting}\nping ${instance.db.internal_ip}\n"
  metadata       = { peers = base64encode("one ${instance.db.internal_ip}") }
}
output "url" { value = upper("http://${instance.db.internal_ip}") }`)
	p.Run("plan", "--out=plan.json").Says("echo hello", "ping (known after apply)", "(known after apply)/32")
	reviewed := p.Read(harness.SpecFile)
	for from, to := range map[string]string{
		"/32": "/0", `"hello"`: `"bye"`, `"one `: `"two `, "ping ${instance.db": "ping ${instance.other",
		"http:": "ftp:",
	} {
		p.Spec(strings.Replace(reviewed, from, to, 1))
		if writes := p.Writes(func() { p.Fails("apply", "plan.json").Says("plan again") }); len(writes) > 0 {
			t.Errorf("with %s for %s: %q", to, from, writes)
		}
	}
	p.Spec("# A comment changes nothing.", reviewed)
	p.Run("apply", "plan.json")
	p.NoChanges()
}

func TestNoSavedPlanHoldsAVariableThatReachesASecret(t *testing.T) {
	const password = "tulip-4711"
	for name, use := range map[string]string{
		"a digest":    `stringData = { a = sha256(var.password) }`,
		"an index":    `stringData = { a = md5(var["password"]) }`,
		"a local":     `stringData = { a = local.wrapped.inner }`,
		"a template":  `stringData = { a = templatefile("url.tftpl", { word = upper(var.password) }) }`,
		"a condition": `stringData = { a = var.password == "" ? "none" : strrev(var.password) }`,
	} {
		t.Run(name, func(t *testing.T) {
			p := project(t, `control_plane { api_access = [] }`, `instance "bastion" {}`, `variable "password" {}`,
				`variable "team" {}`,
				`locals { wrapped = { inner = base64encode(var.password) } }`,
				`manifest "s" { object = { apiVersion = "v1", kind = "Secret",
					metadata = { name = "${var.team}-db", namespace = "default" }, `+use+` } }`)
			p.Write("url.tftpl", "db://${word}")
			for _, sort := range []string{"--full", "--target=instance.bastion", "--destroy"} {
				p.Run("plan", sort, "--out=plan.json", "--var=password="+password, "--var=team=shop")
				file := p.Read("plan.json")
				if strings.Contains(file, password) || !strings.Contains(file, `"team":"shop"`) {
					t.Errorf("%s: the plan has the password, or lacks the team", sort)
				}
			}
		})
	}
}

func TestEachCommandsOutSparesTheSpecsInputs(t *testing.T) {
	const script = "echo hello\n"
	p := project(t, `instance "db" { startup_script = file("boot.sh") }`)
	p.Write("boot.sh", script)
	p.Apply()
	for _, command := range [][]string{{"plan"}, {"plan", "--destroy"}, {"drift"}} {
		p.Fails(append(command, "--out=./boot.sh")...).Says("name another file")
	}
	if p.Read("boot.sh") != script {
		t.Error("the script was replaced")
	}
	p.Fails("plan", "--out=terraform.tfvars.json").Says("part of a spec")
	p.Run("plan", "--out=.slipway/plan.json")
}
