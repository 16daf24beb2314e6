package addons

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/minors"
)

func init() {
	register(Definition{
		Name: "cluster_autoscaler", Doc: "resizes the pools that have an autoscaling block",
		Settings: []Setting{
			{
				Name: "expander", Default: "price",
				Choices: []string{"price", "least-waste", "least-nodes", "most-pods", "random"},
				Doc:     "how it picks the pool to grow",
			},
			{Name: "scale_down", Type: Flag, Default: "true", Doc: "remove nodes that are not needed"},
			{
				Name: "scale_down_after", Type: Duration, Default: "10m",
				Doc: "how long a node is not needed before it goes",
			},
		},
		imagePrefix: "registry.k8s.io/autoscaling/cluster-autoscaler:", complete: clusterAutoscaler,
		needs: func(c Cluster, _ Settings) Needs {
			// Google's conditions cannot name a managed group.
			return Needs{
				Account: c.account("cluster-autoscaler"), PoolEnv: autoscalerEnv,
				Permissions: kinds.Permissions("instanceGroupManagers: get list update", "instanceTemplates: get",
					"instances: list", "machineTypes: get list", "zoneOperations: get"),
			}
		},
	})
}

func clusterAutoscaler(m *manifest, c Cluster, s Settings) {
	if len(c.Autoscaled) == 0 {
		m.refuse("", "give a node_pool an autoscaling block, or remove this one", "it has no pool to resize")
	}
	m.fill(map[string]string{
		"tag":      minors.Of(c.KubernetesVersion).Autoscaler,
		"expander": s["expander"], "scale down": s["scale_down"], "scale down after": s["scale_down_after"],
	})
	m.giveCredentials(c, "cluster-autoscaler", "cluster-autoscaler")
	for _, g := range c.Autoscaled {
		// The autoscaler only parses this URL for the group's name, and accepts no other host.
		group := "https://www.googleapis.com/compute/v1/projects/" + c.Project +
			"/zones/" + g.Zone + "/instanceGroups/" + g.Name
		m.addArgs("cluster-autoscaler", fmt.Sprintf("--nodes=%d:%d:%s", g.Min, g.Max, group))
	}
}

// autoscalerEnv describes a pool's future nodes to the autoscaler, which needs that to scale the pool up from zero.
func autoscalerEnv(pool Pool) map[string]string {
	if !pool.Autoscaled {
		return nil
	}
	var taints []string
	for _, t := range pool.Taints {
		taints = append(taints, t.Key+"="+t.Value+":"+t.Effect) // it wants the = even with no value
	}
	arch := "amd64"
	if kinds.SeriesOf(pool.MachineType).Architecture == kinds.Arm {
		arch = "arm64"
	}
	variables := map[string]string{
		"node_labels": joinPairs(",", pool.Labels), "node_taints": strings.Join(taints, ","),
		"kube_reserved": joinPairs(",", pool.KubeReserved), "evictionHard": joinPairs(",", pool.EvictionHard),
		// The autoscaler rejects a distribution that it does not know. Of those it knows, Ubuntu is the closest to
		// Debian.
		"os": "linux", "os_distribution": "ubuntu", "arch": arch,
	}
	if pool.COS {
		variables["os_distribution"] = "cos"
	}
	maps.DeleteFunc(variables, func(_, value string) bool { return value == "" })
	return map[string]string{"AUTOSCALER_ENV_VARS": joinPairs(";", variables)}
}

// joinPairs returns a list of KEY=VALUE.
func joinPairs(separator string, values map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, key+"="+values[key])
	}
	return strings.Join(pairs, separator)
}
