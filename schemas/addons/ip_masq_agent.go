package addons

import (
	"slices"
	"strconv"
	"strings"
)

func init() {
	register(Definition{
		Name: "ip_masq_agent", Doc: "masquerades pods' traffic, in the place of the rules made at boot",
		Settings: []Setting{
			{Name: "resync_interval", Type: Duration, Default: "60s", Doc: "how often it reads its configuration"},
		},
		imagePrefix: "registry.k8s.io/networking/ip-masq-agent:", complete: ipMasqAgent,
		needs: always(Needs{KubeEnv: map[string]string{"MASQUERADE": "addon"}, NodesWait: true}),
	})
}

func ipMasqAgent(m *manifest, c Cluster, s Settings) {
	// Traffic between pods keeps its source, whatever the list says.
	ranges := slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.NonMasqueradeCIDRs, []string{c.PodCIDR}))))
	m.fill(map[string]string{
		"ranges": strings.Join(ranges, ", "), "limit": strconv.Itoa(max(64, len(ranges))),
		"interval": s["resync_interval"],
	})
}
