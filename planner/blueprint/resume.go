package blueprint

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// rotated are the keys that rotate in phases, with their kinds.
var rotated = map[string]*schemas.Kind{
	spec.KeyCA: kinds.CertificateKind, spec.KeyEtcdCA: kinds.CertificateKind, spec.KeyFrontProxyCA: kinds.CertificateKind,
	spec.KeyServiceAccount: kinds.KeyPairKind, spec.KeyEncryption: kinds.TokenKind,
}

// KeySecrets returns the secrets that hold those keys.
func KeySecrets(cluster spec.Cluster) (ids []string) {
	for _, name := range slices.Sorted(maps.Keys(rotated)) {
		ids = append(ids, secretOf(cluster, name))
	}
	return ids
}

func secretOf(cluster spec.Cluster, key string) string {
	return kinds.Secret{Name: cluster.Generated(key)}.ID(cluster.Project)
}

// Keys is where a cluster's keys stand.
type Keys struct {
	// Generations are the highest that have been made.
	Generations spec.Generations
	// Records have only the generation and the version of each key. Rotation is the record of the phases that are done.
	Records  []schemas.Record
	Rotation kinds.Rotation
}

// ReadKeys works out which keys are in use, and how far their rotations have come, from what the members trust. newest
// is each secret's newest version, and find returns the version of a secret that has some public half.
func ReadKeys(s *spec.Spec, records []schemas.Record, newest map[string]string, find func(secret, public string) (string, error)) (Keys, error) {
	keys := Keys{Generations: spec.Generations{}, Rotation: kinds.Rotation{Keys: map[string]kinds.Phase{}}}
	var members []map[string]string
	for _, record := range records {
		if record.Block == s.ControlPlane.Path() && record.Address.Type == kinds.InstanceKind.Type {
			instance, err := schemas.Decode[kinds.Instance](record.Attrs)
			if err != nil {
				return keys, err
			}
			members = append(members, instance.Metadata)
		}
	}
	maps.Copy(keys.Generations, s.ControlPlane.Generations)
	for name, kind := range rotated {
		secret, wanted := secretOf(s.Cluster, name), s.ControlPlane.Generations.Of(name)
		var rings [][]boot.TrustedKey
		for _, metadata := range members {
			ring := boot.TrustedKeys(metadata)[name]
			for i, key := range ring {
				if key.Version == "" {
					var err error
					if ring[i].Version, err = find(secret, key.PEM); err != nil {
						return keys, err
					}
				}
			}
			if ring = slices.DeleteFunc(ring, func(key boot.TrustedKey) bool { return key.Version == "" }); len(ring) > 0 {
				rings = append(rings, ring)
			}
		}
		if newest[secret] == "" {
			continue
		}
		fresh, old, next := furthest(rings, boot.TrustedKey{Version: newest[secret]}, wanted)
		if keys.Generations[name] = fresh.Generation; next > kinds.TrustBoth && fresh.Generation > 1 {
			keys.Rotation.Keys[name] = kinds.Phase{Generation: fresh.Generation, Phase: next - 1}
		}
		for _, key := range []boot.TrustedKey{fresh, old} {
			if key.Version == "" {
				continue
			}
			record := schemas.Record{Address: schemas.Address{Type: kind.Type, Name: own + name}, Attrs: schemas.Attrs{"version": schemas.String(key.Version)}}
			if key.Generation > 1 {
				record.Address.Key, record.Attrs["generation"] = strconv.FormatInt(key.Generation, 10), schemas.Int(key.Generation)
			}
			keys.Records = append(keys.Records, record)
		}
	}
	return keys, nil
}

// settled stands for the phase after the last.
const settled = kinds.DropOld + 1

// furthest returns the newest generation of a key, the one that it is still to displace, and the phase to go on with.
// A phase begins only once every machine has the one before, so it is the furthest that any member has reached.
func furthest(rings [][]boot.TrustedKey, newest boot.TrustedKey, wanted int64) (fresh, old boot.TrustedKey, next int64) {
	all := slices.Concat(rings...)
	if len(all) == 0 {
		all, rings = []boot.TrustedKey{newest}, [][]boot.TrustedKey{{newest}}
	}
	slices.SortFunc(all, func(a, b boot.TrustedKey) int { return kinds.VersionNumber(b.Version) - kinds.VersionNumber(a.Version) })
	all = slices.CompactFunc(all, func(a, b boot.TrustedKey) bool { return a.Version == b.Version })
	fresh = all[0]
	fresh.Generation = guessGeneration(fresh, wanted)
	if len(all) == 1 && fresh.Generation < wanted && newest.Version != fresh.Version {
		newest.Generation = wanted // it has been made, and has reached no member
		return newest, fresh, kinds.TrustBoth
	}
	next = kinds.TrustBoth
	for _, ring := range rings {
		if ring[0].Version == fresh.Version && len(ring) == 1 {
			return fresh, old, settled
		} else if ring[0].Version == fresh.Version {
			next = kinds.UseNew
		}
	}
	old, fresh.Generation = all[1], max(fresh.Generation, 2)
	old.Generation = min(guessGeneration(old, fresh.Generation-1), fresh.Generation-1)
	return fresh, old, next
}

// guessGeneration is sure of a cipher and of a CA. Of any other key it errs low, which at worst rotates it once more.
func guessGeneration(key boot.TrustedKey, atMost int64) int64 {
	if block, _ := pem.Decode([]byte(key.PEM)); block != nil {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			name := cert.Subject.CommonName
			number, _ := strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 64) // the first has none
			return max(number, 1)
		}
	}
	return cmp.Or(key.Generation, min(atMost, int64(kinds.VersionNumber(key.Version))))
}

// Build is the package's Build, for the keys that exist, whatever generations the spec asks for.
func (k Keys) Build(s *spec.Spec, records []schemas.Record) (*schemas.Desired, hcl.Diagnostics) {
	s = new(*s)
	s.ControlPlane = new(*s.ControlPlane)
	s.ControlPlane.Generations = k.Generations
	return Build(s, append(records, k.RotationRecord()))
}

// RotationRecord returns the record that says which phases are done.
func (k Keys) RotationRecord() schemas.Record {
	return schemas.Record{Address: rotationAddress, ID: k.Rotation.ID(""), Attrs: schemas.Encode(k.Rotation), Place: schemas.Place{Block: "cluster"}}
}

// Spent reports whether an object that no block declares is one that only Slipway makes, and that holds nothing: a
// template that a recorded group has left, or a join token that was rotated out.
func Spent(marked kinds.Marked, records []schemas.Record) bool {
	name := path.Base(marked.ID)
	ofGroup := slices.ContainsFunc(records, func(r schemas.Record) bool {
		return r.Address.Type == kinds.ManagedGroupKind.Type && path.Base(r.ID) == name[:max(strings.LastIndexByte(name, '-'), 0)]
	})
	return marked.Type == kinds.InstanceTemplateKind.Type && ofGroup || strings.HasPrefix(marked.ID, "Secret/kube-system/bootstrap-token-")
}

// Unwanted returns a record that has the next apply delete such an object.
func Unwanted(marked kinds.Marked) schemas.Record {
	record := schemas.Record{
		Address: schemas.Address{Type: marked.Type, Name: own + "found", Key: marked.ID}, ID: marked.ID, Attrs: marked.Attrs, Place: schemas.Place{Block: "cluster"},
	}
	if marked.Type == kinds.ObjectKind.Type {
		record.Within, record.DependsOn = ControlPlane, []schemas.Address{ControlPlane}
	}
	return record
}
