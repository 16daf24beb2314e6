package agent

import (
	"testing"

	"github.com/slipway-dev/slipway/schemas/node"
)

func TestAKubeletRegistersAgainWithThePoolsCurrentSettings(t *testing.T) {
	flags := `KUBELET_KUBEADM_ARGS="--node-labels=a=1 --v=2 --register-with-taints=old:NoSchedule"`
	for _, step := range []struct{ taints, want string }{
		{"x=1:NoExecute", `KUBELET_KUBEADM_ARGS="--node-labels=a=2,b= --register-with-taints=x=1:NoExecute --v=2 "`},
		{"", `KUBELET_KUBEADM_ARGS="--node-labels=a=2,b= --v=2 "`},
	} {
		var config node.Config
		config.NodeLabels, config.NodeTaints = "a=2,b=", step.taints
		if flags = withRegistration(flags, config); flags != step.want {
			t.Errorf("got %s, want %s", flags, step.want)
		}
	}
}
