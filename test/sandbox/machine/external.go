package machine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
)

const (
	// widestRange is the most ports of one range that get a listener each. It holds Kubernetes' node ports.
	widestRange = 3000
	callTimeout = 3 * time.Second
)

// commonPorts are the only ones that get a listener in a range that is wider than widestRange.
var commonPorts = []int{22, 80, 443, 6443, 8080}

// externalPort is a port of an external address, served on the host's loopback. Firewall rules decide whether a
// connection reaches the guest.
type externalPort = netip.AddrPort

func portsOf(ranges []cloud.PortRange) (ports []int) {
	for _, r := range ranges {
		if r.To-r.From >= widestRange {
			ports = append(ports, filter(commonPorts, func(port int) bool { return r.From <= port && port <= r.To })...)
			continue
		}
		for port := r.From; port <= r.To; port++ {
			ports = append(ports, port)
		}
	}
	return ports
}

// externalPorts maps each port that could be open to a guest that would serve it.
func (v view) externalPorts() map[externalPort]*guest {
	externalPorts := map[externalPort]*guest{}
	add := func(g *guest, address netip.Addr, t cloud.Traffic) {
		if !address.IsLoopback() || !slices.Contains([]string{"tcp", "6", "all"}, t.Protocol) {
			return
		}
		ports := commonPorts
		if len(t.Ports) > 0 {
			ports = portsOf(t.Ports)
		}
		for _, port := range ports {
			externalPorts[netip.AddrPortFrom(address, uint16(port))] = g
		}
	}
	for _, g := range v.guests {
		for _, b := range v.balancers {
			if isBehind(b, g.instance) {
				add(g, cloud.SeenByHost(b.Address), cloud.Traffic{Protocol: b.Protocol, Ports: b.Ports})
			}
		}
		for _, f := range v.firewalls {
			admitsCaller := slices.ContainsFunc(f.SourceRanges, func(p netip.Prefix) bool {
				return p.Contains(callerAddress)
			})
			if f.Network == g.instance.Network && admitsCaller && !f.Egress && !f.Deny && targets(f, g.instance) {
				for _, traffic := range f.Traffic {
					add(g, g.instance.ExternalIP, traffic)
				}
			}
		}
	}
	return externalPorts
}

func (h *Host) listenOnExternalPorts(v view) {
	wanted := v.externalPorts()
	for d, shut := range h.externalPorts {
		if wanted[d] == nil {
			shut()
			delete(h.externalPorts, d)
		}
	}
	for d, g := range wanted {
		if h.externalPorts[d] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(h.ctx)
		listener, err := net.Listen("tcp4", d.String())
		if err != nil {
			h.externalPorts[d] = cancel
			h.writeSerial(g.instance, fmt.Sprintf("sandbox: the host cannot serve %s: %v", d, err))
			continue
		}
		h.externalPorts[d] = func() {
			cancel()
			_ = listener.Close() // at once, since the next change may open it again
		}
		h.work.Go(func() {
			loopback.Forward(ctx, listener, func(ctx context.Context) (net.Conn, error) { return h.call(ctx, d) })
		})
	}
}

// call connects to an external address as the caller would from the internet.
func (h *Host) call(ctx context.Context, d externalPort) (net.Conn, error) {
	g, address := h.guestBehind(d)
	if g == nil {
		return nil, errors.New("no machine is behind the address")
	}
	conn, err := g.dial(ctx, callerAddress, netip.AddrPortFrom(address, d.Port()), callTimeout)
	if err == nil {
		// A guest that loses power closes no connection, and the client's keepalives only reach our listener, so close
		// it here.
		context.AfterFunc(g.powered, func() { _ = conn.Close() })
	}
	return conn, err
}

// guestBehind picks a guest for an external port, and the destination address that the guest sees. An instance's
// external address is translated; a balancer's is not.
func (h *Host) guestBehind(d externalPort) (*guest, netip.Addr) {
	v := h.runningNow()
	for _, g := range v.guests {
		if g.instance.ExternalIP == d.Addr() {
			return g, g.instance.InternalIP
		}
	}
	for _, b := range h.cloud.Balancers() {
		targets := v.targetsOf(b)
		if cloud.SeenByHost(b.Address) == d.Addr() && len(targets) > 0 &&
			slices.Contains(portsOf(b.Ports), int(d.Port())) {
			return targets[rand.IntN(len(targets))], cloud.SeenByMachines(b.Address)
		}
	}
	return nil, netip.Addr{}
}
