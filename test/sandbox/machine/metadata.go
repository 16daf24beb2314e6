package machine

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func (h *Host) serveMetadata(n *network, w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Metadata-Flavor", "Google")
	g, instance := h.sender(n, r)
	key, known := strings.CutPrefix(r.URL.Path, "/computeMetadata/v1/")
	attribute, isGuests := strings.CutPrefix(key, "instance/guest-attributes/")
	switch {
	case g == nil || r.Header.Get("Metadata-Flavor") != "Google" || r.Header.Get("X-Forwarded-For") != "":
		http.Error(w, "a request needs the header Metadata-Flavor: Google, and must come straight from a machine",
			http.StatusForbidden)
	case !known:
		http.NotFound(w, r)
	case isGuests && r.Method == http.MethodPut:
		h.writeGuestAttribute(g, instance, attribute, w, r)
	case isGuests || r.Method != http.MethodGet || r.FormValue("recursive") == "true" && r.FormValue("alt") != "text":
		http.Error(w, "the sandbox does not implement this", http.StatusNotImplemented)
	case key == "instance/service-accounts/default/token":
		token, err := h.cloud.Token(instance)
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3599, "token_type": "Bearer"}`, token)
	default:
		h.readMetadata(instance.ID, key, w, r)
	}
}

// sender finds the machine that sent a request. A pod counts as its machine, as at Google.
func (h *Host) sender(n *network, r *http.Request) (*guest, cloud.Instance) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // the server made it
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, g := range h.guests {
		if g.network == n && g.instance.InternalIP == from.Addr() {
			return g, g.instance
		}
	}
	for destination, g := range n.routes {
		if destination.Contains(from.Addr()) {
			return g, g.instance
		}
	}
	return nil, cloud.Instance{}
}

func (h *Host) writeGuestAttribute(
	g *guest, instance cloud.Instance, attribute string, w http.ResponseWriter, r *http.Request,
) {
	h.mu.Lock()
	within := func(d time.Duration) []time.Time {
		return filter(g.writes, func(at time.Time) bool { return time.Since(at) < d })
	}
	g.writes = within(time.Minute)
	limited := len(g.writes) >= 10 || len(within(time.Second)) >= 3
	if !limited {
		g.writes = append(g.writes, time.Now())
	}
	h.mu.Unlock()
	if limited {
		http.Error(w, "guest attributes take 10 queries a minute, and 3 a second", http.StatusTooManyRequests)
		return
	}
	value, err := io.ReadAll(io.LimitReader(r.Body, 1<<20))
	if namespace, key, _ := strings.Cut(attribute, "/"); err == nil {
		err = h.cloud.SetGuestAttribute(instance, namespace, key, string(value))
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
	}
}

func (h *Host) readMetadata(id uint64, key string, w http.ResponseWriter, r *http.Request) {
	wait, last := r.FormValue("wait_for_change") == "true", r.FormValue("last_etag")
	var timeout <-chan time.Time
	if seconds, err := strconv.Atoi(r.FormValue("timeout_sec")); err == nil {
		timeout = time.After(time.Duration(seconds) * time.Second)
	}
	for {
		h.mu.Lock()
		changed := h.changed
		h.mu.Unlock()
		instance, exists := h.cloud.Instance(id)
		text, found := lookUp(h.metadataOf(instance), key, r.FormValue("recursive") == "true")
		if !exists || !found {
			http.NotFound(w, r)
			return
		}
		etag := fmt.Sprintf("%.8x", sha256.Sum256([]byte(text)))
		if last == "" {
			last = etag
		}
		if !wait || etag != last {
			w.Header()["ETag"] = []string{etag}
			w.Header().Set("Content-Type", "application/text")
			_, _ = io.WriteString(w, text)
			return
		}
		select {
		case <-changed:
		case <-timeout:
			wait = false
		case <-r.Context().Done():
			return
		}
	}
}

// metadataOf returns every value by its path. A path that ends in a slash is a folder that may be empty.
func (h *Host) metadataOf(i cloud.Instance) map[string]string {
	const nic, account = "instance/network-interfaces/0/", "instance/service-accounts/default/"
	tags, _ := json.Marshal(append([]string{}, i.Tags...)) // strings always encode
	values := map[string]string{
		"project/project-id": i.Project, "project/numeric-project-id": fmt.Sprint(i.ProjectNumber),
		"project/attributes/": "",
		"instance/id":         fmt.Sprint(i.ID), "instance/name": i.Name,
		"instance/hostname":     i.Name + "." + domainOf(i),
		"instance/zone":         fmt.Sprintf("projects/%d/zones/%s", i.ProjectNumber, i.Zone),
		"instance/machine-type": fmt.Sprintf("projects/%d/machineTypes/%s", i.ProjectNumber, i.MachineType),
		"instance/tags":         string(tags), "instance/attributes/": "",
		nic + "ip": i.InternalIP.String(), nic + "mtu": fmt.Sprint(mtu), nic + "ip-aliases/": "",
		nic + "forwarded-ips/": "",
	}
	for key, value := range i.Metadata {
		values["instance/attributes/"+key] = value
	}
	if i.ServiceAccount != "" {
		values[account+"email"], values[account+"scopes"] = i.ServiceAccount, strings.Join(i.Scopes, "\n")
	}
	if i.ExternalIP.IsValid() {
		values[nic+"access-configs/0/external-ip"] = i.ExternalIP.String()
	}
	if i.AliasRange.IsValid() {
		values[nic+"ip-aliases/0"] = i.AliasRange.String()
	}
	for n, address := range forwardedTo(i, h.cloud.Balancers()) {
		values[fmt.Sprint(nic, "forwarded-ips/", n)] = address.String()
	}
	return values
}

// lookUp returns a value, or the entries of a folder, or with recursive each path under it and its value.
func lookUp(values map[string]string, key string, recursive bool) (text string, found bool) {
	if key != "" && !strings.HasSuffix(key, "/") {
		text, found = values[key]
		return text, found
	}
	var lines []string
	for _, path := range slices.Sorted(maps.Keys(values)) {
		rest, under := strings.CutPrefix(path, key)
		found = found || under
		switch {
		case !under || rest == "":
		case !recursive:
			lines = append(lines, strings.SplitAfter(rest, "/")[0]+"\n")
		case !strings.HasSuffix(rest, "/"):
			lines = append(lines, rest+" "+values[path]+"\n")
		}
	}
	return strings.Join(slices.Compact(lines), ""), found
}
