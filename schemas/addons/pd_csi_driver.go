package addons

import (
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/minors"
)

func init() {
	register(Definition{
		Name: "pd_csi_driver", Doc: "persistent disks as volumes", Default: true,
		Settings: []Setting{
			{
				Name: "default_storage_class", Type: Flag, Default: "true",
				Doc: "make the StorageClass standard-rwo, as the default",
			},
			{
				Name: "disk_type", Default: "pd-balanced", Pattern: `(pd|hyperdisk)(-[a-z]+)+`, Example: "pd-ssd",
				Doc: "the type of that class's disks. Unless it is set, a new class gets one that the pools can attach",
			},
		},
		imagePrefix: "registry.k8s.io/cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver:",
		complete:    pdCSIDriver,
		needs: func(c Cluster, _ Settings) Needs {
			return Needs{
				Account: c.account("pd-csi-controller"), ActsAsMachines: true,
				Permissions: kinds.Permissions("disks: create get list", "instances: get", "zones: list",
					"regionOperations zoneOperations: get"),
				OwnPermissions: kinds.Permissions("disks: delete resize setLabels update use useReadOnly",
					"instances: attachDisk detachDisk"),
			}
		},
	})
}

func pdCSIDriver(m *manifest, c Cluster, s Settings) {
	minor := minors.Of(c.KubernetesVersion)
	labels := kinds.VolumeClusterLabel + "=" + c.Name
	if c.AccountUID != "" {
		labels += "," + kinds.VolumeOwnerLabel + "=" + c.AccountUID
	}
	m.fill(map[string]string{
		"labels": labels, "disk type": s["disk_type"], "provisioner": minor.CSIProvisioner, "resizer": minor.CSIResizer,
	})
	m.giveCredentials(c, "pd-csi-controller", "controller")
	if c.GCEAPIEndpoint != "" {
		m.addArgs("controller", "--compute-endpoint="+c.GCEAPIEndpoint)
	}
	if !s.flag("default_storage_class") {
		m.drop("StorageClass/standard-rwo")
		if _, written := m.places["disk_type"]; written {
			m.refuse("disk_type", "remove one of the two",
				"disk_type is for the class that default_storage_class = false leaves out")
		}
	}
}
