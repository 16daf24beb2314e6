package cloud

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

const scopePrefix = "https://www.googleapis.com/auth/"

// principal is a caller: a machine's service account, limited by the machine's scopes, or any IAM principal.
type principal struct {
	attachedAccount
	identity  string   // differs for an account that is created again under the same name
	member    string   // empty for a machine
	inherited []string // roles that it has in every project
	// A federated token ends, and works only while its pool does.
	pool *identityPool
	ends time.Time
}

const (
	computeReads = "compute.*.get compute.*.list compute.instances.getGuestAttributes " +
		"compute.instances.getSerialPortOutput resourcemanager.projects.get "
	basicReads  = computeReads + "*.*.get *.*.list *.*.getIamPolicy artifactregistry.repositories.downloadArtifacts "
	commonReads = "compute.*Operations.get compute.*Operations.list compute.zones.* compute.regions.* " +
		"compute.projects.get resourcemanager.projects.get "
	balancing = `compute.addresses.* compute.*ackendServices.* compute.forwardingRules.* compute.*ealthChecks.*
		compute.targetPools.* compute.instances.get compute.instances.list compute.instances.use
		compute.instanceGroups.get compute.instanceGroups.list compute.instanceGroups.update
		compute.instanceGroups.use `
	// The basic roles reach into a bucket only through its legacyBindings.
	basicStorage = "!storage.* storage.buckets.create storage.buckets.delete storage.buckets.list"
	networkReads = "compute.networks.get compute.networks.list compute.subnetworks.get compute.subnetworks.list "
)

