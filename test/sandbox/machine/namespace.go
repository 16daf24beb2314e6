package machine

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// onLockedThread runs f on a thread that f may move to another network namespace, and then moves the thread back.
func onLockedThread(f func() error) error {
	runtime.LockOSThread()
	home, err := netns.Get()
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer func() { _ = home.Close() }()
	err = f()
	if stuck := netns.Set(home); stuck != nil {
		panic(stuck) // whatever ran next would be on the wrong network
	}
	runtime.UnlockOSThread()
	return err
}

// inNamespace runs f in a network namespace. The sockets and processes that f makes stay there.
func inNamespace(ns netns.NsHandle, f func() error) error {
	return onLockedThread(func() error {
		if err := netns.Set(ns); err != nil {
			return err
		}
		return f()
	})
}

// newNamespace returns a network namespace with loopback and some settings under net.ipv4. It has no name, so it
// ends with its last descriptor, socket and process.
func newNamespace(settings map[string]string) (ns netns.NsHandle, err error) {
	ns = netns.None()
	err = onLockedThread(func() error {
		if ns, err = netns.New(); err != nil {
			return err
		}
		for name, value := range settings {
			err = errors.Join(err, os.WriteFile("/proc/sys/net/ipv4/"+name, []byte(value), 0o644))
		}
		return errors.Join(err, netlink.LinkSetUp(loopbackLink))
	})
	if err != nil && ns.IsOpen() {
		_ = ns.Close()
	}
	return ns, err
}

var loopbackLink = &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1, Name: "lo"}}

// dialInside dials from a namespace. The address must be numeric, since a DNS lookup would run on other threads.
func dialInside(ctx context.Context, ns netns.NsHandle, dialer *net.Dialer, address string) (conn net.Conn, err error) {
	err = inNamespace(ns, func() error {
		conn, err = dialer.DialContext(ctx, "tcp4", address)
		return err
	})
	return conn, err
}
