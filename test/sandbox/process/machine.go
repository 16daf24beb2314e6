package process

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

// The startup script waits for minutes where the sandbox waits for seconds.
const (
	grantTimeout = 10 * time.Second // how long a refusal is taken for a grant that has yet to take effect
	attemptPause = 15 * time.Second // between a failed boot and the next attempt
)

var envEntry = regexp.MustCompile(`^\n*([A-Za-z0-9_.-]+): (?:'((?:[^']|'')*)'|("[^"]*"))\n`)

// bootDisk is what a boot disk holds from one boot to the next.
type bootDisk struct {
	credential *rest.Config // a worker's, once it has joined
	answered   string       // the id of the agent's last request
}

// machine is an instance between power-on and power-off.
type machine struct {
	cloud.Instance // as it was at power-on, but with the metadata of the latest attempt
	bootDisk       *bootDisk
	host           *Host
	dir            string // logs, and the guest's files under root
	env            map[string]string
	stop           context.CancelFunc
	done           chan struct{}

	api       atomic.Pointer[string] // the private address, while an API server runs there
	healthy   sync.Map               // backend service to bool
	published sync.Map               // guest attribute to its value
}

// run reads the metadata anew for each attempt, so a machine recovers once the cause of a failure is mended.
func (m *machine) run(ctx context.Context) {
	for {
		if err := m.boot(ctx); err != nil && ctx.Err() == nil {
			m.report("failed " + err.Error())
		}
		if !program.Sleep(ctx, attemptPause) {
			return
		}
		if now, ok := m.host.cloud.Instance(m.ID); ok {
			m.Metadata = now.Metadata
		}
	}
}

// boot returns when ctx ends, or with the cause of a failure.
func (m *machine) boot(ctx context.Context) (err error) {
	m.report("installing")
	if m.Metadata["startup-script"] == "" {
		return errors.New("the metadata has no startup-script")
	}
	if m.env, err = parseEnv(m.Metadata["kube-env"]); err != nil {
		return err
	}
	if err := m.need("ROLE", "CLUSTER_NAME", "KUBERNETES_VERSION", "CA_CERT", "POD_ROUTING", "POD_CIDR"); err != nil {
		return err
	}
	if routing := m.env["POD_ROUTING"]; routing != "ip_aliases" && routing != "routes" {
		return fmt.Errorf("kube-env: POD_ROUTING is %q, not ip_aliases or routes", routing)
	} else if routing == "ip_aliases" && !m.AliasRange.IsValid() {
		return errors.New("POD_ROUTING is ip_aliases, but the machine has no alias range")
	}
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	m.report("configuring")
	switch m.env["ROLE"] {
	case "control-plane":
		return m.bootControlPlane(ctx)
	case "worker":
		return m.bootWorker(ctx)
	}
	return fmt.Errorf("kube-env: ROLE is %q, not control-plane or worker", m.env["ROLE"])
}

func parseEnv(text string) (map[string]string, error) {
	env := map[string]string{}
	for text += "\n"; strings.Trim(text, "\n") != ""; {
		match := envEntry.FindStringSubmatch(text)
		if match == nil {
			return nil, fmt.Errorf("kube-env is not NAME: 'value' at %.40q", text)
		}
		env[match[1]], text = strings.ReplaceAll(match[2], "''", "'"), text[len(match[0]):]
		if match[3] != "" {
			var err error
			if env[match[1]], err = strconv.Unquote(match[3]); err != nil {
				return nil, fmt.Errorf("kube-env: %s has an escape that is not known", match[1])
			}
		}
	}
	return env, nil
}

func (m *machine) need(names ...string) error {
	for _, name := range names {
		if m.env[name] == "" {
			return fmt.Errorf("kube-env has no %s", name)
		}
	}
	return nil
}

// authority returns the PEM that a kube-env variable holds in base64.
func (m *machine) authority(name string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(m.env[name])
	if err == nil {
		_, err = cert.ParseCertsPEM(data)
	}
	if err != nil {
		return nil, fmt.Errorf("kube-env: %s: %w", name, err)
	}
	return data, nil
}

func (m *machine) secret(ctx context.Context, version string) (data []byte, err error) {
	err = program.Retry(ctx, grantTimeout, func() (err error) {
		if !m.reachesGoogle() {
			return errors.New("the machine has no external address, Cloud NAT or Private Google Access")
		}
		data, err = m.host.cloud.AccessSecret(m.Instance, version)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", version, err)
	}
	return bytes.TrimSpace(data), nil
}

func (m *machine) reachesGoogle() bool {
	return m.ExternalIP.IsValid() || slices.ContainsFunc(m.host.cloud.Subnetworks(), func(s cloud.Subnetwork) bool {
		return s.Path == m.Subnetwork && (s.NAT || s.PrivateGoogleAccess)
	})
}

// path returns where a file of the guest is on this host. No name leads out of the machine's folder.
func (m *machine) path(guest string) string {
	return filepath.Join(m.dir, "root", filepath.Clean("/"+guest))
}

// localize points the paths in a configuration file at the machine's folder.
func (m *machine) localize(text string) string {
	return strings.ReplaceAll(text, "/etc/kubernetes/", m.path("/etc/kubernetes")+"/")
}

func (m *machine) write(guest string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(m.path(guest)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(m.path(guest), data, 0o600)
}

// report publishes a stage of the boot, in the guest's own paths.
func (m *machine) report(stage string) {
	m.publish("boot", strings.ReplaceAll(stage, m.path("/"), ""))
}

func (m *machine) publish(key, value string) {
	value = strings.Join(strings.Fields(value), " ")
	if old, _ := m.published.Swap(key, value); old == value {
		return
	}
	m.writeSerial(key + ": " + value)
	if err := m.host.cloud.SetGuestAttribute(m.Instance, "slipway", key, value); err != nil {
		m.writeSerial("cannot set a guest attribute: " + err.Error())
	}
}

func (m *machine) writeSerial(line string) {
	m.host.cloud.AppendSerial(m.Instance, "slipway: "+line+"\n")
}
