package charts

import (
	"strings"
	"syscall"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

// reusing is written as most published charts are: an upgrade must find the old password.
const reusing = `{{- $old := (lookup "v1" "Secret" .Release.Namespace "login").data }}
{{- if and .Release.IsUpgrade (not $old) }}{{ fail "an upgrade needs the old password" }}{{ end }}
{{- $password := randAlphaNum 20 }}
{{- if $old }}{{ $password = b64dec $old.password }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ $password | quote }}
  url: "db://{{ $password }}@{{ .Values.host | default "one" }}"
`

const certificates = `{{- $ca := genCA "ca" 365 }}
{{- $cert := genSignedCert (.Values.name | default "web") nil (list "web.shop") 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {ca: {{ b64enc $ca.Cert }}, cert: {{ b64enc $cert.Cert }}, key: {{ b64enc $cert.Key }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: trust}
data:
  ca: {{ quote $ca.Cert }}
  made: {{ now | date "2006-01-02T15:04:05.000" | quote }}
  order: {{ keys .Values | join "," | quote }}
`

const generatingSpec = theirCluster + `
chart "shop" {
  path             = "./shop"
  namespace        = "shop"
  create_namespace = true
  values           = { a = 1, b = 2, c = 3 }
}`

func TestGeneratedValuesAreMadeOnce(t *testing.T) {
	p := onOwnAPIServer(t)
	writeChart(p, map[string]string{"secret.yaml": reusing, "tls.yaml": certificates, "web.yaml": web})
	p.Spec(generatingSpec)
	p.Run("plan", "--out=plan.json", "--full").Says("Deployment/shop/shop-web")
	p.Run("apply", "plan.json")
	p.NoChanges()
	p.Run("drift")
	password, key := secretValue(t, p, "login", "password"), secretValue(t, p, "tls", "key")
	ca, checksum := secretValue(t, p, "tls", "ca"), field(p, "deploy/shop-web", ".spec.template.metadata.annotations.*")
	if strings.TrimSpace(ca) != field(p, "configmap/trust", ".data.ca") || len(password) != 20 {
		t.Fatalf("the two objects have different CAs, or the password is %q", password)
	}

	p.Step("a field with a generated part still follows its values", func(t *testing.T, p *harness.Project) {
		p.Edit("a = 1", `a = 1, host = "two"`)
		p.Converge()
		if got := secretValue(t, p, "login", "url"); got != "db://"+password+"@two" {
			t.Errorf("the URL is %q", got)
		}
	})
	p.Step("a new template before the others changes no old value", func(t *testing.T, p *harness.Project) {
		p.Write("shop/templates/zz.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: more}\n"+
			"stringData: {token: {{ randAlphaNum 20 | quote }}}")
		p.Converge().Says("chart-generates")
		if secretValue(t, p, "login", "password") != password || secretValue(t, p, "more", "token") == password {
			t.Error("the password has changed, or is used twice")
		}
	})
	p.Step("a certificate follows its names, under the same CA", func(t *testing.T, p *harness.Project) {
		p.Edit("a = 1", `a = 1, name = "other"`)
		p.Converge()
		if secretValue(t, p, "tls", "key") == key || secretValue(t, p, "tls", "ca") != ca {
			t.Error("want a new key and the old CA")
		}
	})
	p.Step("a deleted Secret comes back the same", func(t *testing.T, p *harness.Project) {
		p.Kubectl("delete", "-n=shop", "secret/login")
		p.Converge()
		if secretValue(t, p, "login", "password") != password {
			t.Error("the password has changed")
		}
	})
	nowhere(t, p, p.Read("plan.json"), password, strings.Split(key, "\n")[1], checksum)
}

func TestAKilledApplyGoesOnWithTheSameValues(t *testing.T) {
	p := onOwnAPIServer(t)
	writeChart(p, map[string]string{
		"secret.yaml": certificates,
		"web.yaml":    web + "---\n" + job("after", "post-install", "", "sandbox.slipway.dev/run-for: 3s"),
	})
	p.Spec(generatingSpec)
	apply := p.Start("apply", "--auto-approve")
	p.Eventually("the hook runs", func() bool { return exists(p, "-n=shop", "job/after") })
	apply.Signal(syscall.SIGKILL)
	apply.Wait()
	ca := secretValue(t, p, "tls", "ca")
	p.Kubectl("delete", "-n=shop", "configmap/trust")
	p.Converge().Says("runs Job/shop/after")
	if strings.TrimSpace(ca) != field(p, "configmap/trust", ".data.ca") || ca != secretValue(t, p, "tls", "ca") {
		t.Error("the CA has changed")
	}
}

func TestSensitiveValuesStaySoThroughTemplates(t *testing.T) {
	p := onOwnAPIServer(t)
	const token = "s3cr3t-t0ken-value"
	writeChart(p, map[string]string{"web.yaml": web, "secret.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {encoded: {{ b64enc .Values.token }}, shouted: {{ upper .Values.token }}, colour: {{ .Values.colour }}}
{{ if eq .Values.colour "bad" }}{{ fail (print "refused " .Values.token) }}{{ end }}`})
	p.Env = append(p.Env, "SLIPWAY_VAR_token="+token)
	p.Spec(generatingSpec, `variable "token" { sensitive = true }`)
	p.Edit("a = 1, b = 2, c = 3", `token = var.token, colour = "red"`)
	p.Run("plan", "--full", "--out=plan.json").Says("colour: red")
	p.Converge()
	checksum := field(p, "deploy/shop-web", ".spec.template.metadata.annotations.*")
	p.Env = append(p.Env, "SLIPWAY_VAR_token=other-"+token)
	p.Plan().Only(`update kubernetes_object.shop["ConfigMap/shop/settings"]`,
		`update kubernetes_object.shop["Deployment/shop/shop-web"]`)
	p.Edit(`"red"`, `"bad"`)
	p.Fails("plan").Says("refused (sensitive)", "shop/templates/")
	nowhere(t, p, p.Read("plan.json"), token, strings.ToUpper(token), checksum)
}
