package boot

import (
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/node"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// Values on which the blueprint and a machine's configuration must agree.
const (
	EtcdDevice = "etcd"
	DNSDomain  = "cluster.local"
)

const poolLabel = "slipway.dev/pool"

// Cluster holds the configuration that all machines share. Its strings may hold placeholders.
type Cluster struct {
	*spec.Spec
	// CACertPEM and TokenKeysPEM hold the trusted CAs and the public keys that verify service-account tokens. During a
	// rotation each holds two, and the first is in use.
	CACertPEM, TokenKeysPEM string
	TokenKeyGeneration      int64
	// Ciphers encrypt the Secrets in etcd. The first writes. The others only read, during a rotation or a restore.
	Ciphers []kinds.Cipher
	// APIAddress is ADDRESS:PORT of the internal balancer.
	APIAddress string
	// TokenID is the public half of the join token, and TokenVersion the secret version that holds all of it.
	TokenID, TokenVersion string
	// VerifyKubelets says that every kubelet serves with a certificate of the cluster's CA.
	VerifyKubelets bool
	// Bucket is the cluster's own, and AgentDigests name the agent in it, by architecture in upper case.
	Bucket       string
	AgentDigests map[string]string
	// PolicyAPI, if set, is the API of MutatingAdmissionPolicy, which must be turned on.
	PolicyAPI string
}

// ControlPlaneMachine holds the configuration of one control-plane machine, beyond that of the Cluster.
type ControlPlaneMachine struct {
	Name, Address, MachineType string
	// Peers holds the address of each control-plane machine, by its name.
	Peers                              map[string]string
	EtcdCACertPEM, FrontProxyCACertPEM string
	// KeyPairs holds the secret version of each key pair, by its path under the pki folder, without an extension.
	KeyPairs map[string]string
	// SnapshotKeys are the keys that restoring a snapshot of etcd needs.
	SnapshotKeys []string
}

// ServiceAddress returns the nth address of the Service range: the API has the first, and DNS the tenth.
func ServiceAddress(services netip.Prefix, n int) string {
	address := services.Addr()
	for range n {
		address = address.Next()
	}
	return address.String()
}

// DNSAddress is the address of the Service kube-dns.
func (c Cluster) DNSAddress() string { return ServiceAddress(c.Network.ServiceCIDR, 10) }

// ControlPlaneMetadata returns the metadata of a control-plane machine.
func (c Cluster) ControlPlaneMetadata(m ControlPlaneMachine) map[string]string {
	config := c.config(node.ControlPlane, c.Nodes.Node)
	config.ControlPlaneConfig = node.ControlPlaneConfig{
		EtcdCACert:       base64Later(c.Formulas, m.EtcdCACertPEM),
		FrontProxyCACert: base64Later(c.Formulas, m.FrontProxyCACertPEM),
		EtcdDisk:         EtcdDevice,
		EtcdPeers:        m.Peers,
		KeyPairs:         map[string]string{},
		Files:            map[string]string{},
		EncryptionKey:    c.Ciphers[0].Version,
		Backup:           c.backup(m),
	}
	for _, cipher := range c.Ciphers[1:] {
		config.OtherEncryptionKeys = append(config.OtherEncryptionKeys, cipher.Version)
	}
	if audit := c.ControlPlane.Audit; audit != nil && audit.Webhook != nil {
		config.AuditToken = audit.Webhook.TokenSecret
	}
	for base, version := range m.KeyPairs {
		config.KeyPairs[envName(base)] = base + "=" + version
	}
	init := c.withKubeletFlags(c.initConfiguration(m), c.controlPlaneNode())
	metadata := map[string]string{node.KubeadmKey: document(c.Formulas, init, c.clusterConfiguration())}
	for file, content := range c.files() {
		name := strings.TrimSuffix(path.Base(file), path.Ext(file))
		metadata["file-"+name] = content
		config.Files[envName(name)] = "file-" + name + "=" + file
	}
	return c.metadata(WithReserved(c.controlPlaneNode(), m.MachineType), metadata, config, c.ControlPlane.KubeEnv)
}

// backup describes snapshots even if the spec schedules none, since one is taken before each restart.
func (c Cluster) backup(m ControlPlaneMachine) node.Backup {
	backup := node.Backup{Owner: c.Cluster.Project + "/" + c.Cluster.Name, Keys: m.SnapshotKeys}
	for _, cipher := range c.Ciphers {
		backup.Ciphers = append(backup.Ciphers, fmt.Sprint(cipher.Generation, "=", cipher.Version))
	}
	if wanted := c.ControlPlane.Backup; wanted != nil {
		backup.Bucket, backup.Prefix, backup.Every, backup.Keep = wanted.Bucket, wanted.Prefix,
			wanted.Every, wanted.Keep
	}
	return backup
}

// NodeLabels returns the labels that a pool's kubelets give their Nodes.
func NodeLabels(cluster string, pool spec.NodePool) map[string]string {
	labels := map[string]string{poolLabel: strings.TrimPrefix(pool.Name, cluster+"-")}
	maps.Copy(labels, pool.Labels)
	return labels
}

// NodeTaints returns the taints of a pool's Nodes, as kubectl takes them.
func NodeTaints(pool spec.NodePool) (taints []string) {
	for _, t := range pool.Taints {
		taints = append(taints, strings.TrimSuffix(t.Key+"="+t.Value, "=")+":"+t.Effect)
	}
	return taints
}

// WorkerMetadata returns the metadata of a pool's machines.
func (c Cluster) WorkerMetadata(pool spec.NodePool) map[string]string {
	labels := NodeLabels(c.Cluster.Name, pool)
	var labelList []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		labelList = append(labelList, key+"="+labels[key])
	}
	taints := make([]taint, len(pool.Taints))
	for i, t := range pool.Taints {
		taints[i] = taint(t)
	}
	config := c.config(node.Worker, pool.Node)
	config.KubernetesVersion = "v" + pool.KubernetesVersion
	config.WorkerConfig = node.WorkerConfig{
		APIEndpoint:     c.APIAddress,
		JoinTokenSecret: c.TokenVersion,
		LocalSSDs:       pool.LocalSSDs,
		NodeLabels:      strings.Join(labelList, ","),
		NodeTaints:      strings.Join(NodeTaints(pool), ","),
	}
	if pool.Accelerator != nil {
		config.GPUDriver = "nvidia"
	}
	if !Renews(pool.Node) {
		config.CertificateRenewal = node.RenewalOff
	}
	if c.TokenKeyGeneration > 1 {
		config.TokenKeyGeneration = c.TokenKeyGeneration
	}
	join := document(c.Formulas, c.withKubeletFlags(joinConfiguration(config.NodeLabels, taints), pool.Node))
	return c.metadata(pool.Node, map[string]string{node.KubeadmKey: join}, config, pool.KubeEnv)
}

