//go:build e2e

package charts

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

func helm(t *testing.T, p *harness.Project, args ...string) string {
	t.Helper()
	cache, err := tools.CacheDir()
	harness.Must(t, err)
	cmd := exec.CommandContext(t.Context(), filepath.Join(cache, "helm/bin/helm"),
		append(args, "--kubeconfig=admin.conf", "--namespace=shop")...)
	cmd.Dir, cmd.Env = p.Dir, p.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("helm %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestAReleaseOfHelmsIsAdopted(t *testing.T) {
	for _, serverSide := range []string{"true", "false"} {
		t.Run("--server-side="+serverSide, func(t *testing.T) {
			p := onOwnAPIServer(t)
			writeChart(p, map[string]string{
				"secret.yaml": reusing, "tls.yaml": certificates, "web.yaml": web, "crds/w.yaml": widgets,
				"old.yaml":  "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: old}",
				"hook.yaml": job("installs", "pre-install", "", quick) + job("upgrades", "pre-upgrade", "", quick),
			})
			p.Spec(generatingSpec, "import {\n to = chart.shop\n id = \"shop/shop\"\n}")
			p.Fails("plan").Says("Helm has no deployed release shop/shop")
			helm(t, p, "install", "shop", "./shop", "--create-namespace", "--set=a=1,b=2,c=3", "--wait",
				"--server-side="+serverSide)
			p.Remove("shop/templates/old.yaml")
			running := func() string {
				return p.Kubectl("get", "-n=shop", "pods", "-l=app=web", "-o=name") +
					secretValue(t, p, "login", "password") + secretValue(t, p, "tls", "key")
			}
			before := running()
			p.Converge().Says("runs Job/shop/upgrades", "ConfigMap/shop/old").Omits("runs Job/shop/installs")
			p.Run("drift")
			if running() != before || helm(t, p, "list", "--short") != "" {
				t.Error("a pod or a generated value has changed, or Helm still has the release")
			}

			password := secretValue(t, p, "login", "password")
			p.Spec(generatingSpec)
			p.NoChanges()
			p.Edit("a = 1", `a = 1, name = "other"`)
			p.Converge().Says("chart-generates")
			if secretValue(t, p, "login", "password") != password {
				t.Error("the password has changed")
			}
			nowhere(t, p, "", password)
		})
	}
}
