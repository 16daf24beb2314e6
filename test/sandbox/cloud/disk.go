package cloud

import (
	"cmp"
	"path"
	"strings"
)

type image struct {
	meta
	labelled
	Family       string   `json:"family"`
	Architecture string   `json:"architecture"`
	DiskSizeGB   long     `json:"diskSizeGb"`
	Licenses     []string `json:"licenses"`
	Status       string   `json:"status"`

	sequence int
}

func imageKind() *kind { return &kind{name: "image", levels: "global", blank: blank[image]} }

func (i *image) uses() []string {
	return []string{path.Dir(i.path) + "/family/" + i.Family}
}

func (i *image) prepare(r *call, _ object) {
	i.label(r, nil)
	i.Architecture, i.DiskSizeGB, i.Status = "X86_64", 10, "READY"
	if strings.Contains(i.Family, "arm64") {
		i.Architecture = "ARM64"
	}
	i.Licenses = []string{link(r.pathIn("global", "licenses", i.Family))}
	i.sequence = len(r.collections[path.Dir(i.path)])
}

// PublishImage makes a new image the newest of its family. It does nothing if the name is invalid or taken.
func (c *Cloud) PublishImage(project, family, name string) {
	c.locked(func() {
		r := c.background(&meta{project: project, scope: "global"})
		r.insert("images", &image{meta: meta{Name: name}, Family: family})
	})
}

// findImage looks an image up by its path, or by the path of its family.
func (r *call) findImage(p string) *image {
	newest, _ := r.at(p).(*image)
	for _, i := range usersOf[*image](r.Cloud, p) {
		if newest == nil || i.sequence > newest.sequence {
			newest = i
		}
	}
	if newest == nil {
		r.notFound(p)
		return &image{}
	}
	return newest
}

type disk struct {
	meta
	labelled
	SizeGB                long           `json:"sizeGb"`
	Type                  string         `json:"type"`
	SourceImage           string         `json:"sourceImage,omitempty"`
	SourceImageID         uint64         `json:"sourceImageId,string,omitempty"`
	Architecture          string         `json:"architecture,omitempty"`
	Licenses              []string       `json:"licenses,omitempty"`
	BlockSize             long           `json:"physicalBlockSizeBytes"`
	ProvisionedIOPS       long           `json:"provisionedIops,omitempty"`
	ProvisionedThroughput long           `json:"provisionedThroughput,omitempty"`
	EncryptionKey         *encryptionKey `json:"diskEncryptionKey,omitempty"`
	Status                string         `json:"status"`
	Users                 []string       `json:"users,omitempty"`
}

type encryptionKey struct {
	KMSKeyName string `json:"kmsKeyName"`
}

const maxDiskGB = 65536

func diskKind() *kind {
	return &kind{name: "disk", levels: "zones", blank: blank[disk], actions: map[string]action{
		"setLabels": edit((*disk).setLabels), "resize": edit((*disk).resize),
	}}
}

func (d *disk) uses() []string { return nil }

func (d *disk) prepare(r *call, _ object) {
	d.label(r, d.Labels)
	d.Type = cmp.Or(d.Type, r.scope+"/diskTypes/pd-standard")
	r.checkType("type", &d.Type, "diskTypes")
	r.check(path.Base(d.Type) != "local-ssd", "type", d.Type, "A local SSD can only be made with an instance.")
	if d.SourceImage != "" {
		source := r.findImage(r.resolve("sourceImage", d.SourceImage, "images"))
		d.SourceImage, d.SourceImageID = source.SelfLink, source.ID
		d.Licenses, d.Architecture = source.Licenses, source.Architecture
		d.SizeGB = cmp.Or(d.SizeGB, source.DiskSizeGB)
		r.check(d.SizeGB >= source.DiskSizeGB, "sizeGb", d.SizeGB,
			"Requested disk size cannot be smaller than the image size.")
	}
	d.SizeGB, d.BlockSize, d.Status = cmp.Or(d.SizeGB, 500), 4096, "READY"
	least := 10
	if strings.HasPrefix(path.Base(d.Type), "hyperdisk-") {
		least = 4
	}
	r.checkBetween("sizeGb", int(d.SizeGB), least, maxDiskGB)
}

func (d *disk) view(c *Cloud) object {
	v := *d
	v.Users = linksOf(usersOf[*instance](c, d.path))
	return &v
}

func (d *disk) removed(r *call) { r.notifyHost(func(h Host) { h.DeleteDisk(d.ID) }) }

func (d *disk) resize(r *call) {
	var sent struct {
		SizeGB long `json:"sizeGb"`
	}
	r.decode(&sent)
	r.check(sent.SizeGB > d.SizeGB && sent.SizeGB <= maxDiskGB, "sizeGb", sent.SizeGB,
		"New disk size must be larger than the existing size, up to 65536 GB.")
	d.SizeGB = sent.SizeGB
}

type attachedDisk struct {
	Kind             string          `json:"kind"`
	Index            int             `json:"index"`
	Type             string          `json:"type"`
	Mode             string          `json:"mode"`
	Interface        string          `json:"interface,omitempty"`
	Boot             bool            `json:"boot"`
	AutoDelete       bool            `json:"autoDelete"`
	DeviceName       string          `json:"deviceName"`
	Source           string          `json:"source,omitempty"`
	DiskSizeGB       long            `json:"diskSizeGb,omitempty"`
	Licenses         []string        `json:"licenses,omitempty"`
	EncryptionKey    *encryptionKey  `json:"diskEncryptionKey,omitempty"`
	InitializeParams *diskParameters `json:"initializeParams,omitempty"`

	scratchID uint64
}

