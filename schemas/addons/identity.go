package addons

import (
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// HasOwnCredentials reports whether a service account is that of an addon's pods which giveCredentials prepares.
func HasOwnCredentials(namespace, account string) bool {
	return namespace == "kube-system" && (account == "pd-csi-controller" || account == "cluster-autoscaler")
}

// account returns an addon's Needs.Account.
func (c Cluster) account(name string) string {
	if c.WorkloadIdentity {
		return name
	}
	return ""
}

// giveCredentials lets a container reach Google as its pod's service account. The Deployment, that account and the
// ConfigMap that is mounted at kinds.IdentityDir all have the one name. The volume is the one that an identity block
// would add, so such a block gives the same pods more roles.
func (m *manifest) giveCredentials(c Cluster, name, container string) {
	m.fill(map[string]string{
		"project": c.Project, "zone": c.Zone, "volume": kinds.IdentityVolume, "google": kinds.IdentityDir,
	})
	m.restartOnChange("Deployment/"+name, "ConfigMap/"+name)
	pod := podOf(m.object("Deployment/" + name))
	if !c.WorkloadIdentity {
		pod["hostNetwork"] = schemas.Bool(true) // only the host's network reaches the machine's account
		return
	}
	m.addText(name, kinds.CredentialsFile, kinds.Credentials(c.Audience, ""))
	add(m.container(container), "env", schemas.Map{
		"name":  schemas.String("GOOGLE_APPLICATION_CREDENTIALS"),
		"value": schemas.String(kinds.IdentityDir + "/" + kinds.CredentialsFile),
	})
	add(pod.Items("volumes")[0].Map("projected"), "sources", schemas.Map{
		"serviceAccountToken": schemas.Map{"path": schemas.String("token"), "audience": schemas.String(c.Audience)},
	})
}
