// Package machine boots the sandbox's instances as Debian guests with systemd, each in namespaces of its own, on
// networks that enforce what the cloud holds and have no route out. It needs root, and is no security boundary.
package machine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
	"github.com/slipway-dev/slipway/test/sandbox/internal/metadata"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// MirrorURL is where a guest that could reach the internet finds the download mirror.
const MirrorURL = "http://" + mirrorName

// Host is a cloud.Host whose instances are guests.
type Host struct {
	dir      string
	ca       *certs.Pair // guests trust it
	janitor  *janitor
	registry tools.Registry
	cloud    *cloud.Cloud
	metadata *metadata.Server
	ctx      context.Context
	cancel   context.CancelFunc
	work     sync.WaitGroup

	mu            sync.Mutex
	networks      map[string]*network // by path
	guests        map[uint64]*guest   // by instance id
	boots         int
	healthy       map[backend]bool
	externalPorts map[externalPort]context.CancelFunc
	firstError    error // the first failure to apply a rule or to clean up

	// Traffic does not take mu, which is held for as long as a guest takes to stop.
	traffic sync.Mutex
	running view // only health, and copies of the guests
	mirror  http.Handler
}

// New returns a host that keeps its files in dir, and removes dir when it ends, even if this process is killed.
func New(dir string) (*Host, error) {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return nil, errors.New("--boot machine needs root on Linux: use --boot process without")
	}
	for _, program := range []string{"bash", "nft", "unshare", "nsenter", "pivot_root"} {
		if _, err := exec.LookPath(program); err != nil {
			return nil, fmt.Errorf("--boot machine needs %s on PATH: install bash, nftables and util-linux", program)
		}
	}
	if strings.ContainsAny(dir, `:,\`) {
		return nil, fmt.Errorf(
			"an overlay cannot be mounted from %s: choose a folder without a colon, comma or backslash", dir)
	}
	// Below this a kubelet reports disk pressure, and an apply waits in vain for pods.
	const leastFree = 15
	if free, err := percentFree(dir); err != nil {
		return nil, fmt.Errorf("measuring the free space of %s: %w", dir, err)
	} else if free < leastFree {
		return nil, fmt.Errorf(
			"the machines' disks go in %s, whose file system is %d%% free, and a kubelet needs %d%%: "+
				"make room, or name a folder on another with TMPDIR or serve's --dir", dir, free, leastFree)
	}
	cached, err := tools.LookupGuest(tools.DefaultKubernetesVersion)
	if err != nil {
		return nil, err
	}
	h := &Host{
		dir: dir, ca: certs.NewCA("Slipway sandbox"), mirror: releases(cached.Releases), registry: cached.Registry,
		networks: map[string]*network{}, guests: map[uint64]*guest{},
		healthy:       map[backend]bool{},
		externalPorts: map[externalPort]context.CancelFunc{},
	}
	err = errors.Join(h.writeLayers(),
		os.Mkdir(filepath.Join(dir, "disks"), 0o700), os.Mkdir(filepath.Join(dir, "serial"), 0o700))
	if err != nil {
		return nil, err
	}
	if h.janitor, err = startJanitor(dir); err != nil {
		return nil, err
	}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	return h, nil
}

// Attach is called once, before any other method.
func (h *Host) Attach(c *cloud.Cloud) {
	h.cloud, h.metadata = c, metadata.New(c)
	h.metadata.ForwardedTo = func(i cloud.Instance) []netip.Addr { return forwardedTo(i, c.Balancers()) }
	h.publishImages()
	h.work.Go(h.checkHealth)
}

// Start boots an instance. One that cannot boot says why on its serial port.
func (h *Host) Start(instance cloud.Instance) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.start(instance)
}

// Stop cuts an instance's power.
func (h *Host) Stop(instance cloud.Instance) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stop(instance.ID)
}

// DeleteDisk removes a disk's data.
func (h *Host) DeleteDisk(id uint64) {
	err := os.RemoveAll(h.diskPath(id))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recordError(err)
}

// Changed makes the networks and the metadata follow the cloud.
func (h *Host) Changed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.enforce()
}

// Close ends every guest. It also returns the first thing that the host failed to enforce.
func (h *Host) Close() error {
	h.mu.Lock()
	h.cancel()
	for id := range h.guests {
		h.stop(id)
	}
	for _, n := range h.networks {
		n.close()
	}
	h.mu.Unlock()
	h.work.Wait()
	return errors.Join(h.firstError, h.janitor.finish())
}

// Kill ends a running instance without the cloud knowing, as a hung machine ends. A reset brings it back.
func (h *Host) Kill(instance string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	g, err := h.named(instance)
	if err == nil {
		h.stop(g.instance.ID)
	}
	return err
}

// WrapMirror changes what MirrorURL serves. At first that is the cached programs, laid out as the official releases
// are.
func (h *Host) WrapMirror(wrap func(http.Handler) http.Handler) {
	h.traffic.Lock()
	defer h.traffic.Unlock()
	h.mirror = wrap(h.mirror)
}

func (h *Host) runningNow() view {
	h.traffic.Lock()
	defer h.traffic.Unlock()
	return h.running
}

// ServeHTTP answers GET pid?instance=NAME and GET serial?instance=NAME, for other processes to look inside.
func (h *Host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Query().Get("instance")
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	switch filepath.Base(r.URL.Path) {
	case "pid":
		pid, err := h.firstProcess(r.Context(), name)
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		_, _ = fmt.Fprint(w, pid)
	case "serial":
		text, err := os.ReadFile(h.serialLog(filepath.Base(name)))
		if err != nil {
			http.Error(w, fmt.Sprintf("no instance named %q has booted", name), http.StatusNotFound)
			return
		}
		_, _ = w.Write(text)
	default:
		http.NotFound(w, r)
	}
}

// The methods from here on need the lock.

func (h *Host) named(name string) (*guest, error) {
	var found []*guest
	var names []string
	for _, g := range h.sortedGuests() {
		if names = append(names, g.instance.Name); g.instance.Name == name {
			found = append(found, g)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%d running instances are named %q; running now: %s", len(found), name,
			strings.Join(names, " "))
	}
	return found[0], nil
}

// recordError keeps a failure that has no caller to return to, for Close to report.
func (h *Host) recordError(err error) {
	if err != nil && h.firstError == nil {
		h.firstError = err
		fmt.Fprintln(os.Stderr, "slipway-sandbox:", err)
	}
}

func (h *Host) enforce() {
	if h.ctx.Err() != nil {
		return
	}
	for id, g := range h.guests {
		if now, ok := h.cloud.Instance(id); ok {
			g.instance = now
		}
	}
	h.showToTraffic()
	h.followDisks()
	v := view{
		guests: h.sortedGuests(), healthy: h.healthy, subnetworks: h.cloud.Subnetworks(),
		firewalls: h.cloud.Firewalls(), routes: h.cloud.Routes(), balancers: h.cloud.Balancers(),
	}
	for path, n := range h.networks {
		h.recordError(n.enforce(v.of(path)))
	}
	h.listenOnExternalPorts(v)
	h.metadata.Changed()
}

func (h *Host) showToTraffic() {
	guests := h.sortedGuests()
	for i, g := range guests {
		guests[i] = new(*g)
	}
	h.traffic.Lock()
	defer h.traffic.Unlock()
	h.running = view{guests: guests, healthy: h.healthy}
}
