// Package host is the operating system under the agent: its programs, services, disks and network.
package host

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas/node"
)

// Host does what differs between a real machine and a sandbox that has no root. Every method is safe to repeat.
type Host interface {
	// Dial opens a TCP connection from the machine.
	Dial(ctx context.Context, address string) (net.Conn, error)

	// Install puts in place the programs and drivers that the image lacks.
	Install(ctx context.Context, config node.Config) error
	// InstallKubeadm replaces kubeadm with that of another version of Kubernetes.
	InstallKubeadm(ctx context.Context, config node.Config, version string) error
	// Configure sets up local disks, the pods' network and the kubelet's service, and starts containerd. It restarts a
	// kubelet that runs, and starts none. Afterwards node.KubernetesDir outlives a reboot.
	Configure(ctx context.Context, config node.Config, nodeName string) error

	// MountEtcdDisk mounts the disk with that device name at node.EtcdMount. It formats only a disk that is blank.
	MountEtcdDisk(ctx context.Context, device string) error
	// GrowDisks gives the file systems the room that their disks have gained. It is cheap if there is none.
	GrowDisks(ctx context.Context) error

	// Kubeadm runs kubeadm. Its error holds the cause that kubeadm gave.
	Kubeadm(ctx context.Context, args ...string) error
	// Etcdutl runs the etcdutl of the etcd that node.KubeadmFile names, and returns its output.
	Etcdutl(ctx context.Context, config node.Config, args ...string) (string, error)
	// Kubelet starts, stops or restarts the kubelet. Pods outlive all three.
	Kubelet(ctx context.Context, action Action) error
	// KubeletCrash returns the last lines of the kubelet's log if it keeps exiting by itself, and else nothing.
	KubeletCrash(ctx context.Context) ([]string, error)
	// Journal returns the last lines of a service's log.
	Journal(ctx context.Context, unit string, lines int) (string, error)
	// KillEtcd signals etcd's container to end, and does not wait for that.
	KillEtcd(ctx context.Context) error
}

// Action is a command of systemctl.
type Action string

// The actions.
const (
	Start   Action = "start"
	Stop    Action = "stop"
	Restart Action = "restart"
)

// InitPhase runs a phase of `kubeadm init`.
func InitPhase(ctx context.Context, h Host, phase ...string) error {
	args := slices.Concat([]string{"init", "phase"}, phase)
	if err := h.Kubeadm(ctx, append(args, "--config", node.KubeadmFile)...); err != nil {
		return fmt.Errorf("kubeadm %s: %w", strings.Join(args, " "), err)
	}
	return nil
}
