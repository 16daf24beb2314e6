package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

const maxDiskGB = 65536

var diskType = matching(`(pd|hyperdisk)(-[a-z]+)+`, "a disk type", "use one such as pd-balanced or pd-ssd")

func machineAttributes(machineType string, diskGB int64, own ...attribute) []attribute {
	shape := matching(`[a-z][a-z0-9]*(-[a-z0-9]+)+`, "a machine type", "write it like e2-standard-4")
	return append(own, []attribute{
		{name: "machine_type", typ: cty.String, def: cty.StringVal(machineType), rule: shape, doc: "the machine type"},
		{name: "image", typ: cty.String, def: cty.StringVal("debian-cloud/debian-12"), rule: image, doc: "`PROJECT/FAMILY`, or an image's path or URL"},
		{name: "disk_type", typ: cty.String, def: cty.StringVal("pd-balanced"), rule: diskType, doc: "the boot disk's type"},
		{name: "disk_size", typ: cty.Number, def: cty.NumberIntVal(diskGB), rule: between(10, maxDiskGB), doc: "the boot disk's size in GB, at least 10"},
	}...)
}

func (b *body) machine(tag string) Machine {
	return Machine{
		MachineType: b.text("machine_type"), Image: b.text("image"), DiskType: b.text("disk_type"),
		DiskSizeGB: b.number("disk_size"), DefaultDisk: !b.set("disk_size"), Tag: b.derive("tag", tag),
	}
}

var (
	imageFamily = regexp.MustCompile(`^([a-z][-a-z0-9.:]*)/([a-z][-a-z0-9]*)$`)
	imagePath   = regexp.MustCompile(`^(?:https://(?:www|compute)\.googleapis\.com/compute/\w+/|/)?(projects/[a-z][-a-z0-9.:]*/global/images/(?:family/)?[a-z][-a-z0-9]*)$`)
)

func image(text string) (string, *problem) {
	if match := imageFamily.FindStringSubmatch(text); match != nil {
		return "projects/" + match[1] + "/global/images/family/" + match[2], nil
	}
	if match := imagePath.FindStringSubmatch(text); match != nil {
		return match[1], nil
	}
	return notA(text, "an image", "write PROJECT/FAMILY, as in debian-cloud/debian-12, or projects/PROJECT/global/images/NAME")
}

var shellName = matching(`[A-Za-z_][A-Za-z0-9_]*`, "a variable name", "use letters, digits and _, and do not start with a digit")

var kubeEnv = attribute{
	name: "kube_env", typ: textMap, late: true, doc: "more variables for the machines' kube-env: shell-style names that Slipway does not set, with any text",
	keys: func(name string) (string, *problem) {
		if reservedKubeEnv(name) {
			return "", problemf("choose another name", "Slipway sets %s itself", name)
		}
		return shellName(name)
	},
}

// generated is Cluster.Generated, or "" if the cluster's name has an error.
func (l *loader) generated(part string) string {
	if l.spec.Cluster.Name == "" {
		return ""
	}
	return l.spec.Cluster.Generated(part)
}

// checkMetadata applies Google's limits to the values of a map. Without values, the whole map is one value.
func (l *loader) checkMetadata(b *body, name string, values map[string]string) {
	const fix = "keep large content in a bucket, and have the machine fetch it"
	limit := kinds.MaxMetadata
	if values == nil {
		values, limit = b.table(name), kinds.MaxMetadataValue
	}
	total := 0
	for key, value := range values {
		if total += len(key) + len(value); len(value) > kinds.MaxMetadataValue {
			l.checkf(schemas.MetadataSize, b.at(name), "the value of %s has %d bytes, and Google allows %d", key, len(value), kinds.MaxMetadataValue).fix(fix)
			limit += len(value)
		}
	}
	if total > limit {
		l.checkf(schemas.MetadataSize, b.at(name), "%s has %d bytes in all, and Google allows %d", name, total, limit).fix(fix)
	}
}

func unreserved(r rule, reserved func(string) bool) rule {
	return func(key string) (string, *problem) {
		if reserved(key) {
			return "", problemf("choose another key", "the key %q is kept for Slipway", key)
		}
		return r(key)
	}
}

