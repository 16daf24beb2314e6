package spec

import (
	"fmt"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/schemas/lang"
)

const sensitiveFix = "put it in a Secret in a manifest, or in a chart's values; " +
	"anywhere else it would be stored in the clear"

// language returns Slipway's blocks, in the order of the manual. Each needs an entry in builders too.
var language = sync.OnceValue(func() *lang.Language {
	blocks := []*lang.Schema{
		clusterSchema(), stateSchema(), networkSchema(), controlPlaneSchema(), nodesSchema(), nodePoolSchema(),
		instanceSchema(), firewallSchema(), certificateSchema(), identitySchema(), addonSchema(), manifestSchema(),
		chartSchema(), driftSchema(),
	}
	return &lang.Language{
		Blocks: blocks, Statements: statementTypes, Sample: sampleValue, Retired: retiredIn,
		QuotableRoots: []string{
			"var", "local", "each", "path", "cluster", "network", "control_plane", "node_pool", "instance", "firewall",
			"certificate", "identity", "module",
		},
		Fixes: lang.Fixes{
			SecondBlock: "keep one of the two; a folder and its modules describe one cluster",
			DependsOn:   "list blocks without quotes, as in depends_on = [firewall.web]",
			Null:        "leave it out; an instance has an external_ip only with public_ip = true",
			Sensitive:   sensitiveFix,
		},
	}
})

// builders add a block of each type to the draft.
var builders = map[string]func(*draft, *lang.Block){
	"cluster": buildCluster, "state": buildState, "network": buildNetwork, "control_plane": buildControlPlane,
	"nodes": buildNodes, "node_pool": buildNodePool, "instance": buildInstance, "firewall": buildFirewall,
	"certificate": buildCertificate, "addon": buildAddon, "manifest": buildManifest, "chart": buildChart,
	"identity": buildIdentity, "drift": buildDrift,
}

// sampleValue implements lang.Language.Sample. Saved plans hold a digest of its results, so they must not change.
func sampleValue(attr string, i, variant int) string {
	ip := fmt.Sprintf("10.1.%d.%d", i/99%99, i%99+1)
	if variant == 1 {
		ip = fmt.Sprintf("198.118.%d.%d", i/99%99+100, i%99+101)
	}
	switch {
	case strings.HasSuffix(attr, "endpoint"):
		return "https://" + ip + [2]string{":6443", ":443"}[variant]
	case strings.HasSuffix(attr, "_pem"):
		return "-----BEGIN CERTIFICATE-----\n" + ip + "\n-----END CERTIFICATE-----\n"
	case attr == "principal":
		return fmt.Sprintf("principal://iam.googleapis.com/projects/%d/subject/%s", 2*i+variant+1, ip)
	case attr == "not_after":
		return [2]string{"2031-01-02T03:04:05Z", "2142-11-23T14:25:36Z"}[variant]
	case attr == "secret_version":
		return fmt.Sprintf("projects/p%[1]d/secrets/s%[1]d/versions/%[1]d", 2*i+variant+1)
	}
	return ip
}
