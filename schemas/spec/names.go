package spec

import "strings"

// maxClusterName leaves room for the longest suffix of a generated name within Google's 63 characters.
const maxClusterName = 32

// Generated returns the Google name of an object that has no block of its own. A name that comes from a block has one
// hyphen after the cluster's name and then a letter, so the two never collide.
func (c Cluster) Generated(part string) string { return c.Name + "--" + part }

// reservedKubeEnv reports whether Slipway itself sets a kube-env variable.
func reservedKubeEnv(name string) bool {
	switch name {
	case "ROLE", "CLUSTER_NAME", "KUBERNETES_VERSION", "CA_CERT", "POD_ROUTING", "POD_CIDR", "NON_MASQUERADE_CIDRS",
		"NODE_LABELS", "NODE_TAINTS", "API_ENDPOINT", "JOIN_TOKEN_SECRET", "ETCD_CA_CERT", "FRONT_PROXY_CA_CERT",
		"METADATA_CONCEALMENT", "POD_NETWORK", "MASQUERADE", "GPU_DRIVER", "LOCAL_SSDS", "CONTAINERD_TASKS_MAX",
		"REGISTRY_MIRRORS", "REGISTRY_CREDENTIALS",
		"ETCD_DISK", "ETCD_PEERS", "ENCRYPTION_KEY_SECRET", "OTHER_ENCRYPTION_KEY_SECRETS", "TOKEN_KEY_GENERATION",
		"DOWNLOAD_MIRROR", "IMAGE_REPOSITORY", "AUDIT_TOKEN_SECRET":
		return true
	}
	return strings.HasPrefix(name, "KEYPAIR_") || strings.HasPrefix(name, "FILE_") ||
		strings.HasPrefix(name, "SHA256_") || strings.HasPrefix(name, "BACKUP_")
}
