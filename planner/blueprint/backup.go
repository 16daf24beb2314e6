package blueprint

import (
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// backupKeys are the keys without which a snapshot is of no use.
var backupKeys = []schemas.Address{
	{Type: kinds.CertificateKind.Type, Name: own + "ca"},
	{Type: kinds.CertificateKind.Type, Name: own + "etcd_ca"},
	{Type: kinds.CertificateKind.Type, Name: own + "front_proxy_ca"},
	{Type: kinds.KeyPairKind.Type, Name: own + "service_account"},
	{Type: kinds.TokenKind.Type, Name: own + "encryption"},
}

// snapshotKeys returns what a snapshot taken now needs: secret versions, and keys of Cloud KMS.
func (b *builder) snapshotKeys() (keys []string) {
	for _, address := range backupKeys {
		keys = append(keys, schemas.Ref(address, "version"))
	}
	return append(keys, b.ControlPlane.Encryption.KMSKeys()...)
}

// grantBackups lets the members write their snapshots, and delete the old ones.
func (b *builder) grantBackups() []schemas.Address {
	cp := b.ControlPlane
	if cp.Backup == nil {
		return nil
	}
	return []schemas.Address{b.add(cp.Block, own+"backup", "", kinds.BucketGrant{
		Bucket: cp.Backup.Bucket, Role: "roles/storage.objectUser", Member: member(b.memberAccount), Region: b.Cluster.Region,
	}).Address}
}
