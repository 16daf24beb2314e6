//go:build recorded

package recorded_test

import "regexp"

// arbitrary are the fields whose value is the server's choice, or was masked in the recordings. Both sides must have
// them.
var arbitrary = fieldPattern(
	`*.(id|targetId|sourceImageId|uniqueId|oauth2ClientId|selfLinkWithId|etag|fingerprint|labelFingerprint)
	*(Timestamp|Time) *.(address|IPAddress|networkIP|natIP|gatewayAddress|licenses) operations.(name|selfLink|user)
	routes.items.(name|selfLink)`)

// unmodelled are the fields that the sandbox lacks, and that Slipway neither sends nor reads.
var unmodelled = fieldPattern(`*.(satisfiesPz[is]|guestOsFeatures) operations.warnings
	backendServices.(iap|subsetting) forwardingRules.isMirroringCollector subnetworks.allowSubnetCidrRoutesOverlap
	disks.(sourceDisk|sourceDiskId|enableConfidentialCompute|licenseCodes|lastAttachTimestamp|lastDetachTimestamp)
	instances.(params|cpuPlatform|resourceStatus|shieldedInstanceIntegrityPolicy|startRestricted)
	instances.(disks.architecture|scheduling.nodeAffinities)
	instanceGroupManagers.(statefulPolicy|targetStoppedSize|targetSuspendedSize)
	instanceGroupManagers.(status.stateful|status.allInstancesConfig)
	instanceGroupManagers.instanceLifecyclePolicy.onFailedHealthCheck
	routers.(bgp|encryptedInterconnectRouter) routers.nats.(rules|drainNatIps|\w+TimeoutSec)
	secrets.(expireTime|rotation|topics)
	locations.(createTime|labels|primary|versionTemplate|destroyScheduledDuration)`)

// incomparable are the fields that may differ.
var incomparable = fieldPattern(
	// The sandbox writes false where Google leaves out what was not sent.
	`*.canIpForward instanceTemplates.properties.disks.boot ` +
		// These depend on the moment of the read.
		`operations.startTime instanceGroupManagers.(currentActions|status.isStable) ` +
		// These depend on the age of an image or of a recording, and on its masking.
		`disks.architecture networks.routingConfig.bgpBestPathSelectionMode httpHealthChecks.host`)

// omissions leave out the exchanges whose "LOG NUMBER METHOD PATH" matches, and the polls of their operations.
var omissions = []struct {
	pattern *regexp.Regexp
	why     string
}{
	{regexp.MustCompile(`/(targetTcpProxies|targetInstances|packetMirrorings|regions/[^/]+/instanceGroupManagers)\b` +
		`|/global/(addresses|backendServices|forwardingRules)|/zones/[^/]+$` +
		`|GET .*/keyRings/[^:]*$|/cryptoKeyVersions|^storage/bucket.log [1-9]`),
		"a method that Slipway does not call and the sandbox does not serve, or what follows from one"},
	{
		regexp.MustCompile(`^router/private-nat-network-not-ready.log (1[6-9]|[2-9]\d) `),
		"private NAT, which the sandbox refuses",
	},
	{
		regexp.MustCompile(`^(instance/create-update.log (13|15)|serviceaccount/basic.log (3|5)) `),
		"a new account that Google missed for a moment",
	},
	{regexp.MustCompile(`/aggregated/`), "lists what else the recorded project held"},
}
