package machine

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/vishvananda/netns"
	"k8s.io/client-go/rest"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/ccm"
	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

// playCloudController does the work of the cloud controller manager's stand-in pod, if the guest has a cluster's CA.
func (h *Host) playCloudController(ctx context.Context, instance cloud.Instance, pid int) {
	for program.Sleep(ctx, time.Second) {
		admin, err := adminOf(pid)
		if err != nil {
			continue
		}
		log := func(text string) {
			if !strings.HasSuffix(text, "connection refused") { // the boot stages already show that the API is down
				h.writeSerial(instance, "sandbox: "+text)
			}
		}
		if err := ccm.Run(ctx, h.cloud, admin, log); err != nil {
			log(err.Error())
		}
		return
	}
}

func adminOf(pid int) (*rest.Config, error) {
	root := fmt.Sprintf("/proc/%d/root", pid)
	// Until the guest has its own root, that path leads to the host's.
	if _, err := os.Stat(root + "/usr/lib/google/guest-agent"); err != nil {
		return nil, err
	}
	ca, err := certs.LoadCA(root+"/etc/kubernetes/pki/ca.crt", root+"/etc/kubernetes/pki/ca.key")
	if err != nil {
		return nil, err
	}
	trusted, err := os.ReadFile(root + "/etc/kubernetes/pki/ca.crt")
	if err != nil {
		return nil, err
	}
	admin := ca.Issue("sandbox", "system:masters")
	return &rest.Config{
		Host: "https://127.0.0.1:6443", Timeout: 10 * time.Second, Proxy: loopback.NoProxy,
		TLSClientConfig: rest.TLSClientConfig{CAData: trusted, CertData: admin.Cert, KeyData: admin.Key},
		Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
			ns, err := netns.GetFromPid(pid)
			if err != nil {
				return nil, err
			}
			defer func() { _ = ns.Close() }()
			return dialInside(ctx, ns, &net.Dialer{}, address)
		},
	}, nil
}
