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

// rotatedKeys are the keys that rotate in phases, with their kinds.
var rotatedKeys = map[string]*schemas.Kind{
	spec.KeyCA: kinds.CertificateKind, spec.KeyEtcdCA: kinds.CertificateKind,
	spec.KeyFrontProxyCA:   kinds.CertificateKind,
	spec.KeyServiceAccount: kinds.KeyPairKind, spec.KeyEncryption: kinds.TokenKind,
}

// KeySecrets returns the IDs of the secrets that hold the keys that rotate in phases.
func KeySecrets(cluster spec.Cluster) (ids []string) {
	for _, name := range slices.Sorted(maps.Keys(rotatedKeys)) {
		ids = append(ids, secretOf(cluster, name))
	}
	return ids
}

func secretOf(cluster spec.Cluster, key string) string {
	return kinds.Secret{Name: cluster.Generated(key)}.ID(cluster.Project)
}

// Keys says which of a cluster's keys exist, and how far their rotations have come. Recovering lost state needs it.
type Keys struct {
	// Generations holds the highest generation of each key that has been made.
	Generations spec.Generations
	// Records hold only the generation and the version of each key.
	Records []schemas.Record
	// Rotation holds the phases that are done.
	Rotation kinds.Rotation
}

// ReadKeys works out the Keys from the metadata of the recorded control-plane machines, which says what they trust.
// newest holds each secret's newest version, and find returns the version of a secret that has a given public key.
func ReadKeys(
	s *spec.Spec, records []schemas.Record, newest map[string]string, find func(secret, public string) (string, error),
) (Keys, error) {
	keys := Keys{Generations: spec.Generations{}, Rotation: kinds.Rotation{Keys: map[string]kinds.Phase{}}}
	var machines []map[string]string
	for _, record := range records {
		if record.Block == s.ControlPlane.Path() && record.Address.Type == kinds.InstanceKind.Type {
			instance, err := schemas.Decode[kinds.Instance](record.Attrs)
			if err != nil {
				return keys, err
			}
			machines = append(machines, instance.Metadata)
		}
	}
	maps.Copy(keys.Generations, s.ControlPlane.Generations)
	for name, kind := range rotatedKeys {
		secret, wanted := secretOf(s.Cluster, name), s.ControlPlane.Generations.Of(name)
		var rings [][]boot.TrustedKey
		for _, metadata := range machines {
			ring := boot.TrustedKeys(metadata)[name]
			for i, key := range ring {
				if key.Version == "" {
					var err error
					if ring[i].Version, err = find(secret, key.PEM); err != nil {
						return keys, err
					}
				}
			}
			ring = slices.DeleteFunc(ring, func(key boot.TrustedKey) bool { return key.Version == "" })
			if len(ring) > 0 {
				rings = append(rings, ring)
			}
		}
		if newest[secret] == "" {
			continue
		}
		fresh, old, next := furthestPhase(rings, boot.TrustedKey{Version: newest[secret]}, wanted)
		keys.Generations[name] = fresh.Generation
		if next > kinds.TrustBoth && fresh.Generation > 1 {
			keys.Rotation.Keys[name] = kinds.Phase{Generation: fresh.Generation, Phase: next - 1}
		}
		for _, key := range []boot.TrustedKey{fresh, old} {
			if key.Version == "" {
				continue
			}
			record := schemas.Record{
				Address: schemas.Address{Type: kind.Type, Name: generatedPrefix + name},
				Attrs:   schemas.Attrs{"version": schemas.String(key.Version)},
			}
			if key.Generation > 1 {
				record.Address.Key = strconv.FormatInt(key.Generation, 10)
				record.Attrs["generation"] = schemas.Int(key.Generation)
			}
			keys.Records = append(keys.Records, record)
		}
	}
	return keys, nil
}

// rotationDone stands for the phase after the last.
const rotationDone = kinds.DropOld + 1

// furthestPhase returns the newest generation of a key, the older one that is still trusted, and the phase to continue
// with. A phase begins only once every machine has finished the one before, so the furthest machine decides.
func furthestPhase(
	rings [][]boot.TrustedKey, newest boot.TrustedKey, wanted int64,
) (fresh, old boot.TrustedKey, next int64) {
	all := slices.Concat(rings...)
	if len(all) == 0 {
		all, rings = []boot.TrustedKey{newest}, [][]boot.TrustedKey{{newest}}
	}
	slices.SortFunc(all, func(a, b boot.TrustedKey) int {
		return kinds.VersionNumber(b.Version) - kinds.VersionNumber(a.Version)
	})
	all = slices.CompactFunc(all, func(a, b boot.TrustedKey) bool { return a.Version == b.Version })
	fresh = all[0]
	fresh.Generation = guessGeneration(fresh, wanted)
	if len(all) == 1 && fresh.Generation < wanted && newest.Version != fresh.Version {
		newest.Generation = wanted // it exists, but no machine trusts it yet
		return newest, fresh, kinds.TrustBoth
	}
	next = kinds.TrustBoth
	for _, ring := range rings {
		if ring[0].Version == fresh.Version && len(ring) == 1 {
			return fresh, old, rotationDone
		} else if ring[0].Version == fresh.Version {
			next = kinds.UseNew
		}
	}
	old, fresh.Generation = all[1], max(fresh.Generation, 2)
	old.Generation = min(guessGeneration(old, fresh.Generation-1), fresh.Generation-1)
	return fresh, old, next
}

