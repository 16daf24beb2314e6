package addons

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/slipway-dev/slipway/schemas"
)

// Overrides are the settings that every addon accepts. They apply in the order of these fields.
type Overrides struct {
	Version, Image string
	Containers     []Container
	Tolerations    []Taint
	Patches        []Patch
}

// Container changes one container. Resources that it does not name keep their values.
type Container struct {
	Name, Image      string
	Requests, Limits map[string]string
	Range            hcl.Range
}

const officialRegistry = "registry.k8s.io"

func (m *manifest) override(o Overrides, imagePrefix, mirror string) {
	m.setImages(o, imagePrefix, mirror)
	for _, container := range o.Containers {
		m.setContainer(container)
	}
	for _, pod := range m.pods() {
		for _, taint := range o.Tolerations {
			add(pod, "tolerations", taint.toleration())
		}
	}
	for _, patch := range o.Patches {
		m.patch(patch)
	}
}

func (t Taint) toleration() schemas.Map {
	toleration := schemas.Map{"key": schemas.String(t.Key), "effect": schemas.String(t.Effect)}
	if t.Value == "" {
		toleration["operator"] = schemas.String("Exists")
	} else {
		toleration["operator"], toleration["value"] = schemas.String("Equal"), schemas.String(t.Value)
	}
	return toleration
}

func (m *manifest) setImages(o Overrides, imagePrefix, mirror string) {
	const fix = `give each container its own, as in container "NAME" { image = "..." }`
	repositories := map[string]bool{}
	for _, container := range containersOf(m.pods()...) {
		image := container.Text("image")
		own := strings.HasPrefix(image, imagePrefix)
		if own {
			repositories[repositoryOf(image)] = true
			if o.Version != "" {
				image = repositoryOf(image) + ":" + versionTag(image, o.Version)
			}
		}
		if rest, official := strings.CutPrefix(image, officialRegistry+"/"); official && mirror != "" {
			image = mirror + "/" + rest
		}
		if own && o.Image != "" {
			image = o.Image
		}
		container["image"] = schemas.String(image)
	}
	switch {
	case o.Version != "" && len(repositories) == 0:
		m.refuse("version", fix, "no image starts with %s, so version changes none", imagePrefix)
	case o.Image != "" && len(repositories) != 1:
		m.refuse("image", "set version, or "+fix, "it has %d images of its own, so image cannot stand for one",
			len(repositories))
	}
}

// repositoryOf returns an image without its tag and digest.
func repositoryOf(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if i := strings.LastIndexAny(image, ":/"); i >= 0 && image[i] == ':' {
		return image[:i]
	}
	return image
}

// versionTag returns a version as a tag, with a leading v only if the image's current tag has one.
func versionTag(image, version string) string {
	number := strings.TrimPrefix(version, "v")
	switch {
	case number == "" || number[0] < '0' || number[0] > '9':
		return version
	case strings.HasPrefix(image, repositoryOf(image)+":v"):
		return "v" + number
	}
	return number
}

func (m *manifest) setContainer(c Container) {
	var names []string
	for _, container := range containersOf(m.pods()...) {
		if names = append(names, container.Text("name")); container.Text("name") != c.Name {
			continue
		}
		if c.Image != "" {
			container["image"] = schemas.String(c.Image)
		}
		for field, amounts := range map[string]map[string]string{"requests": c.Requests, "limits": c.Limits} {
			for name, amount := range amounts {
				setText(container, amount, "resources", field, name)
			}
		}
		m.checkLimits(c, container)
	}
	if !slices.Contains(names, c.Name) {
		m.refuseAt(c.Range, "use one of "+strings.Join(names, ", "), "it has no container %q", c.Name)
	}
}

// checkLimits rejects an override that leaves a request above its limit. The user may have set only one of the two, and
// not know the other.
func (m *manifest) checkLimits(c Container, container schemas.Map) {
	requests, limits := container.Map("resources", "requests"), container.Map("resources", "limits")
	for _, name := range slices.Sorted(maps.Keys(limits)) {
		request, requestErr := resource.ParseQuantity(fmt.Sprint(requests[name]))
		limit, limitErr := resource.ParseQuantity(fmt.Sprint(limits[name]))
		if requestErr == nil && limitErr == nil && request.Cmp(limit) > 0 {
			m.refuseAt(c.Range, "set "+name+" in both requests and limits",
				"container %s requests %v of %s, which is over its limit of %v", c.Name, requests[name], name,
				limits[name])
		}
	}
}
