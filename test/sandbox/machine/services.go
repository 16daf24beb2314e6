package machine

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

const (
	mirrorName = "mirror.sandbox.test"
	// releaseName resolves to the mirror too, since an upgraded machine downloads Kubernetes whatever its image.
	releaseName = "dl.k8s.io"
)

// registryNames resolve to the mirror's address as well.
var registryNames = []string{"registry.k8s.io", "registry.sandbox.test"}

// serveGuests starts what guests can reach besides each other. It is called inside the network's namespace.
func (h *Host) serveGuests(n *network) error {
	pair := h.ca.Issue("Google APIs", "", append([]string{"*.googleapis.com", releaseName}, registryNames...)...)
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return err
	}
	serve := func(address netip.Addr, port uint16, config *tls.Config, handler http.HandlerFunc) error {
		listener, err := net.Listen("tcp4", netip.AddrPortFrom(address, port).String())
		if err != nil {
			return err
		}
		if config != nil {
			listener = tls.NewListener(listener, config)
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
		n.closers = append(n.closers, server)
		h.work.Go(func() { _ = server.Serve(listener) }) // it ends with the network
		return nil
	}
	secure := &tls.Config{Certificates: []tls.Certificate{certificate}}
	return errors.Join(
		serve(metadataAddress, 80, nil, func(w http.ResponseWriter, r *http.Request) {
			h.metadata.Serve(h.sender(n, r), w, r)
		}),
		serve(googleAddress, 443, secure, h.serveGoogle),
		serve(mirrorAddress, 80, nil, h.serveMirror),
		serve(mirrorAddress, 443, secure, func(w http.ResponseWriter, r *http.Request) {
			if slices.Contains(registryNames, r.Host) {
				h.registry.ServeHTTP(w, r)
				return
			}
			r.URL.Path = "/" + releaseName + r.URL.Path
			h.serveMirror(w, r)
		}),
		h.serveDNS(n),
	)
}

// sender returns the id of the instance that sent a request, or 0. A pod counts as its machine, as at Google.
func (h *Host) sender(n *network, r *http.Request) uint64 {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // the server made it
	v := h.runningNow()
	v.routes = h.cloud.Routes()
	v = v.of(n.path)
	for _, g := range v.guests {
		if g.instance.InternalIP == from.Addr() {
			return g.instance.ID
		}
	}
	for destination, g := range v.nextHops() {
		if destination.Contains(from.Addr()) {
			return g.instance.ID
		}
	}
	return 0
}

// serveGoogle insists on a token, since the cloud takes a caller without one for the project's owner.
func (h *Host) serveGoogle(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") == "" {
		r.Header.Set("Authorization", cloud.Anonymous)
	}
	h.cloud.ServeHTTP(w, r)
}

func (h *Host) serveMirror(w http.ResponseWriter, r *http.Request) {
	h.traffic.Lock()
	mirror := h.mirror
	h.traffic.Unlock()
	mirror.ServeHTTP(w, r)
}

// published are the official releases: the path of each, what its checksum's path ends in instead, and the cached file.
var published = []struct {
	path           *regexp.Regexp
	checksum, file string
}{
	{regexp.MustCompile(`^/dl\.k8s\.io/release/v[\d.]+/bin/linux/\w+/(kubeadm|kubelet|kubectl)`), ".sha256", ""},
	{
		regexp.MustCompile(
			`^/github\.com/containerd/containerd/releases/download/v[\d.]+/(containerd-[\d.]+-linux-\w+\.tar\.gz)`),
		".sha256sum", "containerd.tar.gz",
	},
	{
		regexp.MustCompile(
			`^/github\.com/containernetworking/plugins/releases/download/v[\d.]+/(cni-plugins-linux-\w+-v[\d.]+\.tgz)`),
		".sha256", "cni-plugins.tgz",
	},
	{regexp.MustCompile(`^/github\.com/opencontainers/runc/releases/download/v[\d.]+/(runc)`), ".sha256sum", "runc"},
}

// releases serves each cached version of Kubernetes, and the other programs in dir, whatever version is asked for.
func releases(dir string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, release := range published {
			match := release.path.FindStringSubmatch(r.URL.Path)
			if match == nil {
				continue
			}
			name, file := match[1], filepath.Join(dir, cmp.Or(release.file, match[1]))
			if release.file == "" {
				set, err := tools.Lookup(strings.Split(r.URL.Path, "/")[3])
				if err != nil {
					break
				}
				file = set.Path(name)
			}
			if name == "runc" { // one list covers every architecture
				name += "." + runtime.GOARCH
			}
			switch path.Base(r.URL.Path) {
			case name:
				http.ServeFile(w, r, file)
				return
			case match[1] + release.checksum:
				data, err := os.ReadFile(file)
				if err != nil {
					break
				}
				if release.file == "" { // Kubernetes publishes the digest alone
					_, _ = fmt.Fprintf(w, "%x", sha256.Sum256(data))
				} else {
					_, _ = fmt.Fprintf(w, "%x  %s\n", sha256.Sum256(data), name)
				}
				return
			}
		}
		http.NotFound(w, r)
	})
}