func instanceSchema() *schema {
	const labelFix = "use at most 63 lower-case letters, digits, _ and -"
	labelKey := unreserved(upTo(maxName, matching(`[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*`, "a label key that Google accepts", labelFix+", and start with a letter")),
		func(key string) bool { return strings.HasPrefix(key, "slipway-") })
	labelValue := upTo(maxName, matching(`[\p{Ll}\p{Lo}\p{N}_-]*`, "a label value that Google accepts", labelFix))
	metadataKey := unreserved(metadataName, func(key string) bool { return key == "slipway-request" })
	email := matching(`[^@\s/]+@[-a-z0-9.]+`, "an email address", "write it like NAME@PROJECT.iam.gserviceaccount.com")
	return &schema{
		name: "instance", labelled: true, forEach: true, dependsOn: true, build: (*loader).buildInstance,
		derived: []string{"tag"}, late: []string{"internal_ip", "external_ip"}, doc: "a machine outside Kubernetes",
		attributes: machineAttributes("e2-small", 20, []attribute{
			{name: "name", typ: cty.String, doc: "its name in Google, and its `tag`; by default `CLUSTER-LABEL`"},
			{name: "zone", typ: cty.String, rule: zoneName, doc: "its zone; by default the cluster's first at the time that it is made"},
			{name: "public_ip", typ: cty.Bool, def: cty.False, doc: "give it an external address"},
			{name: "spot", typ: cty.Bool, def: cty.False, doc: "make it a Spot machine, which Google may stop at any time"},
			{name: "secure_boot", typ: cty.Bool, def: cty.True, doc: "boot only signed code"},
			iapSSH,
			{name: "service_account", typ: cty.String, rule: email, doc: "the email address of the account that it runs as; by default none"},
			{name: "tags", typ: textList, rule: googleName, most: 63, doc: "up to 63 network tags besides its own"},
			{name: "labels", typ: textMap, keys: labelKey, rule: labelValue, most: 60,
				doc: "up to 60 Google labels. Keys that start with `slipway-` are reserved"},
			{name: "metadata", typ: textMap, late: true, keys: metadataKey,
				doc: "instance metadata, up to 256 KiB in a value and 512 KB in all. `slipway-request` is reserved"},
			{name: "startup_script", typ: cty.String, late: true, doc: "a script that runs at every boot, as the metadata `startup-script`"},
		}...),
	}
}

func (l *loader) buildInstance(b *body) {
	name := l.name(b, maxName)
	zones := l.spec.Cluster.Zones
	if b.set("zone") {
		zones = l.zones(b, "zone")
	}
	instance := Instance{
		Block: b.Block, Machine: b.machine(name), Name: name, PublicIP: b.flag("public_ip"),
		Spot: b.flag("spot"), NoSecureBoot: !b.flag("secure_boot"), IAPSSH: b.flag("iap_ssh"),
		ServiceAccount: b.text("service_account"), Labels: b.table("labels"), Metadata: b.table("metadata"),
		Tags: slices.DeleteFunc(distinct(b.list("tags")), func(tag string) bool { return tag == name }),
	}
	if len(zones) > 0 {
		instance.Zone = zones[0]
	}
	if instance.DefaultZone = !b.set("zone"); instance.DefaultZone && strings.HasPrefix(l.options.Zones[name], l.spec.Cluster.Region+"-") {
		instance.Zone = l.options.Zones[name]
	}
	b.derive("zone", instance.Zone)
	if !instance.PublicIP && !b.bad("public_ip") {
		b.derived["external_ip"] = cty.NullVal(cty.String)
	}
	if script := b.text("startup_script"); script != "" {
		if _, twice := instance.Metadata["startup-script"]; twice {
			l.errorf(b.at("startup_script"), "metadata has a startup-script too").fix("keep one of the two")
		}
		if instance.Metadata == nil {
			instance.Metadata = map[string]string{}
		}
		instance.Metadata["startup-script"] = script
	}
	l.checkOSLogin(b, instance.IAPSSH, instance.Metadata)
	l.checkMetadata(b, "metadata", instance.Metadata)
	l.spec.Instances = append(l.spec.Instances, instance)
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
