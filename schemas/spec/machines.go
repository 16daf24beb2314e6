package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/node"
)

const maxDiskGB = 65536

const bySeries = ". A series that cannot attach the default gets one that it can"

var diskType = matching(`(pd|hyperdisk)(-[a-z]+)+`, "a disk type", "use one such as pd-balanced or pd-ssd")

func machineAttributes(machineType string, diskGB int64, own ...lang.Attribute) []lang.Attribute {
	shape := matching(`[a-z][a-z0-9]*(-[a-z0-9]+)+`, "a machine type", "write it like e2-standard-4")
	return append(own, []lang.Attribute{
		{Name: "machine_type", Type: cty.String, Default: cty.StringVal(machineType), Rule: shape,
			Doc: "the machine type"},
		{Name: "image", Type: cty.String, Default: cty.StringVal("debian-cloud/" + DefaultRelease), Rule: image,
			Doc: "`PROJECT/FAMILY`, or an image's path or URL. Without one, the architecture follows the machine " +
				"type, and what exists keeps its release of Debian"},
		{Name: "disk_type", Type: cty.String, Default: cty.StringVal("pd-balanced"), Rule: diskType,
			Doc: "the boot disk's type" + bySeries},
		{Name: "disk_size", Type: cty.Number, Default: cty.NumberIntVal(diskGB), Rule: between(10, maxDiskGB),
			Doc: "the boot disk's size in GB, at least 10"},
	}...)
}

// tagOnly names the network tag of a block's machines. A firewall rule can use it before they exist.
var tagOnly = []string{"tag"}

func readMachine(d *draft, b *lang.Block, tag string) Machine {
	checkShielded(d, b)
	return Machine{
		MachineType: b.Text("machine_type"), Image: readImage(d, b), DiskType: readDiskType(d, b, "disk_type"),
		DiskSizeGB: b.Int("disk_size"), DefaultDisk: !b.Has("disk_size"), DefaultImage: !b.Has("image"),
		DefaultDiskType: !b.Has("disk_type"), Tag: b.DeriveText("tag", tag),
	}
}

var (
	imageFamily = regexp.MustCompile(`^([a-z][-a-z0-9.:]*)/([a-z][-a-z0-9]*)$`)
	imagePath   = regexp.MustCompile(`^(?:https://(?:www|compute)\.googleapis\.com/compute/\w+/|/)?` +
		`(projects/[a-z][-a-z0-9.:]*/global/images/(?:family/)?[a-z][-a-z0-9]*)$`)
)

func image(text string) (string, *lang.Problem) {
	if match := imageFamily.FindStringSubmatch(text); match != nil {
		return "projects/" + match[1] + "/global/images/family/" + match[2], nil
	}
	if match := imagePath.FindStringSubmatch(text); match != nil {
		return match[1], nil
	}
	return notA(text, "an image",
		"write PROJECT/FAMILY, as in debian-cloud/debian-13, or projects/PROJECT/global/images/NAME")
}

var shellName = matching(`[A-Za-z_][A-Za-z0-9_]*`, "a variable name",
	"use letters, digits and _, and do not start with a digit")

var kubeEnv = lang.Attribute{
	Name: "kube_env", Type: lang.TextMap, Late: true,
	Doc: "more variables for the machines' kube-env: shell-style names that Slipway does not set, with any text",
	KeyRule: func(name string) (string, *lang.Problem) {
		if node.Reserved(name) {
			return "", lang.Problemf("choose another name", "Slipway sets %s itself", name)
		}
		return shellName(name)
	},
}

// generated is Cluster.Generated, or "" if the cluster's name has an error.
func (d *draft) generated(part string) string {
	if d.spec.Cluster.Name == "" {
		return ""
	}
	return d.spec.Cluster.Generated(part)
}

// checkMetadata applies Google's size limits to metadata. If values is nil, it checks the attribute's own map, all of
// which goes into one metadata value.
func checkMetadata(d *draft, b *lang.Block, name string, values map[string]string) {
	const fix = "keep large content in a bucket, and have the machine fetch it"
	limit := kinds.MaxMetadata
	if values == nil {
		values, limit = b.Map(name), kinds.MaxMetadataValue
	}
	total := 0
	for key, value := range values {
		if total += len(key) + len(value); len(value) > kinds.MaxMetadataValue {
			d.failCheck(schemas.MetadataSize, b.At(name), "the value of %s has %d bytes, and Google allows %d", key,
				len(value), kinds.MaxMetadataValue).Fix(fix)
			limit += len(value)
		}
	}
	if total > limit {
		d.failCheck(schemas.MetadataSize, b.At(name), "%s has %d bytes in all, and Google allows %d", name, total,
			limit).Fix(fix)
	}
}

func unreserved(r lang.Rule, reserved func(string) bool) lang.Rule {
	return func(key string) (string, *lang.Problem) {
		if reserved(key) {
			return "", lang.Problemf("choose another key", "the key %q is kept for Slipway", key)
		}
		return r(key)
	}
}

