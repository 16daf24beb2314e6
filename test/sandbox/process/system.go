package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const etcdMount = "/mnt/disks/etcd"

// serveAgent plays the operating system. A call is a POST of its arguments, as a JSON list, and the reply is its output
// or its error. A connection is a CONNECT.
func (m *machine) serveAgent(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		loopback.Tunnel(m.dial)(w, r)
		return
	}
	var args []string
	var output string
	err := json.NewDecoder(r.Body).Decode(&args)
	if err == nil {
		output, err = m.call(r.Context(), strings.TrimPrefix(r.URL.Path, "/"), args)
	}
	if err != nil {
		http.Error(w, m.ownPaths(err.Error()), http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, output)
}

func (m *machine) call(ctx context.Context, method string, args []string) (output string, err error) {
	m.calls.Lock()
	defer m.calls.Unlock()
	if err := m.powered.Err(); err != nil {
		return "", err
	}
	switch arg := strings.Join(args, " "); method {
	case "Install":
		return "", m.install(arg)
	case "InstallKubeadm":
		return "", nil // only the calls of `kubeadm join` are imitated, and they are the same in every version
	case "Configure":
		return "", m.configure(arg)
	case "MountEtcdDisk":
		return "", m.mountEtcdDisk(arg)
	case "Kubeadm":
		return "", m.kubeadm(ctx, args)
	case "Etcdutl":
		return program.Command{Path: m.tools.Path("etcdutl"), Args: args, Dir: m.dir}.Output(ctx)
	case "Kubelet":
		return "", m.controlKubelet(arg)
	case "KubeletCrash":
		return m.kubeletCrash(), nil
	case "Journal":
		return m.journal(args[0], args[len(args)-1]), nil
	case "KillEtcd":
		m.kill("etcd")
		return "", nil
	}
	return "", fmt.Errorf("the sandbox does not implement %s", method)
}

func (m *machine) install(version string) error {
	env, err := m.env()
	if err != nil {
		return err
	}
	set, err := tools.Lookup(version)
	if err != nil && env["ROLE"] == "worker" {
		// A hollow node runs no kubelet, so a pool's own version need not be in the cache.
		set, err = tools.Any()
	}
	if err == nil {
		m.version, m.tools = version, set
	}
	return err
}

func (m *machine) configure(podRouting string) error {
	if podRouting == "ip_aliases" && !m.AliasRange.IsValid() {
		return errors.New("POD_ROUTING is ip_aliases, but the machine has no alias range")
	}
	if m.kubelet == nil {
		return nil
	}
	return m.controlKubelet("restart")
}

func (m *machine) mountEtcdDisk(device string) error {
	i := slices.IndexFunc(m.Disks, func(d cloud.Disk) bool { return d.DeviceName == device && !d.Boot })
	if i < 0 {
		return fmt.Errorf("no data disk has the device name %q", device)
	}
	disk, mount := m.host.diskPath(m.Disks[i].ID), m.path(etcdMount)
	if mounted, _ := os.Readlink(mount); mounted == disk {
		return nil
	}
	return errors.Join(os.MkdirAll(disk, 0o700), os.MkdirAll(filepath.Dir(mount), 0o700), os.RemoveAll(mount),
		os.Symlink(disk, mount))
}
