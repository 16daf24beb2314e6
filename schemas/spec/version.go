package spec

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/minors"
)

var versionPattern = regexp.MustCompile(`^1\.([1-9]\d{0,3})\.(0|[1-9]\d*)$`)

func kubernetesVersion(text string) (string, *lang.Problem) {
	switch version, oldest := strings.TrimPrefix(text, "v"), minors.Oldest.Number(); {
	case !versionPattern.MatchString(version):
		return notA(text, "a Kubernetes version",
			fmt.Sprintf("write all three numbers, as in %q", minors.Newest.Version))
	case minors.Number(version) < oldest:
		return "", lang.Problemf(fmt.Sprintf("use 1.%d or newer", oldest), "Kubernetes %s is too old", version)
	default:
		return version, nil
	}
}

// warnOfVersion warns of a block's kubernetes_version if that is untested or gets no more fixes.
func warnOfVersion(d *draft, b *lang.Block) {
	const name = "kubernetes_version"
	switch version, row := b.Text(name), minors.Of(b.Text(name)); {
	case version == "":
	case minors.Number(version) != row.Number():
		d.Warnf(b.At(name), "Slipway has not been tested with Kubernetes %s", version).
			Fix("use 1.%d, or try this version on a cluster that you can lose: it gets the etcd and addons of 1.%[1]d",
				row.Number())
	case !row.Ended(d.options.Now):
	default:
		fix := "upgrade Slipway, and then Kubernetes"
		if row.Number() < minors.Newest.Number() {
			fix = fmt.Sprintf("upgrade one minor version at a time, next to %s. A new cluster can start on %s",
				row.Next().Version, minors.Newest.Version)
		}
		d.Warnf(b.At(name), "Kubernetes 1.%d has had no security fixes since %s", row.Number(), row.EndOfLife).
			Fix("%s", fix)
	}
}

// checkEtcdTag refuses an etcd that does not take the flags which kubeadm gives it.
func checkEtcdTag(d *draft, b *lang.Block) {
	const name = "etcd_image_tag"
	version := d.spec.Cluster.KubernetesVersion
	oldest, _ := minors.EtcdOf(minors.Of(version).OldestEtcd)
	switch release, ok := minors.EtcdOf(b.Text(name)); {
	case !ok && b.Text(name) != "":
		d.Warnf(b.At(name), "this tag names no version of etcd, so no plan can check etcd's upgrade path").
			Fix("use a tag that starts with the version, such as %s", minors.Of(version).Etcd)
	case ok && version != "" && release.Minor < oldest.Minor:
		d.Errorf(b.At(name), "Kubernetes 1.%d needs etcd 3.%d or newer", minors.Number(version), oldest.Minor).
			Fix("remove %s, or name a newer one", name)
	}
}
