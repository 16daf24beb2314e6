package spec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/schemas/spec"
)

func TestWhatAMinorDroppedIsRefused(t *testing.T) {
	for _, m := range []mistake{
		{planeWith(`feature_gates = { »SidecarContainers = true }`), "1.37 dropped the feature gate", "remove it"},
		{
			planeWith(`extra_flags { controller_manager = { »concurrent-service-syncs = 2 } }`),
			"1.37 dropped the kube-controller-manager flag", "remove it",
		},
		{
			planeWith(`extra_flags { etcd = { »experimental-compaction-batch-limit = 2 } }`),
			"1.37 dropped the etcd flag", "remove it",
		},
		{
			planeWith("") + `nodes { kubelet_flags = { »pod-infra-container-image = "a" } }`,
			"1.35 dropped the kubelet's flag", "remove it",
		},
		{
			planeWith("") + `nodes { kubelet_flags = { »containerd = "/a" } }`,
			"dropped the kubelet's flag", "remove it",
		},
		{planeWith(`etcd_image_tag = »"3.5.32-0"`), "1.37 needs etcd 3.6 or newer", "remove etcd_image_tag"},
		{planeWith(`feature_gates = { »GenericWorkload = true }`), "would wait", "scheduling.k8s.io/v1beta1=true"},
	} {
		m.check(t, clusterOf("1.37.2"))
	}
}

func TestWhatHasEndedOrIsUntestedWarns(t *testing.T) {
	const pool = "node_pool \"a\" {\nsize = 1\nkubernetes_version = \"1.34.3\"\n}"
	now := time.Date(2026, 12, 31, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		version, more string
		years         int
		want          string
	}{
		{"1.35.0", "", 0, ""},
		{"1.34.3", "", 0, "1.34 has had no security fixes since 2026-10-27"},
		{"1.33.4", "", 0, "next to 1.34.3"},
		{"1.36.8", pool, 0, "1.34 has had no security fixes"},
		{minors.Newest.Version, "", 9, "upgrade Slipway"},
		{"1.99.0", "", 0, "has not been tested with Kubernetes 1.99.0"},
		{"1.37.2", `nodes { kubelet_config = { eventRecordQPS = 0 } }`, 0, "means no limit"},
		{"1.36.8", `nodes { kubelet_config = { eventRecordQPS = 0 } }`, 0, ""},
		{"1.37.2", `addon "kube_proxy" { proxy_mode = "ipvs" }`, 0, "nftables"},
		{"1.37.2", `addon "kube_dns" {}`, 0, "runs coredns"},
		{"1.37.2", `network { metadata_concealment = "proxy" }`, 0, `use "block"`},
	} {
		dir := write(t, files{"main.hcl": clusterOf(c.version) + planeWith("") + c.more})
		s, diags := spec.Load(t.Context(), spec.Options{Dir: dir, Now: now.AddDate(c.years, 0, 0)})
		if said := printed(diags); s == nil || !strings.Contains(said, c.want) || c.want == "" && said != "" {
			t.Errorf("%s with %q: want %q, got %q", c.version, c.more, c.want, said)
		}
	}
}

func TestAnEtcdTagWithNoVersionWarns(t *testing.T) {
	dir := write(t, files{"main.hcl": clusterOf("1.37.2") + planeWith(`etcd_image_tag = "ours"`)})
	s, diags := spec.Load(t.Context(), spec.Options{Dir: dir})
	if said := printed(diags); s == nil || !strings.Contains(said, "names no version of etcd") {
		t.Errorf("got %q", said)
	}
}