// roles holds patterns of the permissions that each predefined role gives. A ! takes permissions away.
var roles = map[string]string{
	"roles/owner": "* !*.getAccessToken " + basicStorage,
	"roles/editor": "* !*.setIamPolicy !*.useTo* !secretmanager.versions.access !*.getAccessToken " +
		basicStorage,
	"roles/viewer":         basicReads + "!storage.* storage.buckets.list",
	"roles/compute.admin":  "compute.* resourcemanager.projects.get",
	"roles/compute.viewer": computeReads,
	"roles/compute.networkAdmin": commonReads + balancing + `compute.networks.* compute.subnetworks.* compute.routes.*
		compute.routers.* compute.firewalls.get compute.firewalls.list compute.instanceGroupManagers.get
		compute.instanceGroupManagers.list compute.instanceGroupManagers.update compute.instances.getGuestAttributes
		compute.instances.getSerialPortOutput`,
	"roles/compute.securityAdmin": commonReads + networkReads + "compute.firewalls.* compute.networks.updatePolicy " +
		"compute.routes.get compute.routes.list compute.instances.list",
	"roles/compute.loadBalancerAdmin": commonReads + networkReads + balancing +
		"compute.instanceGroups.* compute.networks.use compute.subnetworks.use",
	"roles/compute.instanceAdmin.v1": computeReads +
		"compute.instances.* compute.instanceGroups.* compute.instanceGroupManagers.* " +
		"compute.instanceTemplates.* compute.disks.* compute.images.* compute.snapshots.* compute.addresses.use " +
		"compute.networks.use compute.subnetworks.use",
	"roles/compute.networkUser": commonReads + networkReads + "compute.networks.use compute.subnetworks.use " +
		"compute.addresses.useInternal compute.firewalls.get compute.firewalls.list",
	"roles/compute.storageAdmin": commonReads +
		"compute.disks.* compute.images.* compute.snapshots.* compute.diskTypes.*",
	"roles/cloudkms.admin": "cloudkms.* !*.useTo* resourcemanager.projects.get",

	"roles/dns.admin":  "dns.* !*.setIamPolicy resourcemanager.projects.get",
	"roles/dns.reader": "dns.*.get dns.*.list resourcemanager.projects.get",

	"roles/iam.roleAdmin":  "iam.roles.* resourcemanager.projects.get resourcemanager.projects.getIamPolicy",
	"roles/iam.roleViewer": "iam.roles.get iam.roles.list resourcemanager.projects.get",

	"roles/iam.workloadIdentityPoolAdmin": "iam.workloadIdentityPool* resourcemanager.projects.get",
	"roles/iam.workloadIdentityPoolViewer": `iam.workloadIdentityPool*.get iam.workloadIdentityPool*.list
		resourcemanager.projects.get`,
	"roles/iam.workloadIdentityUser": "iam.serviceAccounts.get iam.serviceAccounts.getAccessToken",

	"roles/cloudkms.viewer":      "cloudkms.*.get cloudkms.*.list resourcemanager.projects.get",
	"roles/iam.securityReviewer": "*.*.list *.*.getIamPolicy",
	"roles/serviceusage.serviceUsageConsumer": `serviceusage.services.use serviceusage.services.get
		serviceusage.services.list`,
	"roles/cloudkms.cryptoKeyEncrypterDecrypter": `cloudkms.cryptoKeyVersions.useToEncrypt
		cloudkms.cryptoKeyVersions.useToDecrypt`,

	"roles/secretmanager.admin":              "secretmanager.* resourcemanager.projects.get",
	"roles/secretmanager.secretAccessor":     "secretmanager.versions.access resourcemanager.projects.get",
	"roles/secretmanager.secretVersionAdder": "secretmanager.versions.add resourcemanager.projects.get",
	"roles/storage.admin":                    "storage.* resourcemanager.projects.get orgpolicy.policy.get",
	"roles/orgpolicy.policyViewer":           "orgpolicy.policy.get",
	"roles/storage.objectAdmin":              "storage.objects.* resourcemanager.projects.get",
	"roles/storage.objectUser":               "storage.objects.* !*IamPolicy resourcemanager.projects.get",
	"roles/storage.objectCreator":            "storage.objects.create resourcemanager.projects.get",
	"roles/storage.objectViewer":             "storage.objects.get storage.objects.list resourcemanager.projects.get",
	"roles/storage.legacyBucketReader":       "storage.buckets.get storage.objects.list",
	"roles/storage.legacyObjectReader":       "storage.objects.get",
	"roles/storage.legacyObjectOwner":        "storage.objects.get storage.objects.update storage.objects.*IamPolicy",
	"roles/storage.legacyBucketOwner": `storage.buckets.get storage.buckets.update storage.buckets.*IamPolicy
		storage.objects.create storage.objects.delete storage.objects.list`,
	"roles/logging.logWriter": "logging.logEntries.create logging.logEntries.route",
	"roles/monitoring.metricWriter": `monitoring.timeSeries.create monitoring.metricDescriptors.*
		monitoring.monitoredResourceDescriptors.* !*.delete`,
	"roles/artifactregistry.reader": `artifactregistry.*.get artifactregistry.*.list
		artifactregistry.repositories.downloadArtifacts`,
	"roles/browser":                         "resourcemanager.projects.get resourcemanager.projects.getIamPolicy",
	"roles/resourcemanager.projectIamAdmin": "resourcemanager.projects.get resourcemanager.projects.*IamPolicy",
	"roles/secretmanager.viewer": `secretmanager.*.get secretmanager.*.list secretmanager.secrets.getIamPolicy
		resourcemanager.projects.get`,
	"roles/iam.serviceAccountViewer": `iam.serviceAccounts.get iam.serviceAccounts.getIamPolicy
		iam.serviceAccounts.list resourcemanager.projects.get`,
	"roles/iam.serviceAccountAdmin": "iam.serviceAccounts.* resourcemanager.projects.get !*.actAs !*.getAccessToken",
	"roles/iam.serviceAccountUser": `iam.serviceAccounts.actAs iam.serviceAccounts.get iam.serviceAccounts.list
		resourcemanager.projects.get`,
}

func allows(patterns, permission string) (given bool) {
	for pattern := range strings.FieldsSeq(patterns) {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if ok, _ := path.Match(pattern, permission); ok {
			given = !negated
		}
	}
	return given
}

// scopePermissions holds patterns of the permissions that each OAuth scope lets through.
var scopePermissions = map[string]string{
	"cloud-platform": "*", "compute": "compute.* iam.serviceAccounts.actAs",
	"compute.readonly": "compute.*.get* compute.*.list*",
	"logging.write":    "logging.logEntries.*", "monitoring": "monitoring.*", "monitoring.write": "monitoring.*",
	"devstorage.full_control": "storage.*", "devstorage.read_write": "storage.* !*IamPolicy",
	"devstorage.read_only": `storage.*.get storage.*.list artifactregistry.*.get artifactregistry.*.list
		artifactregistry.repositories.downloadArtifacts`,
}

// identityOf is empty for an account that does not exist.
func (c *Cloud) identityOf(email string) string {
	if a := c.findAccount(email); a != nil {
		return a.UniqueID
	}
	if strings.HasSuffix(email, accountDomain) {
		return ""
	}
	return email
}

// OwnerToken is for clients that insist on an access token. Like no token at all, it stands for the project's owner.
const OwnerToken = "sandbox-owner"

