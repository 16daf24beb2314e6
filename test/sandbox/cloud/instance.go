package cloud

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
)

type instance struct {
	meta
	labelled
	machine
	Hostname           string `json:"hostname,omitempty"`
	DeletionProtection bool   `json:"deletionProtection"`
	Status             string `json:"status"`
	LastStartTimestamp string `json:"lastStartTimestamp,omitempty"`
	LastStopTimestamp  string `json:"lastStopTimestamp,omitempty"`
	Fingerprint        string `json:"fingerprint"`

	guest *guest
}

const (
	running    = "RUNNING"
	terminated = "TERMINATED"
)

func instanceKind() *kind {
	whenStopped := func(change func(*instance, *call)) action {
		return edit(func(i *instance, r *call) {
			r.require(i.Status == terminated, "The instance '%s' must be stopped for this change.", i.path)
			change(i, r)
		})
	}
	shield := whenStopped((*instance).updateShieldedConfig)
	shield.method = http.MethodPatch
	return &kind{name: "instance", levels: "zones", blank: blank[instance], actions: map[string]action{
		"setLabels":                    edit((*instance).setLabels),
		"setMetadata":                  edit((*instance).setMetadata),
		"setTags":                      edit((*instance).setTags),
		"setDeletionProtection":        edit((*instance).setDeletionProtection, "deletionProtection"),
		"start":                        edit((*instance).start),
		"stop":                         edit((*instance).stop, "discardLocalSsd"),
		"reset":                        edit((*instance).reset),
		"setMachineType":               whenStopped((*instance).setMachineType),
		"setServiceAccount":            whenStopped((*instance).setServiceAccount),
		"setScheduling":                whenStopped((*instance).setScheduling),
		"updateShieldedInstanceConfig": shield,
		"addAccessConfig":              edit((*instance).addAccessConfig, "networkInterface"),
		"deleteAccessConfig":           edit((*instance).deleteAccessConfig, "networkInterface", "accessConfig"),
		"attachDisk":                   edit((*instance).attachDisk, "forceAttach"),
		"detachDisk":                   edit((*instance).detachDisk, "deviceName"),
		"setDiskAutoDelete":            edit((*instance).setDiskAutoDelete, "deviceName", "autoDelete"),
		"getGuestAttributes":           read(http.MethodGet, (*instance).guestAttributes, "queryPath", "variableKey"),
		"serialPort":                   read(http.MethodGet, (*instance).serialPort, "port", "start"),
	}}
}

func idKey(id uint64) string { return "instance " + strconv.FormatUint(id, 10) }

func (c *Cloud) instanceByID(id uint64) *instance { return first(usersOf[*instance](c, idKey(id))) }

func (i *instance) uses() []string {
	nic := i.nic()
	keys := []string{idKey(i.ID), nic.Network, nic.Subnetwork, ipKey(nic.Network, nic.NetworkIP)}
	if ip := first(nic.AccessConfigs).NATIP; ip != "" {
		keys = append(keys, ipKey("", ip))
	}
	for _, d := range i.Disks {
		keys = append(keys, d.Source)
	}
	return keys
}

func (i *instance) prepare(r *call, _ object) {
	i.label(r, i.Labels)
	fill(&i.Shielded, shieldedConfig{})
	s := i.validate(r)
	if r.err != nil {
		return
	}
	for n := range i.Disks {
		i.Disks[n].attach(r, i, i.Disks[:n])
	}
	nic := &i.NetworkInterfaces[0]
	nic.StackType, nic.Fingerprint = "IPV4_ONLY", newFingerprint()
	nic.NetworkIP = r.internalIP("networkInterfaces.networkIP", s,
		r.reservedIP("networkInterfaces.networkIP", nic.NetworkIP))
	r.requireUnheld(nic.Network, nic.NetworkIP, neverShare)
	r.assignAliases(s, nic)
	for n := range nic.AccessConfigs {
		nic.AccessConfigs[n].claim(r)
	}
	i.guest = &guest{attributes: map[string]string{}}
	i.boot(r)
}

func (a *accessConfig) claim(r *call) {
	a.NATIP = r.externalIP("accessConfigs.natIP", a.NATIP)
	r.requireUnheld("", a.NATIP, neverShare)
}

