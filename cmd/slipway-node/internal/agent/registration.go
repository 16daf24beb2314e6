package agent

import (
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/schemas/node"
)

const kubeadmFlagsFile = "/var/lib/kubelet/kubeadm-flags.env"

var registrationFlag = regexp.MustCompile(`--(node-labels|register-with-taints)=[^\s"]* ?`)

// withRegistration puts the pool's labels and taints into the flags that kubeadm wrote. They may have changed since the
// join, and a kubelet whose Node is gone registers with them again.
func withRegistration(flags string, config node.Config) string {
	wanted := "--node-labels=" + config.NodeLabels + " "
	if config.NodeTaints != "" {
		wanted += "--register-with-taints=" + config.NodeTaints + " "
	}
	return strings.Replace(registrationFlag.ReplaceAllString(flags, ""), `="`, `="`+wanted, 1)
}