// Anonymous is the Authorization header of a guest's request that had none.
const Anonymous = "none"

func (r *call) authenticate(header string) {
	if header != "" && header != "Bearer "+OwnerToken {
		r.actAs(r.tokens[strings.TrimPrefix(header, "Bearer ")])
	}
}

func (r *call) actAs(p principal) {
	if r.caller = &p; p.identity == "" || p.identity != r.identityOf(p.Email) ||
		p.pool != nil && !p.pool.works() || !p.ends.IsZero() && time.Now().After(p.ends) {
		r.fail(http.StatusUnauthorized, "", "Request had invalid authentication credentials.")
	}
}

// authorize checks a permission against the project's policy and, if there is one, the resource's own.
func (r *call) authorize(permission string, own *policy) { r.authorizeOn("", permission, own) }

// authorizeOn is authorize for a resource that a condition can name.
func (r *call) authorizeOn(resource, permission string, own *policy) {
	if r.caller == nil {
		return
	}
	if !slices.ContainsFunc(r.caller.Scopes, func(s string) bool {
		return allows(scopePermissions[strings.TrimPrefix(s, scopePrefix)], permission)
	}) {
		r.fail(http.StatusForbidden, "insufficientPermissions", "Request had insufficient authentication scopes.")
	}
	if slices.ContainsFunc(r.caller.inherited, func(role string) bool { return allows(roles[role], permission) }) {
		return
	}
	names := r.callerNames()
	if !slices.ContainsFunc(slices.Concat(r.project.policy.Bindings, valueOf(own).Bindings), func(b binding) bool {
		return slices.ContainsFunc(b.Members, func(name string) bool { return slices.Contains(names, name) }) &&
			r.gives(b.Role, permission) && r.covers(b, resource)
	}) {
		r.fail(http.StatusForbidden, "", "Required '%s' permission for '%s'", permission,
			cmp.Or(resource, "projects/"+r.project.id))
	}
}

// callerNames returns the members that stand for the caller: its own, and one for each basic role that it has.
func (r *call) callerNames() []string {
	names := []string{cmp.Or(r.caller.member, "serviceAccount:"+r.caller.Email)}
	for role, group := range map[string]string{
		"roles/owner": "projectOwner:", "roles/editor": "projectEditor:", "roles/viewer": "projectViewer:",
	} {
		if slices.Contains(r.caller.inherited, role) || slices.ContainsFunc(r.project.policy.Bindings,
			func(b binding) bool { return b.Role == role && slices.Contains(b.Members, names[0]) }) {
			names = append(names, group+r.project.id)
		}
	}
	return names
}

// permissionVerbs holds the methods whose permission has another name.
var permissionVerbs = map[string]string{
	"serialPort": "getSerialPortOutput", "getHealth": "get", "listInstances": "list", "listManagedInstances": "list",
	"listErrors":   "list",
	"addInstances": "update", "removeInstances": "update", "setNamedPorts": "update",
}

func (r *call) authorizeCompute(collection, verb string) { r.authorizeObject(collection, verb, "") }

// authorizeObject is authorizeCompute for a call on the object with that path.
func (r *call) authorizeObject(collection, verb, object string) {
	verb = cmp.Or(permissionVerbs[verb], verb)
	switch {
	case collection == "images":
		return // they are all public
	case collection == "operations":
		collection = cmp.Or(strings.TrimSuffix(level(r.scope), "s"), "global") + "Operations"
	case collection == "instanceGroupManagers" && !slices.Contains([]string{"get", "list", "create", "delete"}, verb):
		verb = "update"
	case collection == "backendServices" && (level(r.scope) == "regions" || strings.Contains(object, "/regions/")):
		collection = "regionBackendServices"
	}
	if !slices.Contains([]string{"instances", "disks", "firewalls", "forwardingRules"}, collection) {
		object = "" // a condition cannot name it
	}
	r.authorizeOn(object, "compute."+collection+"."+verb, nil)
}

// authorizeUse checks the right to refer to an object, which may be another project's.
func (r *call) authorizeUse(collection, object string) {
	verb := map[string]string{
		"healthChecks": "useReadOnly", "httpHealthChecks": "useReadOnly", "instanceTemplates": "useReadOnly",
	}[collection]
	if r.caller == nil || r.err != nil || collection == "networks" { // what a network takes depends on the user
		return
	}
	there := *r
	there.project = r.projectNamed(strings.Split(object, "/")[1])
	there.authorizeObject(collection, cmp.Or(verb, "use"), object)
	r.err = there.err
}
