package blueprint

import (
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// snapshotKeys returns what a snapshot taken now needs: secret versions, and keys of Cloud KMS.
func (b *builder) snapshotKeys(rings ...keyring) (keys []string) {
	for _, key := range slices.Concat(rings...) {
		keys = append(keys, key.attr("version"))
	}
	return append(keys, b.ControlPlane.Encryption.KMSKeys()...)
}

// Backups returns where a spec with a backup block keeps its snapshots.
func Backups(s *spec.Spec) kinds.Backups {
	backup := s.ControlPlane.Backup
	return kinds.Backups{Bucket: backup.Bucket, Prefix: backup.Prefix, Cluster: s.Cluster.Project + "/" + s.Cluster.Name, Every: backup.Every.String()}
}

// CipherSecret returns the secret whose versions are the keys of the Secrets in etcd.
func CipherSecret(s *spec.Spec) string {
	return secretOf(s.Cluster, spec.KeyEncryption)
}

// backups adds what the members need in order to write their snapshots, and to delete the old ones.
func (b *builder) backups() []schemas.Address {
	cp := b.ControlPlane
	if cp.Backup == nil {
		return nil
	}
	// The key lets state remember a former place beside the present one.
	config := Backups(&b.Spec)
	place := b.add(cp.Block, "main", config.ID(""), config)
	for _, name := range []string{spec.KeyCA, spec.KeyEtcdCA, spec.KeyFrontProxyCA, spec.KeyServiceAccount, spec.KeyEncryption} {
		place.after(schemas.Address{Type: kinds.SecretKind.Type, Name: own + name})
	}
	return []schemas.Address{place.Address, b.add(cp.Block, own+"backup", "", kinds.BucketGrant{
		Bucket: cp.Backup.Bucket, Role: "roles/storage.objectUser", Principal: member(b.memberAccount), Region: b.Cluster.Region,
	}).Address}
}

// restoredCiphers returns the keys that a restore under way needs beyond those that are trusted.
func (b *builder) restoredCiphers(trusted keyring) (ciphers []kinds.Cipher) {
	versions := map[string]bool{}
	for _, record := range b.records {
		if record.Address == kinds.RestoreAddress {
			restore, _ := schemas.Decode[kinds.Restore](record.Attrs) // it is our own writing
			ciphers = restore.Ciphers
		} else if slices.ContainsFunc(trusted, func(key ref) bool { return key.Address == record.Address }) {
			versions[record.Attrs.Text("version")] = true
		}
	}
	return slices.DeleteFunc(ciphers, func(cipher kinds.Cipher) bool { return versions[cipher.Version] })
}