func (i *instance) view(c *Cloud) object {
	v := *i
	v.Disks = slices.Clone(v.Disks)
	for n, attached := range v.Disks {
		if d, ok := c.at(attached.Source).(*disk); ok {
			v.Disks[n].DiskSizeGB = d.SizeGB
		}
	}
	v.Tags.Items = slices.Sorted(slices.Values(v.Tags.Items))
	v.Fingerprint = fingerprintOf([]string{
		i.LabelFingerprint, i.Metadata.Fingerprint, i.Tags.Fingerprint, i.MachineType, i.Status,
	})
	return &v
}

func (i *instance) boot(r *call) {
	i.Status, i.LastStartTimestamp = running, computeTime()
	snapshot := r.snapshot(i)
	r.notifyHost(func(h Host) { h.Start(snapshot) })
}

func (i *instance) halt(r *call) {
	if i.Status == running {
		i.Status = terminated
		snapshot := r.snapshot(i)
		r.notifyHost(func(h Host) { h.Stop(snapshot) })
	}
}

func (i *instance) discardLocalDisks(r *call) {
	for _, attached := range i.Disks {
		if attached.Type == scratch {
			r.notifyHost(func(h Host) { h.DeleteDisk(attached.scratchID) })
		}
	}
}

func (i *instance) checkDelete(r *call) {
	r.check(!i.DeletionProtection, "deletionProtection", true,
		"Resource cannot be deleted if it's protected against deletion.")
}

func (i *instance) removed(r *call) {
	last := *i
	last.halt(r)
	i.discardLocalDisks(r)
	for _, attached := range i.Disks {
		if d := r.at(attached.Source); d != nil && attached.AutoDelete && len(r.users[d.head().path]) == 0 {
			r.remove(d)
		}
	}
	for _, g := range usersOf[*group](r.Cloud, memberKey(i.path)) {
		smaller := *g
		smaller.drop(i.path)
		r.put(&smaller)
	}
	r.onSuccess(func() {
		if m := r.members[i.path]; m != nil && m.action == settled {
			r.schedule(m, recreating)
		}
	})
}

// setAccess replaces the access configs without touching the stored instance's slices.
func (i *instance) setAccess(configs ...accessConfig) {
	nic := i.nic()
	nic.AccessConfigs, nic.Fingerprint = configs, newFingerprint()
	i.NetworkInterfaces = []networkInterface{nic}
}

func (i *instance) start(r *call) {
	r.noBody()
	if i.Status == running {
		return
	}
	for _, access := range i.nic().AccessConfigs {
		access.NATIP = cmp.Or(access.NATIP, r.freeExternalIP())
		i.setAccess(access)
	}
	i.boot(r)
}

func (i *instance) stop(r *call) {
	r.noBody()
	local := slices.ContainsFunc(i.Disks, func(d attachedDisk) bool { return d.Type == scratch })
	r.require(!local || r.query.Has("discardLocalSsd"),
		"A VM with a local SSD needs a value for discardLocalSsd to be stopped.")
	i.halt(r)
	if r.query.Get("discardLocalSsd") == "true" {
		i.discardLocalDisks(r)
	}
	i.LastStopTimestamp = computeTime()
	for _, access := range i.nic().AccessConfigs {
		i.setAccess(access.whenStopped(r))
	}
}

// whenStopped returns the access config of a stopped instance, which keeps only a reserved address.
func (a accessConfig) whenStopped(r *call) accessConfig {
	if len(usersOf[*address](r.Cloud, ipKey("", a.NATIP))) == 0 {
		a.NATIP = ""
	}
	return a
}

func (i *instance) reset(r *call) {
	r.noBody()
	if i.Status != running {
		r.fail(http.StatusBadRequest, "resourceNotReady", "The resource '%s' is not ready", i.path)
	}
	i.halt(r)
	i.boot(r)
}

func (i *instance) setMetadata(r *call) {
	var sent metadata
	r.decode(&sent)
	r.requireFingerprint(sent.Fingerprint, i.Metadata.Fingerprint,
		"Supplied fingerprint does not match current metadata fingerprint.")
	sent.prepare(r)
	i.Metadata = sent
}

func (i *instance) setTags(r *call) {
	var sent tags
	r.decode(&sent)
	r.requireFingerprint(sent.Fingerprint, i.Tags.Fingerprint,
		"Supplied fingerprint does not match current tags fingerprint.")
	sent.prepare(r)
	i.Tags = sent
}