const labelFix = "use at most 63 lower-case letters, digits, _ and -"

var (
	labelKey = unreserved(upTo(maxName, matching(`[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*`,
		"a label key that Google accepts", labelFix+", and start with a letter")),
		func(key string) bool { return strings.HasPrefix(key, "slipway-") })
	labelValue = upTo(maxName, matching(`[\p{Ll}\p{Lo}\p{N}_-]*`, "a label value that Google accepts", labelFix))
)

func instanceSchema() *lang.Schema {
	metadataKey := unreserved(metadataName,
		func(key string) bool { return key == node.RequestKey || key == node.LogsKey })
	email := matching(`[^@\s/]+@[-a-z0-9.]+`, "an email address", "write it like NAME@PROJECT.iam.gserviceaccount.com")
	return &lang.Schema{
		Name: "instance", Labelled: true, ForEach: true, DependsOn: true, RawBlocks: lifecycleOnly,
		Derived: tagOnly, NoWait: tagOnly, Late: []string{"internal_ip", "external_ip"},
		Doc: "a machine outside Kubernetes",
		Attributes: machineAttributes("e2-small", 20, []lang.Attribute{
			{Name: "name", Type: cty.String, Doc: "its name in Google, and its `tag`; by default `CLUSTER-LABEL`"},
			{Name: "zone", Type: cty.String, Rule: zoneName,
				Doc: "its zone; by default the cluster's first at the time that it is made"},
			{Name: "public_ip", Type: cty.Bool, Default: cty.False, Doc: "give it an external address"},
			{Name: "spot", Type: cty.Bool, Default: cty.False,
				Doc: "make it a Spot machine, which Google may stop at any time"},
			{Name: "secure_boot", Type: cty.Bool, Default: cty.True, Doc: "boot only signed code"},
			iapSSH,
			{Name: "service_account", Type: cty.String, Rule: email,
				Doc: "the email address of the account that it runs as; by default none"},
			{Name: "tags", Type: lang.TextList, Rule: googleName, MaxElements: 63,
				Doc: "up to 63 network tags besides its own"},
			{Name: "labels", Type: lang.TextMap, KeyRule: labelKey, Rule: labelValue, MaxElements: 60,
				Doc: "up to 60 Google labels. Keys that start with `slipway-` are reserved"},
			{Name: "metadata", Type: lang.TextMap, Late: true, KeyRule: metadataKey,
				Doc: "instance metadata, up to 256 KiB in a value and 512 KB in all. `slipway-request` is reserved"},
			{Name: "startup_script", Type: cty.String, Late: true,
				Doc: "a script that runs at every boot, as the metadata `startup-script`"},
		}...),
	}
}

func buildInstance(d *draft, b *lang.Block) {
	name := readName(d, b, maxName)
	zones := d.spec.Cluster.Zones
	if b.Has("zone") {
		zones = readZones(d, b, "zone")
	}
	instance := Instance{
		Block: d.origin(b), Machine: readMachine(d, b, name), Name: name, PublicIP: b.Bool("public_ip"),
		Spot: b.Bool("spot"), NoSecureBoot: !b.Bool("secure_boot"), IAPSSH: b.Bool("iap_ssh"),
		ServiceAccount: b.Text("service_account"), Labels: b.Map("labels"), Metadata: b.Map("metadata"),
		Tags: slices.DeleteFunc(distinct(b.Texts("tags")), func(tag string) bool { return tag == name }),
	}
	if len(zones) > 0 {
		instance.Zone = zones[0]
	}
	instance.DefaultZone = !b.Has("zone")
	if instance.DefaultZone && strings.HasPrefix(d.options.Zones[name], d.spec.Cluster.Region+"-") {
		instance.Zone = d.options.Zones[name]
	}
	b.DeriveText("zone", instance.Zone)
	if !instance.PublicIP && !b.Invalid("public_ip") {
		b.Derive("external_ip", cty.NullVal(cty.String))
	}
	if script := b.Text("startup_script"); script != "" {
		if _, twice := instance.Metadata["startup-script"]; twice {
			d.Errorf(b.At("startup_script"), "metadata has a startup-script too").Fix("keep one of the two")
		}
		if instance.Metadata == nil {
			instance.Metadata = map[string]string{}
		}
		instance.Metadata["startup-script"] = script
	}
	checkOSLogin(b, instance.IAPSSH, instance.Metadata)
	checkMetadata(d, b, "metadata", instance.Metadata)
	d.spec.Instances = append(d.spec.Instances, instance)
}

// distinct returns a list without its repeats, in its order.
func distinct(list []string) []string {
	seen := make(map[string]bool, len(list))
	return slices.DeleteFunc(slices.Clone(list), func(text string) bool {
		repeated := seen[text]
		seen[text] = true
		return repeated
	})
}
