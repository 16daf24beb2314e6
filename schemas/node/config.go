// Package node holds what the CLI and the agent on a machine, slipway-node, must agree on: the agent's settings, the
// requests that it takes, and what it reports. docs/boot.md describes them.
package node

import "time"

// Version names the agent's code. Machines restart or are replaced when it changes, and for no other new release.
const Version = "1"

// Architectures are those that the agent is built for, as Go names them.
var Architectures = []string{"amd64", "arm64"}

// The keys of a machine's metadata that the agent reads.
const (
	EnvKey     = "kube-env"
	KubeadmKey = "kubeadm-config"
	KubeletKey = "kubelet-config"
	// RequestKey carries a Request to a control-plane machine. It comes and goes, and is no part of a plan.
	RequestKey = "slipway-request"
	// LogsKey carries a LogRequest to any machine, in the same way.
	LogsKey = "slipway-logs"
)

// Role is what a machine does in its cluster.
type Role string

// The roles.
const (
	ControlPlane Role = "control-plane"
	Worker       Role = "worker"
)

// Config is a machine's settings. Its text form is kube-env. A field's tag names its variable, or with a final "*" the
// start of the names of a map's variables. A role after the comma says which machines must have it.
type Config struct {
	Role        Role   `env:"ROLE,all"`
	ClusterName string `env:"CLUSTER_NAME,all"`
	// KubernetesVersion starts with "v".
	KubernetesVersion string `env:"KUBERNETES_VERSION,all"`
	// CACert is base64 of the PEM of the cluster's CA, or of both CAs during a rotation.
	CACert string `env:"CA_CERT,all"`
	// Bucket is the cluster's own. No other cluster has had its name, so it also identifies the cluster.
	Bucket string `env:"SLIPWAY_BUCKET,all"`
	// AgentDigests holds the agent's SHA-256 by architecture, in upper case. The startup script reads it.
	AgentDigests map[string]string `env:"SLIPWAY_NODE_*,all"`

	Network
	Programs
	WorkerConfig
	ControlPlaneConfig
}

// Network says how pods reach each other and the world.
type Network struct {
	PodRouting         string   `env:"POD_ROUTING,all"` // "ip_aliases" or "routes"
	PodCIDR            string   `env:"POD_CIDR,all"`
	NonMasqueradeCIDRs []string `env:"NON_MASQUERADE_CIDRS"`
	// MetadataConcealment is "block", "proxy" or "off".
	MetadataConcealment string `env:"METADATA_CONCEALMENT,all"`
	// PodNetwork and Masquerade are ByAddon if an addon does that job, and else empty.
	PodNetwork string `env:"POD_NETWORK"`
	Masquerade string `env:"MASQUERADE"`
}

// ByAddon says that an addon does a job in the agent's place.
const ByAddon = "addon"

// Programs says where programs and images come from, and how containerd runs.
type Programs struct {
	// DownloadMirror is a base URL that stands for the official releases.
	DownloadMirror string `env:"DOWNLOAD_MIRROR"`
	// Checksums holds the SHA-256 of downloads: KUBEADM, KUBELET, KUBECTL, CONTAINERD, RUNC and CNI_PLUGINS.
	Checksums map[string]string `env:"SHA256_*"`
	// ImageRepository, if set, is where the pause image comes from.
	ImageRepository string `env:"IMAGE_REPOSITORY"`
	// RegistryMirrors holds a URL for each registry.
	RegistryMirrors map[string]string `env:"REGISTRY_MIRRORS"`
	// RegistryCredentials is "google" if images are pulled from Google's registries as the machine's account.
	RegistryCredentials string `env:"REGISTRY_CREDENTIALS"`
	ContainerdTasksMax  int64  `env:"CONTAINERD_TASKS_MAX"`
}

// WorkerConfig is the part of a Config that only workers have.
type WorkerConfig struct {
	// APIEndpoint is ADDRESS:PORT of the internal balancer.
	APIEndpoint string `env:"API_ENDPOINT,worker"`
	// JoinTokenSecret is the secret version of the token with which a worker may ask for a certificate.
	JoinTokenSecret string `env:"JOIN_TOKEN_SECRET,worker"`
	// CertificateRenewal is "off" if the kubelet's client certificate must not be renewed while the machine runs.
	CertificateRenewal string `env:"SLIPWAY_CERTIFICATE_RENEWAL"`
	GPUDriver          string `env:"GPU_DRIVER"` // "nvidia", or empty
	LocalSSDs          int64  `env:"LOCAL_SSDS"`
	// NodeLabels and NodeTaints are comma lists. At the join, the kubelet takes them from kubeadm's configuration.
	NodeLabels string `env:"NODE_LABELS"`
	NodeTaints string `env:"NODE_TAINTS"`
	// TokenKeyGeneration is never read. It changes the template, so that the workers are replaced, and their pods get
	// new tokens, before the old signing key is dropped.
	TokenKeyGeneration int64 `env:"TOKEN_KEY_GENERATION"`
}

// ControlPlaneConfig is the part of a Config that only control-plane machines have. A secret version is written
// projects/PROJECT/secrets/NAME/versions/N.
type ControlPlaneConfig struct {
	// EtcdCACert and FrontProxyCACert are written as CACert is.
	EtcdCACert       string `env:"ETCD_CA_CERT,control-plane"`
	FrontProxyCACert string `env:"FRONT_PROXY_CA_CERT,control-plane"`
	// EtcdDisk is the device name of the disk that holds etcd's data.
	EtcdDisk string `env:"ETCD_DISK,control-plane"`
	// EtcdPeers holds the address of each control-plane machine by its name, this one included.
	EtcdPeers map[string]string `env:"ETCD_PEERS,control-plane"`
	// KeyPairs are BASE=VERSION: the PEM blocks of that secret version go to BASE.key, .crt and .pub under PKIDir.
	KeyPairs map[string]string `env:"KEYPAIR_*"`
	// Files are KEY=PATH: the metadata of that key goes to that path, under KubernetesDir.
	Files map[string]string `env:"FILE_*"`
	// EncryptionKey is the secret version that encrypts Secrets in etcd. The others only read.
	EncryptionKey       string   `env:"ENCRYPTION_KEY_SECRET,control-plane"`
	OtherEncryptionKeys []string `env:"OTHER_ENCRYPTION_KEY_SECRETS"`
	// AuditToken, if set, is the secret version that goes to AuditTokenFile.
	AuditToken string `env:"AUDIT_TOKEN_SECRET"`
	Backup     Backup
}

// Backup says how snapshots are described and, if it names a bucket, when they are taken.
type Backup struct {
	Bucket string        `env:"BACKUP_BUCKET"`
	Prefix string        `env:"BACKUP_PREFIX"`
	Every  time.Duration `env:"BACKUP_EVERY"`
	Keep   time.Duration `env:"BACKUP_KEEP"`
	// Owner is PROJECT/CLUSTER.
	Owner string `env:"BACKUP_OWNER"`
	// Keys are the secret versions and Cloud KMS keys that a restore needs.
	Keys []string `env:"BACKUP_KEYS"`
	// Ciphers are GENERATION=VERSION of each encryption key.
	Ciphers []string `env:"BACKUP_CIPHERS"`
}
