package process

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/google/renameio/v2"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// machine is an instance between power-on and power-off.
type machine struct {
	cloud.Instance // as it was at power-on

	host     *Host
	root     string // the boot disk
	dir      string // what does not outlive a stop: logs, and the programs' temporary files
	bootID   string
	site     *loopback.Site
	metadata net.Listener
	socket   net.Listener // where the agent calls the operating system

	powered  context.Context
	powerOff context.CancelFunc
	off      chan struct{}
	work     sync.WaitGroup

	healthy  sync.Map    // backend service to bool
	apiReady atomic.Bool // its own API server

	// calls is held while one of the agent's calls uses what follows.
	calls   sync.Mutex
	version string // of Kubernetes, once it is installed
	tools   tools.Set
	kubelet *kubelet // nil while it is stopped

	podsMu     sync.Mutex
	containers map[string]*container // by POD/CONTAINER
}

func (h *Host) powerOn(instance cloud.Instance) (m *machine, err error) {
	boot := slices.IndexFunc(instance.Disks, func(d cloud.Disk) bool { return d.Boot })
	if boot < 0 {
		return nil, errors.New("it has no boot disk")
	}
	m = &machine{
		Instance: instance, host: h, root: h.diskPath(instance.Disks[boot].ID), bootID: rand.Text(),
		dir: filepath.Join(h.dir, fmt.Sprintf("%s-%d", instance.Name, instance.ID)),
		off: make(chan struct{}), containers: map[string]*container{},
	}
	// No mount outlives a boot.
	err = errors.Join(os.MkdirAll(m.root, 0o700), os.MkdirAll(m.dir, 0o700), os.RemoveAll(m.path(etcdMount)),
		os.Symlink(m.root, filepath.Join(m.dir, "root")))
	if err != nil {
		return nil, err
	}
	if m.site, err = loopback.NewSite(m.dir, m.dial); err != nil {
		return nil, err
	}
	if m.metadata, err = net.Listen("tcp", m.site.At(0)); err != nil {
		m.site.Close()
		return nil, err
	}
	// An abstract socket, since a path in the machine's folder may be too long for one.
	if m.socket, err = net.Listen("unix", "@slipway-sandbox-"+rand.Text()); err != nil {
		m.site.Close()
		return nil, errors.Join(err, m.metadata.Close())
	}
	m.powered, m.powerOff = context.WithCancel(h.ctx)
	return m, nil
}

// run returns once the power is off and every program has ended.
func (m *machine) run() {
	defer close(m.off)
	defer m.site.Close()
	m.work.Go(func() { loopback.Serve(m.powered, m.socket, http.HandlerFunc(m.serveAgent)) })
	m.work.Go(func() {
		loopback.Serve(m.powered, m.metadata, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			m.host.metadata.Serve(m.ID, w, r)
		}))
	})
	m.runStartupScript(m.powered)
	m.calls.Lock()
	defer m.calls.Unlock()
	m.work.Wait()
}

// path returns where a file of the machine is on this host. No name leads out of the boot disk.
func (m *machine) path(name string) string { return filepath.Join(m.root, filepath.Clean("/"+name)) }

func (m *machine) read(name string) ([]byte, error) { return os.ReadFile(m.path(name)) }

func (m *machine) exists(name string) bool {
	_, err := os.Stat(m.path(name))
	return err == nil
}

// write replaces a file in one step.
func (m *machine) write(name string, data []byte) error {
	dir := filepath.Dir(m.path(name))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(m.path(name), data, 0o600, renameio.WithTempDir(dir))
}

// ownPaths turns the paths on this host in a text into the machine's own.
func (m *machine) ownPaths(text string) string { return strings.ReplaceAll(text, m.root, "") }

// writeSerial writes a line to the serial port, and to a log that is easier to reach.
func (m *machine) writeSerial(line string) {
	m.host.cloud.AppendSerial(m.Instance, line+"\n")
	if log, err := openLog(filepath.Join(m.dir, "serial.log")); err == nil {
		_, _ = fmt.Fprintln(log, line)
		_ = log.Close()
	}
}

// journal returns the last lines of a service's log. Only the agent is a real service here.
func (m *machine) journal(unit, count string) string {
	if unit != "slipway-node" {
		return cmp.Or(m.kubeletCrash(), "sandbox: in process mode, "+unit+" keeps no log") + "\n"
	}
	data, _ := os.ReadFile(filepath.Join(m.dir, "serial.log")) // it is missing until the first line
	lines := slices.Collect(strings.Lines(string(data)))
	n, _ := strconv.Atoi(count)
	return strings.Join(lines[max(len(lines)-n, 0):], "")
}

func openLog(file string) (*os.File, error) {
	return os.OpenFile(file, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
}

// lineWriter passes on each whole line that is written to it.
type lineWriter struct {
	each    func(line string)
	partial []byte
}

func (w *lineWriter) Write(data []byte) (int, error) {
	w.partial = append(w.partial, data...)
	for {
		line, rest, whole := bytes.Cut(w.partial, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		w.each(string(line))
		w.partial = rest
	}
}
