package host

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/slipway-dev/slipway/schemas/node"
)

// Remote is a Host that another program plays, over HTTP on a Unix socket. A method is a POST of its arguments, as a
// JSON list of strings, to its name. The reply is its output or, with any status but 200, its error. Dial is a CONNECT.
type Remote struct {
	socket string
	client *http.Client
}

// NewRemote returns the Host behind a socket.
func NewRemote(socket string) Remote {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return Remote{socket, &http.Client{Transport: &http.Transport{DialContext: dial}}}
}

// Dial implements Host.
func (r Remote) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", r.socket)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, _ = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address) // the read notices a failure
	// No server that the agent calls speaks first, so the buffer takes nothing beyond the reply.
	reply, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // the body is the connection
	if err == nil && reply.StatusCode != http.StatusOK {
		_, err = outputOf(reply)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("dial %s: %w", address, err), conn.Close())
	}
	return conn, nil
}

func (r Remote) call(ctx context.Context, method string, args ...string) (string, error) {
	body, _ := json.Marshal(append([]string{}, args...)) // strings always encode
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://host/"+method, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	reply, err := r.client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = reply.Body.Close() }()
	return outputOf(reply)
}

func outputOf(reply *http.Response) (string, error) {
	output, err := io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		return "", errors.New(strings.TrimSpace(string(output)))
	}
	return string(output), err
}

func (r Remote) do(ctx context.Context, method string, args ...string) error {
	_, err := r.call(ctx, method, args...)
	return err
}

// Install implements Host.
func (r Remote) Install(ctx context.Context, config node.Config) error {
	return r.do(ctx, "Install", config.KubernetesVersion)
}

// InstallKubeadm implements Host.
func (r Remote) InstallKubeadm(ctx context.Context, _ node.Config, version string) error {
	return r.do(ctx, "InstallKubeadm", version)
}

// Configure implements Host.
func (r Remote) Configure(ctx context.Context, config node.Config, _ string) error {
	return r.do(ctx, "Configure", config.PodRouting)
}

// MountEtcdDisk implements Host.
func (r Remote) MountEtcdDisk(ctx context.Context, device string) error {
	return r.do(ctx, "MountEtcdDisk", device)
}

// GrowDisks implements Host. A folder has no size.
func (Remote) GrowDisks(context.Context) error { return nil }

// Kubeadm implements Host.
func (r Remote) Kubeadm(ctx context.Context, args ...string) error {
	return r.do(ctx, "Kubeadm", args...)
}

// Etcdutl implements Host.
func (r Remote) Etcdutl(ctx context.Context, _ node.Config, args ...string) (string, error) {
	return r.call(ctx, "Etcdutl", args...)
}

// Kubelet implements Host.
func (r Remote) Kubelet(ctx context.Context, action Action) error {
	return r.do(ctx, "Kubelet", string(action))
}

// KubeletCrash implements Host.
func (r Remote) KubeletCrash(ctx context.Context) ([]string, error) {
	log, err := r.call(ctx, "KubeletCrash")
	return strings.FieldsFunc(log, func(r rune) bool { return r == '\n' }), err
}

// Journal implements Host.
func (r Remote) Journal(ctx context.Context, unit string, lines int) (string, error) {
	return r.call(ctx, "Journal", unit, fmt.Sprint(lines))
}

// KillEtcd implements Host.
func (r Remote) KillEtcd(ctx context.Context) error { return r.do(ctx, "KillEtcd") }
