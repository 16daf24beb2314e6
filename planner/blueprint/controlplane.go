package blueprint

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/minors"
)

const etcdDisk = "etcd"

func (b *builder) controlPlane() {
	b.pinEtcd()
	cp := b.ControlPlane
	b.controlPlaneAccount, b.workerAccount = b.account("control_plane"), b.account("worker")
	b.clusterRules()
	balancers := b.reserveBalancers()
	b.boot = boot.Cluster{Spec: &b.Spec, APIAddress: balancers[0].address + ":" + apiPort}
	b.boot.PolicyAPI = b.policyAPIToEnable()
	b.bucket()
	shared, etcdCA := b.sharedKeys()
	b.boot.TokenID, b.boot.TokenVersion = b.joinToken()
	b.attestJoins()

	machines := make([]boot.ControlPlaneMachine, cp.Replicas)
	peers := map[string]string{}
	for i := range machines {
		m := &machines[i]
		*m = shared
		m.Name = b.generated("control_plane_" + strconv.Itoa(i))
		m.Address = b.add(cp.Block, "control_plane", strconv.Itoa(i), kinds.Address{
			Name: m.Name, Region: b.Cluster.Region, Subnetwork: b.subnetwork.id(),
		}).attr("address")
		peers[m.Name] = m.Address
	}
	grants := append(b.grantSettings(), b.backups()...)
	var instances []string
	byZone := map[string][]string{}
	for i, zone := range b.controlPlaneZones() {
		m, index := machines[i], strconv.Itoa(i)
		m.Peers, m.KeyPairs = peers, b.machineKeys(m, index, etcdCA, balancers)
		maps.Copy(m.KeyPairs, shared.KeyPairs)
		instance := b.controlPlaneMachine(m, index, zone).after(grants...).id()
		instances, byZone[zone] = append(instances, instance), append(byZone[zone], instance)
	}
	b.balance(balancers, byZone)

	api := kinds.ControlPlane{
		Endpoint:         balancers[len(balancers)-1].url(),
		InternalEndpoint: balancers[0].url(),
		CACertPEM:        b.boot.CACertPEM,
		CAVersion:        b.ca.attr("version"),
		ReaderVersion:    b.readerCertificate(),
		Machines:         instances,
		Version:          b.Cluster.KubernetesVersion,
		EtcdTag:          cp.EtcdImageTag,
		Subnetwork:       b.subnetwork.id(),
		ServiceCIDR:      b.Network.ServiceCIDR.String(),
		PodCIDR:          b.Network.PodCIDR.String(),
		PodRouting:       string(b.Network.PodRouting),
	}
	if cp.DNSName != "" {
		api.NamedEndpoint = "https://" + cp.DNSName + ":" + apiPort
	}
	if cp.DNSZone != "" {
		b.add(cp.Block, "api", "", kinds.DNSRecord{
			Zone: cp.DNSZone, Name: cp.DNSName, Addresses: []string{balancers[len(balancers)-1].address}, TTL: 300,
		})
	}
	b.add(cp.Block, ControlPlane.Name, "", api).after(apiPath)
	b.define(cp.Block, "address", balancers[len(balancers)-1].address)
	b.define(cp.Block, "endpoint", cmp.Or(api.NamedEndpoint, api.Endpoint))
	b.define(cp.Block, "internal_endpoint", api.InternalEndpoint)
	b.define(cp.Block, "ca_cert_pem", api.CACertPEM)
}

// pinEtcd chooses etcd's tag, since kubeadm's own are too old to be upgraded to the next minor of etcd. A cluster that
// runs kubeadm's from a repository of the user's keeps it until its next upgrade: the repository may hold no other.
func (b *builder) pinEtcd() {
	cp, version := *b.ControlPlane, b.Cluster.KubernetesVersion
	keeps := cp.ImageRepository+cp.EtcdImageRepository != "" &&
		slices.ContainsFunc(b.records, func(r schemas.Record) bool {
			return r.Address == ControlPlane && r.Attrs.Text("version") == version &&
				r.Attrs.Text("etcd_image_tag") == ""
		})
	if !keeps {
		cp.EtcdImageTag = cmp.Or(cp.EtcdImageTag, minors.Of(version).Etcd)
	}
	b.ControlPlane = &cp
}

// controlPlaneMachine adds a control-plane machine, and its etcd disk, which outlives it.
func (b *builder) controlPlaneMachine(m boot.ControlPlaneMachine, index, zone string) ref {
	cp := b.ControlPlane
	m.MachineType = b.machineTypeOf(cp.Block, "", cp.Machine)
	disk := b.add(cp.Block, etcdDisk, index, kinds.Disk{
		Name: b.generated("etcd_" + index), Zone: zone, Type: b.etcdDiskType(index), SizeGB: cp.EtcdDiskSizeGB,
		Labels: b.labels(),
	})
	disk.Holds = "a member's copy of etcd's data"
	instance := b.add(cp.Block, generatedPrefix+"control_plane", index, kinds.Instance{
		Name: m.Name, Zone: zone, FixedIP: m.Address, Disks: map[string]string{boot.EtcdDevice: disk.id()},
		Machine: b.node(cp.Machine, b.Nodes.Node, b.controlPlaneAccount, b.boot.ControlPlaneMetadata(m)),
	}).after(b.router.Address)
	instance.Risks = slices.Concat(b.nodeRisks(), b.settingRisks(), b.kubeletRisks(), b.moveRisks(instance.Address))
	disk.markDiskSize("size_gb", cp.EtcdDiskComputed)
	instance.markDiskSize("boot_disk_gb", cp.DefaultDisk)
	return instance
}

// controlPlaneZones spreads the control-plane machines over the zones. A machine stays in the zone of its etcd disk
// while the spec lists that zone, so adding or reordering zones moves nothing.
func (b *builder) controlPlaneZones() []string {
	zones := make([]string, b.ControlPlane.Replicas)
	count := map[string]int{}
	for i := range zones {
		disk := schemas.Address{Type: kinds.DiskKind.Type, Name: etcdDisk, Key: strconv.Itoa(i)}
		for _, record := range b.records {
			if zone := record.Attrs.Text("zone"); record.Address == disk && slices.Contains(b.Cluster.Zones, zone) {
				zones[i] = zone
				count[zone]++
			}
		}
	}
	for i := range zones {
		if zones[i] == "" {
			zones[i] = slices.MinFunc(b.Cluster.Zones, func(x, y string) int { return count[x] - count[y] })
			count[zones[i]]++
		}
	}
	return zones
}
