package ccm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

// settings are what one pod would run with.
type settings struct {
	flags     values
	self      cloud.Instance            // the pod's machine
	instances map[string]cloud.Instance // those that it can see, by name
}

// values are flags, or the keys of an INI section. Either may be repeated.
type values map[string][]string

func (v values) get(key string) string {
	if all := v[key]; len(all) > 0 {
		return all[len(all)-1]
	}
	return ""
}

func (v values) on(key string, otherwise bool) bool {
	if on, err := strconv.ParseBool(v.get(key)); err == nil {
		return on
	}
	return otherwise
}

func (c *controller) readSettings(ctx context.Context, pod *corev1.Pod) (settings, error) {
	container := pod.Spec.Containers[0]
	s := settings{
		flags: parseFlags(slices.Concat(container.Command, container.Args)), instances: map[string]cloud.Instance{},
	}
	if s.flags.get("cloud-provider") != "gce" {
		return s, errors.New("the pod needs --cloud-provider=gce")
	}
	ipamOff := slices.ContainsFunc(strings.Split(s.flags.get("controllers"), ","), func(name string) bool {
		return name == "-node-ipam-controller" || name == "-nodeipam"
	})
	if !ipamOff && !s.flags.on("allocate-node-cidrs", false) {
		return s, errors.New("the pod needs --allocate-node-cidrs=true, or --controllers=*,-node-ipam-controller")
	}
	if ipamOff {
		delete(s.flags, "cidr-allocator-type")
	}
	text, err := c.mountedFile(ctx, pod, s.flags.get("cloud-config"))
	if err != nil {
		return s, fmt.Errorf("--cloud-config: %w", err)
	}
	conf, err := parseGlobal(text)
	if err != nil {
		return s, fmt.Errorf("cloud config: %w", err)
	}
	all := slices.DeleteFunc(c.cloud.Instances(), func(i cloud.Instance) bool {
		return i.Project != conf.get("project-id")
	})
	self := slices.IndexFunc(all, func(i cloud.Instance) bool { return i.Name == pod.Spec.NodeName && i.Running })
	if self < 0 {
		return s, fmt.Errorf("the pod's node %s is no running instance of project-id %q", pod.Spec.NodeName,
			conf.get("project-id"))
	}
	s.self = all[self]
	if err := c.checkFit(conf, s.self, all); err != nil {
		return s, fmt.Errorf("cloud config: %w", err)
	}
	if !c.cloud.Permits(s.self, "compute.instances.get") {
		return s, fmt.Errorf("the account %q of %s lacks compute.instances.get, or a scope for it",
			s.self.ServiceAccount, s.self.Name)
	}
	wide := conf.on("multizone", false) || conf.on("regional", false)
	for _, instance := range all {
		if instance.Zone == s.self.Zone || wide && regionOf(instance.Zone) == regionOf(s.self.Zone) {
			s.instances[instance.Name] = instance
		}
	}
	return s, nil
}

func (c *controller) checkFit(conf values, self cloud.Instance, all []cloud.Instance) error {
	for _, pair := range [][2]string{{"network-name", self.Network}, {"subnetwork-name", self.Subnetwork}} {
		if key, want := pair[0], pair[1]; path.Base(conf.get(key)) != path.Base(want) {
			return fmt.Errorf("%s is %q, but %s is on %s", key, conf.get(key), self.Name, want)
		}
	}
	project := cmp.Or(conf.get("network-project-id"), self.Project)
	if !strings.HasPrefix(self.Network, "projects/"+project+"/") {
		return fmt.Errorf("network-project-id is %q, but %s is on %s", project, self.Name, self.Network)
	}
	if name := conf.get("secondary-range-name"); name != "" &&
		!slices.ContainsFunc(c.cloud.Subnetworks(), func(s cloud.Subnetwork) bool {
			return s.Path == self.Subnetwork && s.SecondaryRanges[name].IsValid()
		}) {
		return fmt.Errorf("secondary-range-name %q is no range of %s", name, self.Subnetwork)
	}
	// A pool may have no machines yet, so a tag that a firewall rule targets counts too.
	var known []string
	for _, instance := range all {
		if instance.Network == self.Network {
			known = append(known, instance.Tags...)
		}
	}
	for _, rule := range c.cloud.Firewalls() {
		if rule.Network == self.Network {
			known = append(known, rule.TargetTags...)
		}
	}
	if !slices.ContainsFunc(conf["node-tags"], func(tag string) bool { return slices.Contains(known, tag) }) {
		return fmt.Errorf("node-tags %q name no tag in use on %s", conf["node-tags"], self.Network)
	}
	return nil
}

// mountedFile returns what the pod's first container finds at a path that lies in a ConfigMap volume.
func (c *controller) mountedFile(ctx context.Context, pod *corev1.Pod, file string) (string, error) {
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		rest, inside := strings.CutPrefix(file+"/", path.Clean(mount.MountPath)+"/")
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.Name == mount.Name && v.ConfigMap != nil
		})
		if !inside || i < 0 {
			continue
		}
		source, key := pod.Spec.Volumes[i].ConfigMap, path.Join(mount.SubPath, rest)
		if len(source.Items) > 0 {
			item := slices.IndexFunc(source.Items, func(item corev1.KeyToPath) bool { return item.Path == key })
			if item < 0 {
				continue
			}
			key = source.Items[item].Key
		}
		configMap, err := c.admin.CoreV1().ConfigMaps(pod.Namespace).
			Get(ctx, source.Name, metav1.GetOptions{ResourceVersion: "0"})
		if err != nil {
			return "", err
		}
		if text, ok := configMap.Data[key]; ok {
			return text, nil
		}
	}
	return "", fmt.Errorf("no ConfigMap volume holds the file %q", file)
}

func parseFlags(args []string) values {
	flags := values{}
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if name, ok := strings.CutPrefix(name, "--"); ok {
			if !joined {
				value = "true"
				if i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
					value = args[i+1]
				}
			}
			flags[name] = append(flags[name], value)
		}
	}
	return flags
}

// parseGlobal reads the section [global] of an INI file.
func parseGlobal(text string) (values, error) {
	conf, section := values{}, ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		key, value, assigns := strings.Cut(line, "=")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			section = strings.ToLower(line)
		case !assigns || section == "":
			return nil, fmt.Errorf("%q is not KEY = VALUE inside a section", line)
		case section == "[global]":
			key = strings.ToLower(strings.TrimSpace(key))
			conf[key] = append(conf[key], strings.Trim(strings.TrimSpace(value), `"`))
		}
	}
	return conf, nil
}

func regionOf(zone string) string { return zone[:max(0, strings.LastIndex(zone, "-"))] }
