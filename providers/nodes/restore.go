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
	"golang.org/x/mod/semver"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// stageHeld is that of a member that has set its data aside, and starts no etcd until it is released.
const stageHeld = "restoring"

// A snapshot's description is a machine's writing, and this part of it goes into every member's metadata.
var cipherEntry = regexp.MustCompile(`^([1-9]\d{0,8})=(.+)/versions/(\d+)$`)

// NewRestore returns the restore of a snapshot, unless the cluster could not read its data.
func (p *Provider) NewRestore(ctx context.Context, s kinds.Snapshot, to kinds.RestoreTarget) (kinds.Restore, error) {
	r := kinds.Restore{Ticket: uuid.NewString(), Object: s.Object, Generation: s.Generation}
	if semver.Compare(semver.MajorMinor("v"+s.KubernetesVersion), semver.MajorMinor("v"+to.KubernetesVersion)) > 0 {
		return r, fmt.Errorf("it is of Kubernetes %s, which %s may not read: raise kubernetes_version", s.KubernetesVersion, to.KubernetesVersion)
	}
	for _, key := range s.Keys {
		if strings.Contains(key, "/cryptoKeys/") && !slices.Contains(to.KMSKeys, key) {
			return r, fmt.Errorf("its Secrets may need %s: add that to control_plane.encryption.read_kms_keys", key)
		}
	}
	for entry := range strings.SplitSeq(s.Ciphers, " ") {
		match := cipherEntry.FindStringSubmatch(entry)
		if match == nil || match[2] != to.CipherSecret {
			return r, errors.New("it does not name an encryption key of this cluster: a copy must keep the object's metadata")
		}
		cipher := kinds.Cipher{Version: match[2] + "/versions/" + match[3]}
		cipher.Generation, _ = strconv.ParseInt(match[1], 10, 64) // nine digits fit
		// A secret that is made again counts its versions from 1.
		made, err := p.cloud.SecretVersionMade(ctx, cipher.Version)
		if err != nil {
			return r, err
		}
		if made.IsZero() || made.After(s.Taken) {
			return r, fmt.Errorf("the key of its Secrets, %s, has been destroyed since: choose a later snapshot", cipher.Version)
		}
		r.Ciphers = append(r.Ciphers, cipher)
	}
	return r, nil
}

// FetchSnapshot has the first member download the snapshot, check it and unpack it beside its data. It stops nothing. It
// reports whether that member's data is this restore's already.
func (p *Provider) FetchSnapshot(ctx context.Context, monitor schemas.Monitor, members []string, r kinds.Restore) (loaded bool, err error) {
	if _, err := each(ctx, members, func(ctx context.Context, id string) (struct{}, error) {
		return struct{}{}, p.awaitAgent(ctx, monitor, id)
	}); err != nil {
		return false, err
	}
	answer, err := p.askWithin(ctx, monitor, transferTimeout, members[0], fmt.Sprint("fetch ", r.Ticket, " ", r.Object, " ", r.Generation))
	return answer == "loaded", err
}

// awaitAgent returns once a member takes requests, whatever the state of its etcd.
func (p *Provider) awaitAgent(ctx context.Context, monitor schemas.Monitor, id string) error {
	return poll(ctx, monitor, p.bootTimeout, func() (string, error) {
		found, err := p.cloud.Machine(ctx, id)
		if err != nil {
			return "", err
		}
		switch m := (machine{id, found}); m.stage() {
		case stageBlank, stageHeld, stageReady, "starting", "joining":
			return "", nil
		case stageFailed: // before its agent started, or after
			if err := p.ask(ctx, monitor, id, serves); err != nil && !errors.As(err, &refusal{}) {
				return "", fmt.Errorf("%w; its boot %s", err, m.boot())
			}
			return "", nil
		default:
			return m.name() + ": " + m.boot(), nil
		}
	})
}

// HoldMembers has every member set its data aside. None goes on until all have, or it would rejoin the old cluster. The
// reboot also ends every program that remembers the old data.
func (p *Provider) HoldMembers(ctx context.Context, monitor schemas.Monitor, members []string) error {
	// A report outlives a boot, so each hold has a word of its own.
	word := uuid.NewString()
	_, err := each(ctx, members, func(ctx context.Context, id string) (struct{}, error) {
		err := p.ask(ctx, monitor, id, "hold "+word)
		if err == nil {
			err = p.cloud.Reset(ctx, id)
		}
		if err == nil {
			err = poll(ctx, monitor, p.bootTimeout, func() (string, error) {
				found, err := p.cloud.Machine(ctx, id)
				if m := (machine{id, found}); m.boot() != stageHeld+" "+word {
					return fmt.Sprintf("waiting for %s to reboot: %s", m.name(), m.boot()), err
				}
				return "", err
			})
		}
		return struct{}{}, err
	})
	return err
}

// ReleaseMembers has the first member start etcd from what it fetched. The others join it as any blank member does.
func (p *Provider) ReleaseMembers(ctx context.Context, monitor schemas.Monitor, members []string, r kinds.Restore) error {
	if err := p.ask(ctx, monitor, members[0], "release "+r.Ticket); err != nil {
		return err
	}
	_, err := each(ctx, members[1:], func(ctx context.Context, id string) (struct{}, error) {
		return struct{}{}, p.ask(ctx, monitor, id, "release")
	})
	return err
}

// Serving reports whether etcd has a quorum, and some member an API server that is ready.
func (p *Provider) Serving(ctx context.Context, cp kinds.ControlPlane) bool {
	machines, _ := p.machines(ctx, cp.Members) // one that cannot be read is not ready
	return slices.ContainsFunc(machines, func(m machine) bool {
		return m.stage() == stageReady && p.ask(ctx, schemas.Unwatched{}, m.id, serves) == nil
	})
}

// NeverStarted reports whether no member has run etcd. If one may have been asked to, each must be there to tell.
func (p *Provider) NeverStarted(ctx context.Context, members []string, asked bool) bool {
	machines, err := p.machines(ctx, members)
	return err == nil && !slices.ContainsFunc(machines, func(m machine) bool { return m.Reports["etcd"] != "" || asked && !m.Running })
}
