package nodes

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
)

// cipherEntry validates an entry of Snapshot.Ciphers. A machine wrote that text, and it goes into the metadata of every
// control-plane machine.
var cipherEntry = regexp.MustCompile(`^([1-9]\d{0,8})=(.+)/versions/(\d+)$`)

// NewRestore returns the restore of a snapshot, unless the cluster could not read its data.
func (p *Provider) NewRestore(ctx context.Context, s kinds.Snapshot, to kinds.RestoreTarget) (kinds.Restore, error) {
	r := kinds.Restore{Ticket: uuid.NewString(), Bucket: s.Bucket, Object: s.Object, Generation: s.Generation}
	is := version.MustParseGeneric(to.KubernetesVersion) // the spec has checked it
	switch was, err := version.ParseGeneric(s.KubernetesVersion); {
	case err != nil: // it has lost its metadata, which its keys show too
	case was.Minor() > is.Minor():
		return r, fmt.Errorf("it is of Kubernetes %s, which %s may not read: raise kubernetes_version",
			s.KubernetesVersion, to.KubernetesVersion)
	case is.Minor() > was.Minor()+1:
		return r, fmt.Errorf("it is of Kubernetes %s, and %s skips a minor version: choose a later snapshot, "+
			"or restore with kubernetes_version = %[1]q and then upgrade", s.KubernetesVersion, to.KubernetesVersion)
	}
	for _, key := range s.Keys {
		if strings.Contains(key, "/cryptoKeys/") && !slices.Contains(to.KMSKeys, key) {
			return r, fmt.Errorf("its Secrets may need %s: add that to control_plane.encryption.read_kms_keys", key)
		}
	}
	for entry := range strings.SplitSeq(s.Ciphers, " ") {
		match := cipherEntry.FindStringSubmatch(entry)
		if match == nil || match[2] != to.CipherSecret {
			return r, errors.New("it does not name an encryption key of this cluster: " +
				"a copy must keep the object's metadata")
		}
		cipher := kinds.Cipher{Version: match[2] + "/versions/" + match[3]}
		cipher.Generation, _ = strconv.ParseInt(match[1], 10, 64) // nine digits fit
		// A secret that was deleted and made again reuses version numbers, so the key must predate the snapshot.
		made, err := p.cloud.SecretVersionMade(ctx, cipher.Version)
		if err != nil {
			return r, err
		}
		if made.IsZero() || made.After(s.Taken) {
			return r, fmt.Errorf("the key of its Secrets, %s, has been destroyed since: choose a later snapshot",
				cipher.Version)
		}
		r.Ciphers = append(r.Ciphers, cipher)
	}
	return r, nil
}

// FetchSnapshot has the first control-plane machine download the snapshot, check it, and unpack it beside etcd's data.
// It stops nothing. It reports whether that machine's etcd has loaded this restore's data already.
func (p *Provider) FetchSnapshot(
	ctx context.Context, monitor schemas.Monitor, ids []string, r kinds.Restore,
) (loaded bool, err error) {
	err = parallelDo(ctx, ids, func(ctx context.Context, id string) error { return p.waitForAgent(ctx, monitor, id) })
	if err != nil {
		return false, err
	}
	result, err := p.agent.ask(ctx, monitor, transferTimeout, ids[0], node.Fetch,
		r.Ticket, r.Object, strconv.FormatInt(r.Generation, 10), r.Bucket)
	return result == node.Loaded, err
}

// waitForAgent returns once a machine takes requests, whatever the state of its etcd.
func (p *Provider) waitForAgent(ctx context.Context, monitor schemas.Monitor, id string) error {
	return poll(ctx, monitor, p.bootTimeout, func() (string, error) {
		m, err := p.machine(ctx, id)
		if err != nil {
			return "", err
		}
		switch m.stage() {
		case node.Blank, node.Held, node.Ready, node.Starting, node.Joining:
			return "", nil
		case node.Failed: // the agent may or may not have started, and any answer shows that it has
			if err := p.ask(ctx, monitor, id, node.Check); err != nil && !isRefusal(err) {
				return "", fmt.Errorf("%w; its boot %s", err, m.bootStatus())
			}
			return "", nil
		default:
			return m.name() + ": " + m.bootStatus(), nil
		}
	})
}

// HoldMembers reboots every control-plane machine, which sets its etcd data aside and waits for ReleaseMembers. All
// must be held before any is released, or it would rejoin the old cluster. The reboot also ends every program that has
// cached the old data.
func (p *Provider) HoldMembers(ctx context.Context, monitor schemas.Monitor, ids []string) error {
	// A report outlives a boot, so a new token tells this hold from an earlier one.
	token := uuid.NewString()
	return parallelDo(ctx, ids, func(ctx context.Context, id string) error {
		if err := p.ask(ctx, monitor, id, node.Hold, token); err != nil {
			return err
		}
		if err := p.cloud.Reset(ctx, id); err != nil {
			return err
		}
		return poll(ctx, monitor, p.bootTimeout, func() (string, error) {
			m, err := p.machine(ctx, id)
			if m.stage() != node.Held || m.report.Detail != token {
				return fmt.Sprintf("waiting for %s to reboot: %s", m.name(), m.bootStatus()), err
			}
			return "", err
		})
	})
}

// ReleaseMembers has the first machine start etcd from the snapshot that it fetched. The others are blank, and join it.
func (p *Provider) ReleaseMembers(ctx context.Context, monitor schemas.Monitor, ids []string, r kinds.Restore) error {
	if err := p.ask(ctx, monitor, ids[0], node.Release, r.Ticket); err != nil {
		return err
	}
	return parallelDo(ctx, ids[1:], func(ctx context.Context, id string) error {
		return p.ask(ctx, monitor, id, node.Release)
	})
}

// Serving reports whether etcd has a quorum and at least one API server is ready.
func (p *Provider) Serving(ctx context.Context, cp kinds.ControlPlane) bool {
	machines, _ := p.machines(ctx, cp.Machines) // one that cannot be read is not ready
	return slices.ContainsFunc(machines, func(m machine) bool {
		return m.stage() == node.Ready && p.ask(ctx, schemas.Unwatched{}, m.id, node.Check) == nil
	})
}

// NeverStarted reports whether none of the machines has run etcd. asked says that one may have been asked to found it.
// Each must then say that it has not.
func (p *Provider) NeverStarted(ctx context.Context, ids []string, asked bool) bool {
	machines, err := p.machines(ctx, ids)
	mayHaveStarted := func(m machine) bool { return m.report.RanEtcd || asked && m.report.Stage == "" }
	return err == nil && !slices.ContainsFunc(machines, mayHaveStarted)
}