// guessGeneration is exact for an encryption key and for a CA. For any other key it may guess too low, which at worst
// rotates that key once more.
func guessGeneration(key boot.TrustedKey, atMost int64) int64 {
	if block, _ := pem.Decode([]byte(key.PEM)); block != nil {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			name := cert.Subject.CommonName
			// Generation 1 has no number.
			number, _ := strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 64)
			return max(number, 1)
		}
	}
	return cmp.Or(key.Generation, min(atMost, int64(kinds.VersionNumber(key.Version))))
}

// Build is like the function Build, but for the generations that exist, not those that the spec asks for.
func (k Keys) Build(s *spec.Spec, records []schemas.Record) (*schemas.Desired, hcl.Diagnostics) {
	if k.Records == nil {
		return Build(s, records)
	}
	s = new(*s)
	s.ControlPlane = new(*s.ControlPlane)
	s.ControlPlane.Generations = k.Generations
	return Build(s, append(records, k.RotationRecord()))
}

// RotationRecord returns the record that says which phases are done.
func (k Keys) RotationRecord() schemas.Record {
	return schemas.Record{
		Address: rotationAddress, ID: k.Rotation.ID(""), Attrs: schemas.Encode(k.Rotation),
		Place: schemas.Place{Block: "cluster"},
	}
}

// Sighted returns partial records of live objects, for a cluster whose state is lost. They say only which zones were
// chosen, and which names were kept through a moved block.
func Sighted(s *spec.Spec, marked []kinds.Marked) (records []schemas.Record) {
	live := map[string]bool{}
	for _, m := range marked {
		live[path.Base(m.ID)] = true
		index, ofEtcd := strings.CutPrefix(path.Base(m.ID), s.Cluster.Generated(etcdDisk)+"-")
		if m.Type == kinds.InstanceKind.Type || m.Type == kinds.DiskKind.Type && ofEtcd {
			records = append(records, schemas.Record{
				Address: schemas.Address{Type: m.Type, Name: etcdDisk, Key: index}, ID: m.ID,
				Attrs: schemas.Attrs{"zone": schemas.String(zoneOf(m.ID))},
			})
		}
	}
	var moved []spec.Target
	for _, instance := range s.Instances {
		moved = append(moved, instance.Formerly...)
	}
	for _, rule := range s.Firewalls {
		moved = append(moved, rule.Formerly...)
	}
	for _, pool := range s.NodePools {
		moved = append(moved, pool.Formerly...)
	}
	for _, certificate := range s.Certificates {
		moved = append(moved, certificate.Formerly...)
	}
	for _, former := range moved {
		if naming := s.Cluster.DefaultNaming(former); live[naming.Name] {
			records = append(records, schemas.Record{Place: schemas.Place{Naming: naming}})
		}
	}
	return records
}

// Spent reports whether an object that no block declares is safe to delete, because only Slipway makes it and it holds
// nothing: an old template of a recorded group, a join token that has been rotated out, or an automatic approval.
func Spent(marked kinds.Marked, records []schemas.Record) bool {
	name := path.Base(marked.ID)
	group := name[:max(strings.LastIndexByte(name, '-'), 0)] // a template's name ends in a digest
	ofGroup := slices.ContainsFunc(records, func(r schemas.Record) bool {
		return r.Address.Type == kinds.ManagedGroupKind.Type && path.Base(r.ID) == group
	})
	return marked.Type == kinds.InstanceTemplateKind.Type && ofGroup || oldWayIn(marked.ID)
}

const foundName = generatedPrefix + "found"

// Unwanted returns a record that makes the next apply delete a Spent object.
func Unwanted(marked kinds.Marked) schemas.Record {
	record := schemas.Record{
		Address: schemas.Address{Type: marked.Type, Name: foundName, Key: marked.ID}, ID: marked.ID,
		Attrs: marked.Attrs, Place: schemas.Place{Block: "cluster"},
	}
	if marked.Type == kinds.ObjectKind.Type {
		record.Within, record.DependsOn = ControlPlane, []schemas.Address{ControlPlane}
	}
	return record
}

// FormerGrants returns the grants that a cluster from before custom roles may have. They bear no mark, so only a
// recovery that looks for them lets the next apply revoke them.
func FormerGrants(known []schemas.Record) (grants []schemas.Resource) {
	accounts := map[string]schemas.Record{}
	for _, record := range known {
		if record.Address.Type == kinds.RoleKind.Type {
			return nil // by now, such a grant may be someone else's
		} else if record.Address.Type == kinds.ServiceAccountKind.Type && record.Block == "control_plane" {
			accounts[record.Address.Name] = record
		}
	}
	holder, found := accounts["control_plane"]
	if !found {
		return nil
	}
	add := func(key, role, on string) {
		grants = append(grants, schemas.Resource{
			Address: schemas.Address{Type: kinds.GrantKind.Type, Name: generatedPrefix + "former", Key: key},
			Attrs: schemas.Encode(kinds.Grant{
				Role: role, Principal: "serviceAccount:" + holder.Attrs.Text("email"), On: on,
			}),
			Place: schemas.Place{Block: "addon.pd_csi_driver", DependsOn: []schemas.Address{holder.Address}},
		})
	}
	for _, role := range []string{
		"instanceAdmin.v1", "storageAdmin", "viewer", "loadBalancerAdmin", "securityAdmin", "networkAdmin",
	} {
		add(role, "roles/compute."+role, "")
	}
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		add(name, "roles/iam.serviceAccountUser", accounts[name].ID)
	}
	return grants
}