// config returns the settings that control-plane machines and workers both have.
func (c Cluster) config(role node.Role, n spec.Node) node.Config {
	config := node.Config{
		Role:              role,
		ClusterName:       c.Cluster.Name,
		KubernetesVersion: "v" + c.Cluster.KubernetesVersion,
		CACert:            base64Later(c.Formulas, c.CACertPEM),
		Bucket:            c.Bucket,
		AgentDigests:      c.AgentDigests,
		Network: node.Network{
			PodRouting:          string(c.Network.PodRouting),
			PodCIDR:             c.Network.PodCIDR.String(),
			NonMasqueradeCIDRs:  strings.Fields(strings.Trim(fmt.Sprint(c.Network.NonMasqueradeCIDRs), "[]")),
			MetadataConcealment: string(c.Network.MetadataConcealment),
		},
		Programs: node.Programs{
			DownloadMirror:     c.ControlPlane.Downloads.Mirror,
			Checksums:          map[string]string{},
			ImageRepository:    c.ControlPlane.ImageRepository,
			RegistryMirrors:    c.Nodes.RegistryMirrors,
			ContainerdTasksMax: n.ContainerdTasksMax,
		},
	}
	for program, digest := range c.ControlPlane.Downloads.Checksums {
		config.Checksums[envName(program)] = digest
	}
	if len(c.Nodes.ArtifactRegistryProjects) > 0 {
		config.RegistryCredentials = "google"
	}
	return config
}

// metadata adds to a role's metadata what control-plane machines and workers both have.
func (c Cluster) metadata(
	n spec.Node, metadata map[string]string, config node.Config, userEnv map[string]string,
) map[string]string {
	maps.Copy(metadata, map[string]string{
		"startup-script":   startupScript,
		node.EnvKey:        kubeEnv(c.Formulas, config.Env(), userEnv),
		node.KubeletKey:    document(c.Formulas, c.kubeletConfiguration(n)),
		"cluster-name":     c.Cluster.Name,
		"cluster-location": c.Cluster.Region,
	})
	return metadata
}

func envName(name string) string {
	return strings.ToUpper(strings.NewReplacer("-", "_", "/", "_").Replace(name))
}

// object is a JSON object, for the documents that have no Go type here.
type object = map[string]any