type diskParameters struct {
	DiskName              string            `json:"diskName,omitempty"`
	Description           *string           `json:"description,omitempty"`
	DiskSizeGB            long              `json:"diskSizeGb,omitempty"`
	DiskType              string            `json:"diskType,omitempty"`
	SourceImage           string            `json:"sourceImage,omitempty"`
	Labels                map[string]string `json:"labels,omitempty"`
	ProvisionedIOPS       long              `json:"provisionedIops,omitempty"`
	ProvisionedThroughput long              `json:"provisionedThroughput,omitempty"`
}

const scratch = "SCRATCH"

// prepare checks what instances and templates have in common. earlier holds the disks before this one.
func (a *attachedDisk) prepare(r *call, earlier []attachedDisk, machineType string) {
	a.Kind, a.Index = "compute#attachedDisk", 0
	locals := 0
	for _, other := range earlier {
		a.Index = max(a.Index, other.Index+1)
		if other.Type == scratch {
			locals++
		}
	}
	r.choose("disks.type", &a.Type, "PERSISTENT", scratch)
	r.choose("disks.mode", &a.Mode, "READ_WRITE", "READ_ONLY")
	if a.Interface != "" || r.scope != "global" { // a template leaves the choice to its instances
		r.choose("disks.interface", &a.Interface, "SCSI", "NVME")
	}
	r.check(a.Boot == (len(earlier) == 0), "disks.boot", a.Boot, "The first disk, and no other, must be the boot disk.")
	r.check((a.Source == "") != (a.InitializeParams == nil), "disks.source", a.Source,
		"Exactly one of source and initializeParams must be given.")
	params := valueOf(a.InitializeParams)
	r.check((a.Type == scratch) == (path.Base(params.DiskType) == "local-ssd"), "disks.type", a.Type,
		"A SCRATCH disk, and no other, has the type local-ssd.")
	if a.Type == scratch {
		r.check(a.AutoDelete && !a.Boot, "disks.autoDelete", a.AutoDelete,
			"A local SSD must be deleted with its instance, and cannot boot it.")
		r.require(!strings.HasPrefix(machineType, "e2-"),
			"[%s, local-ssd] features are not compatible for creating instance.", machineType)
		a.DeviceName = cmp.Or(a.DeviceName, "local-ssd-"+long(locals).String())
	}
	a.DeviceName = cmp.Or(a.DeviceName, "persistent-disk-"+long(a.Index).String())
	for _, other := range earlier {
		r.check(other.DeviceName != a.DeviceName, "disks.deviceName", a.DeviceName, "Device names must be unique.")
	}
	r.checkLabels(params.Labels)
	r.check(!a.Boot || a.Source != "" || params.SourceImage != "", "disks.initializeParams.sourceImage", "",
		"A boot disk needs a source.")
	if params.DiskType != "" {
		r.checkType("disks.initializeParams.diskType", &params.DiskType, "diskTypes")
		r.checkDiskFits(params.DiskType, machineType)
	}
	if params.SourceImage != "" {
		source := r.findImage(r.resolve("disks.initializeParams.sourceImage", params.SourceImage, "images"))
		r.check(params.DiskSizeGB == 0 || params.DiskSizeGB >= source.DiskSizeGB, "disks.initializeParams.diskSizeGb",
			params.DiskSizeGB,
			"Requested disk size cannot be smaller than the image size.")
		r.check(!a.Boot || (source.Architecture == "ARM64") == armSeries.MatchString(machineType),
			"disks.initializeParams.sourceImage",
			params.SourceImage, "The image's architecture does not match the machine type's.")
	}
}

// attach makes or finds the disk.
func (a *attachedDisk) attach(r *call, to *instance, earlier []attachedDisk) {
	params := a.InitializeParams
	a.InitializeParams = nil
	if a.Type == scratch {
		a.DiskSizeGB, a.scratchID = 375, newID()
		return
	}
	if params != nil {
		name := to.Name
		if !a.Boot {
			name += "-" + long(a.Index).String()
		}
		name = cmp.Or(params.DiskName, name)
		// Google attaches a disk that has the name already, whatever the parameters say.
		if a.Source = r.pathIn(r.scope, "disks", name); r.at(a.Source) == nil {
			r.insert("disks", &disk{
				meta: meta{Name: name, Description: params.Description}, labelled: labelled{Labels: params.Labels},
				Type:   cmp.Or(params.DiskType, r.scope+"/diskTypes/"+defaultDiskType(path.Base(to.MachineType))),
				SizeGB: params.DiskSizeGB, SourceImage: params.SourceImage, EncryptionKey: a.EncryptionKey,
				ProvisionedIOPS: params.ProvisionedIOPS, ProvisionedThroughput: params.ProvisionedThroughput,
			})
		}
	}
	d := follow[disk](r, "disks.source", &a.Source, "disks")
	r.check(d.scope == r.scope, "disks.source", a.Source, "The disk must be in the instance's zone.")
	r.checkDiskFits(d.Type, to.MachineType)
	a.Licenses = d.Licenses
	for _, other := range earlier {
		r.check(other.Source != a.Source, "disks.source", a.Source, "The disk is attached to this instance already.")
	}
	for _, user := range usersOf[*instance](r.Cloud, d.path) {
		for _, other := range user.Disks {
			if other.Source == a.Source && (a.Mode != "READ_ONLY" || other.Mode != "READ_ONLY") {
				r.inUse(d, user.path)
			}
		}
	}
}
