package checks

import (
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/planner"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func TestEtcdKeepsToItsUpgradePath(t *testing.T) {
	for _, test := range []struct{ settled, from, to, want string }{
		{"1.36.8 3.6.16-0", "1.36.8 3.6.16-0", "1.37.2 3.7.1-0", ""},
		{"1.36.8 3.6.11-0", "1.36.8 3.6.11-0", "1.36.8 v3.7.1", ""},
		{"1.36.8 3.6.10-0", "1.36.8 3.6.10-0", "1.37.2 3.7.1-0", "must run 3.6.11 or later before 3.7.1"},
		{"1.36.8 3.6.10-0", "1.36.8 3.6.16-0", "1.37.2 3.7.1-0", "etcd is at 3.6.10"},
		{"1.36.8", "1.36.8", "1.37.2 3.7.1-0", `etcd_image_tag = "3.6.16-0", and then remove that`},
		{"1.36.8", "1.36.8 3.6.12-0", "1.37.2 3.7.1-0", ""},
		{"1.33.4", "1.33.4", "1.34.3 3.6.16-0", "must run 3.5.32 or later"},
		{"1.33.4", "1.33.4", "1.33.4 3.5.32-0", ""},
		{"1.33.4", "1.34.3", "1.34.3 3.6.16-0", ""},
		{"1.33.4 3.5.32-0", "1.33.4 3.5.32-0", "1.34.3 3.7.1-0", "3.7.1 skips a minor version"},
		{"1.36.8 3.7.1-0", "1.36.8 3.7.1-0", "1.36.8 3.6.16-0", "cannot go back to 3.6.16"},
		{"1.36.8", "1.36.8 3.7.1-0", "1.36.8 3.6.16-0", "cannot go back"},
		{"1.36.8 3.6.16-0", "1.36.8 3.7.99-0", "1.36.8 3.6.16-0", `fails: every control-plane machine`},
		{"1.36.8 3.6.16-0", "1.37.2 3.7.1-0", "1.36.8 3.6.16-0", `fails: every control-plane machine`},
		{"1.36.8 3.6.17-0", "1.36.8 3.6.17-0", "1.36.8 3.6.16-0", ""},
		{"1.36.8 3.6.16-0", "1.36.8 3.6.16-0", "1.36.8 ours", ""},
	} {
		t.Run(test.settled+" to "+test.to, func(t *testing.T) {
			c, records := upgradeOf(t, test.settled, test.from, test.to)
			wantFindings(t, checkEtcdPath(planOf(c), records), test.want)
			wantFindings(t, checkEtcdPath(planOf(c), nil))
		})
	}
}

func TestUndoingAnUpgradeStillHoldsEtcdToItsPath(t *testing.T) {
	const undoes = "warns: this undoes an unfinished upgrade to 1.37.2"
	c, records := upgradeOf(t, "1.36.8 3.6.16-0", "1.37.2 3.7.1-0", "1.36.8 3.6.16-0")
	wantFindings(t, checkSkew(planOf(c), records), `stay on it with control_plane.etcd_image_tag = "3.7.1-0"`, undoes)

	behind := records[0]
	behind.Attrs = c.After
	wantFindings(t, checkSkew(planOf(c), append(records, behind)), undoes)

	c, records = upgradeOf(t, "1.36.8 3.6.16-0", "1.37.2 3.7.1-0", "1.36.8 3.7.1-0")
	wantFindings(t, checkSkew(planOf(c), records), undoes)
	c, records = upgradeOf(t, "1.36.8 3.6.16-0", "1.37.2 3.7.1-0", "1.36.8 3.5.32-0")
	wantFindings(t, checkSkew(planOf(c), records), "cannot go back to 3.5.32", undoes)
}

// upgradeOf returns the change of a control-plane machine, and the records before it. Each argument is a version of
// Kubernetes, and then etcd's tag unless kubeadm chooses it.
func upgradeOf(t *testing.T, settled, from, to string) (*planner.Change, []schemas.Record) {
	machine := func(text string) schemas.Attrs {
		version, tag, pinned := strings.Cut(text, " ")
		kubeadm := "etcd:\n  local:\n"
		if pinned {
			kubeadm += "    imageTag: " + tag + "\n"
		}
		return schemas.Attrs{"uid": schemas.String("1"), "metadata": schemas.Map{
			"kube-env":       schemas.String("KUBERNETES_VERSION: 'v" + version + "'\n"),
			"kubeadm-config": schemas.String(kubeadm),
		}}
	}
	c := changeOf(t, kinds.InstanceKind, "", "name: a")
	c.Block, c.Before, c.After = "control_plane", machine(from), machine(to)
	version, tag, _ := strings.Cut(settled, " ")
	return c, []schemas.Record{
		{Address: c.Address, Place: schemas.Place{Block: c.Block}, Attrs: c.Before},
		{
			Address: schemas.Address{Type: kinds.ControlPlaneKind.Type},
			Attrs:   schemas.Attrs{"version": schemas.String(version), "etcd_image_tag": schemas.String(tag)},
		},
	}
}

func TestChecksumsChangeWithTheArchitecture(t *testing.T) {
	machine := func(machineType, checksum string) schemas.Attrs {
		return schemas.Attrs{
			"machine_type": schemas.String(machineType),
			"metadata":     schemas.Map{"kube-env": schemas.String("SHA256_RUNC: '" + checksum + "'\n")},
		}
	}
	for _, test := range []struct{ machineType, checksum, want string }{
		{"n2-standard-4", "a", ""},
		{"t2a-standard-4", "b", ""},
		{"t2a-standard-4", "a", "the architecture changes, and the checksum of runc does not"},
	} {
		c := changeOf(t, kinds.InstanceKind, "", "name: a")
		c.Block, c.Before, c.After = "control_plane", machine("e2-small", "a"), machine(test.machineType, test.checksum)
		wantFindings(t, checkSkew(planOf(c), nil), test.want)
	}
}