func (i *instance) setDeletionProtection(r *call) {
	r.noBody()
	protect, err := strconv.ParseBool(cmp.Or(r.query.Get("deletionProtection"), "true"))
	r.require(err == nil, "Invalid value for field 'deletionProtection'.")
	i.DeletionProtection = protect
}

func (i *instance) setMachineType(r *call) {
	var sent struct {
		MachineType string `json:"machineType"`
	}
	r.decode(&sent)
	r.checkType("machineType", &sent.MachineType, "machineTypes")
	r.check(armSeries.MatchString(path.Base(sent.MachineType)) == armSeries.MatchString(path.Base(i.MachineType)),
		"machineType", sent.MachineType, "The architecture cannot be changed.")
	i.MachineType = sent.MachineType
	i.prepareScheduling(r)
	for _, attached := range i.Disks {
		if d, ok := r.at(attached.Source).(*disk); ok {
			r.checkDiskFits(d.Type, i.MachineType)
		}
	}
}

func (i *instance) setServiceAccount(r *call) {
	var sent attachedAccount
	r.decode(&sent)
	if i.ServiceAccounts = nil; sent.Email != "" {
		sent.prepare(r)
		i.ServiceAccounts = []attachedAccount{sent}
	}
}

func (i *instance) setScheduling(r *call) {
	i.Scheduling = scheduling{}
	r.decode(&i.Scheduling)
	i.prepareScheduling(r)
}

func (i *instance) updateShieldedConfig(r *call) {
	var merged shieldedConfig
	r.decodeFrom(mergePatch(encode(i.Shielded), r.body), &merged)
	merged.prepare(r)
	i.Shielded = &merged
}

func (r *call) requireParameter(name, want string) {
	r.require(want != "" && r.query.Get(name) == want,
		"Invalid value for field '%s': '%s'. The instance has none of that name.", name, r.query.Get(name))
}

func (i *instance) addAccessConfig(r *call) {
	var sent accessConfig
	r.decode(&sent)
	r.requireParameter("networkInterface", i.nic().Name)
	r.require(len(i.nic().AccessConfigs) == 0, "At most one access config is supported.")
	sent.prepare(r)
	if sent.claim(r); i.Status != running {
		sent = sent.whenStopped(r)
	}
	i.setAccess(sent)
}

func (i *instance) deleteAccessConfig(r *call) {
	r.noBody()
	r.requireParameter("networkInterface", i.nic().Name)
	r.requireParameter("accessConfig", first(i.nic().AccessConfigs).Name)
	i.setAccess()
}

func (i *instance) attachDisk(r *call) {
	var sent attachedDisk
	r.decode(&sent)
	r.check(sent.Source != "", "source", "", "Only an existing disk can be attached.")
	r.require(r.query.Get("forceAttach") != "true", "Only a regional disk can be attached by force.")
	if account := r.findAccount(i.account().Email); account != nil {
		r.authorize("iam.serviceAccounts.actAs", &account.policy)
	}
	sent.prepare(r, i.Disks, path.Base(i.MachineType))
	sent.attach(r, i, i.Disks)
	i.Disks = append(slices.Clone(i.Disks), sent)
}

func (i *instance) setDiskAutoDelete(r *call) {
	r.noBody()
	name := r.query.Get("deviceName")
	n := slices.IndexFunc(i.Disks, func(d attachedDisk) bool { return d.DeviceName == name })
	autoDelete, err := strconv.ParseBool(r.query.Get("autoDelete"))
	r.require(err == nil, "Invalid value for field 'autoDelete'.")
	r.require(n >= 0, "No attached disk found with device name '%s'", name)
	if n >= 0 {
		i.Disks = slices.Clone(i.Disks)
		i.Disks[n].AutoDelete = autoDelete
	}
}

func (i *instance) detachDisk(r *call) {
	r.noBody()
	name := r.query.Get("deviceName")
	n := slices.IndexFunc(i.Disks, func(d attachedDisk) bool { return d.DeviceName == name })
	switch {
	case n < 0:
		r.require(false, "No attached disk found with device name '%s'", name)
	case i.Disks[n].Boot || i.Disks[n].Type == scratch:
		r.check(false, "deviceName", name,
			fmt.Sprintf("A boot disk or local SSD cannot be detached from '%s'.", i.Name))
	default:
		i.Disks = slices.Delete(slices.Clone(i.Disks), n, n+1)
	}
}
