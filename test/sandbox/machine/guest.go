package machine

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/vishvananda/netns"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/metadata"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const guestPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

var (
	//go:embed power_on.sh
	powerOnScript string

	versionLine = regexp.MustCompile(`(?m)^KUBERNETES_VERSION: '(.*)'$`)
)

// guest is one boot of an instance. Its instance is guarded by the host's lock.
type guest struct {
	instance cloud.Instance
	number   int // names its link, its routing table and its packet mark
	network  *network
	ns       netns.NsHandle
	process  *os.Process
	powered  context.Context // ends when the guest does
	cutPower context.CancelFunc
	disks    map[uint64]device // by the disk's id
	undo     []func() error
}

func (g *guest) link() string { return fmt.Sprint("guest", g.number) }

func (g *guest) onStop(undo func() error) { g.undo = append(g.undo, undo) }

func (h *Host) sortedGuests() []*guest {
	return slices.SortedFunc(maps.Values(h.guests), func(a, b *guest) int { return cmp.Compare(a.number, b.number) })
}

func (h *Host) diskPath(id uint64) string { return filepath.Join(h.dir, "disks", fmt.Sprint(id)) }

func (h *Host) serialLog(name string) string { return filepath.Join(h.dir, "serial", name+".log") }

func (h *Host) start(instance cloud.Instance) {
	if h.ctx.Err() != nil || h.guests[instance.ID] != nil {
		return
	}
	h.boots++
	g := &guest{instance: instance, number: h.boots, disks: map[uint64]device{}}
	g.powered, g.cutPower = context.WithCancel(h.ctx)
	h.guests[instance.ID] = g
	if err := h.boot(g); err != nil {
		h.writeSerial(instance, "sandbox: cannot boot: "+err.Error())
		h.stop(instance.ID)
	}
}

func (h *Host) stop(id uint64) {
	g := h.guests[id]
	if g == nil {
		return
	}
	delete(h.guests, id)
	h.showToTraffic()
	g.cutPower()
	for _, undo := range slices.Backward(g.undo) {
		h.recordError(undo())
	}
	h.enforce()
}

func (h *Host) boot(g *guest) (err error) {
	instance := g.instance
	version := tools.DefaultKubernetesVersion
	if match := versionLine.FindStringSubmatch(instance.Metadata["kube-env"]); match != nil {
		version = match[1]
	}
	cached, err := tools.LookupGuest(version)
	if err != nil {
		return err
	}
	var bootDisk cloud.Disk
	var devices []string
	g.onStop(g.releaseDisks)
	for _, disk := range instance.Disks {
		if disk.Boot {
			bootDisk = disk
			continue
		}
		d, err := h.openDevice(g, disk)
		if err != nil {
			return err
		}
		devices = append(devices, d.loop.Name(), d.file(), d.link)
	}
	if g.network, err = h.networkAt(instance.Network); err != nil {
		return err
	}
	if err := g.network.plugIn(g, h.gatewayOf(instance)); err != nil {
		return fmt.Errorf("connecting to the network: %w", err)
	}
	h.enforce()
	serial, err := h.openSerial(g)
	if err != nil {
		return err
	}
	h.writeSerial(instance, "sandbox: booting "+instance.Name)
	if isVM(bootDisk.Image) {
		return h.powerOnVM(g, serial, version, bootDisk, devices)
	}
	return h.powerOn(g, serial, powerOnScript, append([]string{
		instance.Name, instance.InternalIP.String(), metadataAddress.String(), metadata.Domain(instance),
		strings.Join(h.layersOf(bootDisk.Image, cached), ":"), cached.Programs, cached.Images,
		h.diskPath(bootDisk.ID), serial.Name(),
	}, devices...))
}

func (h *Host) gatewayOf(instance cloud.Instance) netip.Addr {
	for _, s := range h.cloud.Subnetworks() {
		if s.Path == instance.Subnetwork {
			return s.Gateway
		}
	}
	return metadataAddress // the instance and its subnetwork are already gone, and its Stop is on the way
}

func (h *Host) powerOn(g *guest, serial *os.File, script string, args []string) error {
	cgroups, err := h.janitor.makeCgroups(g.number)
	g.onStop(func() error { return removeCgroups(cgroups) })
	if err != nil {
		return err
	}
	// A cgroup namespace is rooted where its maker is, so the process waits until it has been moved.
	cmd := exec.Command("bash",
		append([]string{"-c", `read -r && exec unshare --cgroup bash -c "$0" power-on "$@" </dev/null`, script},
			args...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = []string{guestPath}, serial, serial, guestAttributes()
	proceed, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer func() { _ = proceed.Close() }()
	started, ended := make(chan error, 1), make(chan struct{})
	h.work.Go(func() {
		// The guest dies with the thread that started it, so the thread stays.
		err := inNamespace(g.ns, func() error {
			if err := cmd.Start(); err != nil {
				return err
			}
			started <- nil
			_ = cmd.Wait() // a guest always ends by a signal
			return nil
		})
		close(ended)
		if err != nil {
			started <- err
			return
		}
		h.ended(g, cmd.ProcessState)
	})
	if err := <-started; err != nil {
		return err
	}
	g.process = cmd.Process
	g.onStop(func() error {
		_ = cmd.Process.Kill()     // it may have ended
		_ = removeCgroups(cgroups) // which thaws them; it is tried again, and then a failure counts
		<-ended
		return nil
	})
	for _, dir := range cgroups {
		err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), fmt.Append(nil, cmd.Process.Pid), 0o644)
		if err != nil {
			return err
		}
	}
	instance := g.instance
	h.work.Go(func() { h.playCloudController(g.powered, instance, cmd.Process.Pid) })
	_, err = fmt.Fprintln(proceed)
	return err
}

// ended deals with a guest that ended by itself. The kernel reports a reboot as SIGHUP.
func (h *Host) ended(g *guest, state *os.ProcessState) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.guests[g.instance.ID] != g {
		return
	}
	h.stop(g.instance.ID)
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGHUP {
		h.start(g.instance)
	} else {
		h.writeSerial(g.instance, "sandbox: the guest ended: "+state.String())
	}
}

// openSerial makes the terminal that the guest has as /dev/ttyS0. A pipe would not do for journald.
func (h *Host) openSerial(g *guest) (*os.File, error) {
	reader, writer, err := openTerminal()
	if err != nil {
		return nil, err
	}
	g.onStop(writer.Close)
	instance := g.instance
	h.work.Go(func() {
		defer func() { _ = reader.Close() }()
		for lines := bufio.NewReader(reader); ; {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			h.writeSerial(instance, strings.TrimRight(string(line), "\r"))
		}
	})
	return writer, nil
}

// writeSerial writes a line to the serial port, and to a log that outlasts the instance. It needs no lock.
func (h *Host) writeSerial(instance cloud.Instance, line string) {
	line = time.Now().Format(time.TimeOnly) + " " + line + "\n"
	h.cloud.AppendSerial(instance, line)
	if log, err := os.OpenFile(h.serialLog(instance.Name), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err == nil {
		_, _ = log.WriteString(line) // the serial port has the line anyway
		_ = log.Close()
	}
}
