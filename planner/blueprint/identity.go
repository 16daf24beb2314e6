package blueprint

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/addons"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/minors"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// trustTokens adds the identity pool. It belongs to the control plane, so each phase of a rotation waits for it: Google
// has a key before anything signs with it, and until every pod has a newer token.
func (b *builder) trustTokens(signers keyring) {
	hasAccount := func(addon spec.Addon) bool { return b.needsOf(addon).Account != "" }
	if len(b.Identities) == 0 && !slices.ContainsFunc(b.Addons, hasAccount) {
		return
	}
	pool := kinds.IdentityPool{
		Name: "slipway-" + b.Cluster.Name, Issuer: b.ControlPlane.TokenIssuer(), Mapping: map[string]string{
			"google.subject": "assertion.sub", "attribute.namespace": "assertion['kubernetes.io']['namespace']",
		},
	}
	if len(pool.Name) > 32 {
		pool.Name = pool.Name[:25] + "-" + digest(b.Cluster.Name)
	}
	for _, signer := range signers {
		pool.PublicKeys = append(pool.PublicKeys, signer.attr("public_pem"))
	}
	b.identityPool = b.add(b.ControlPlane.Block, "main", "", pool)
}

func (b *builder) principalOf(i spec.Identity) string {
	return "principal://iam.googleapis.com/" + b.identityPool.attr("full_name") + "/subject/" + i.Subject()
}

// audience is that of the tokens which Google exchanges.
func (b *builder) audience() string {
	return "//iam.googleapis.com/" + b.identityPool.attr("full_name") + "/providers/" + kinds.IdentityProvider
}

// policyAPIToEnable returns the API of the identities' policies, if the API server must be told to serve it. It stays
// on until the last of them has been deleted.
func (b *builder) policyAPIToEnable() string {
	api, gated := minors.Of(b.Cluster.KubernetesVersion).MutatingPolicyAPI()
	leaving := len(b.Identities) == 0 && slices.ContainsFunc(b.records, func(r schemas.Record) bool {
		return schemas.BlockType(r.Block) == "identity" && r.Address.Type == kinds.ObjectKind.Type
	})
	if !gated || len(b.Identities) == 0 && !leaving {
		return ""
	}
	if leaving {
		b.continues, b.notes = true, append(b.notes, "the last identity is removed, so the same apply goes on with a "+
			"plan that restarts the control plane, to turn "+api+" off")
	}
	return api
}

func (s *objectSet) identity(i spec.Identity) {
	// It takes only names from these, and their pods wait for it.
	i.DependsOn = slices.DeleteFunc(slices.Clone(i.DependsOn), func(block string) bool {
		return schemas.BlockType(block) == "chart" || schemas.BlockType(block) == "manifest"
	})
	if addons.HasOwnCredentials(i.Namespace, i.ServiceAccount) &&
		(i.Impersonate != "" || !s.AddonCluster().WorkloadIdentity) {
		s.fail(i.Block, i.Path()+" is for an addon's account, which brings its own credentials",
			"give it roles without impersonate, and leave addon_workload_identity on")
	}
	principal := s.principalOf(i)
	s.define(i.Block, "principal", principal)
	grants := i.Grants
	if i.Impersonate != "" {
		_, domain, _ := strings.Cut(i.Impersonate, "@")
		project, _, _ := strings.Cut(domain, ".")
		account := "projects/" + project + "/serviceAccounts/" + i.Impersonate
		grants = []spec.Grant{{Role: "roles/iam.workloadIdentityUser", On: account}}
	}
	for _, g := range grants {
		config := schemas.Config(kinds.Grant{Role: g.Role, Principal: principal, On: g.On})
		if g.Bucket != "" {
			config = kinds.BucketGrant{Bucket: g.Bucket, Role: g.Role, Principal: principal, Region: s.Cluster.Region}
		}
		if added := s.add(i.Block, i.Label, path.Join(i.Key, g.Bucket+g.On, g.Role), config); s.isClustersOwn(g) {
			added.Risks = append(added.Risks,
				schemas.Risk{Code: "identity", Text: "lets pods reach the cluster's own state, backups or keys"})
		}
	}

	api, _ := minors.Of(s.Cluster.KubernetesVersion).MutatingPolicyAPI()
	binding, policy := identityPolicy(i, api, s.audience(), s.Cluster.Project)
	// The binding is first, so that the policy's step can wait until it is at work.
	added := s.object(i.Block, policy, addonTimeout).after(s.object(i.Block, binding, 0).Address)
	added.Risks = append(added.Risks, schemas.Risk{
		Code: "identity", Text: "gives the rights of " + i.Target().String() + " to anyone who may create a pod in " +
			i.Namespace + "; a pod that runs already gets them once it is replaced",
	})
}

func (b *builder) isClustersOwn(g spec.Grant) bool {
	if backup := b.ControlPlane.Backup; g.Bucket != "" {
		return g.Bucket == b.State.Bucket || backup != nil && g.Bucket == backup.Bucket ||
			strings.HasPrefix(g.Bucket, "slipway-")
	}
	return slices.Contains(b.ControlPlane.Encryption.KMSKeys(), g.On) ||
		strings.Contains(g.On, "/secrets/"+b.Cluster.Name+"--")
}

// afterIdentities has what may make pods wait for the identities that they would have.
func (s *objectSet) afterIdentities(r ref, manifest schemas.Map) {
	namespace := cmp.Or(manifest.Text("metadata", "namespace"), "default")
	for _, i := range s.Identities {
		namesIt := func(leaf schemas.Value) bool { return schemas.Equal(leaf, schemas.String(i.ServiceAccount)) }
		// An operator may name the account after its object.
		places := schemas.List{schemas.String("default"), manifest.At("metadata", "name"), manifest["spec"]}
		if i.Namespace == namespace && schemas.AnyLeaf(places, namesIt) {
			r.after(schemas.Group(i.Path()))
		}
	}
}
