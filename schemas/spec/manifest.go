package spec

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/manifests"
)

func manifestSchema() *lang.Schema {
	return &lang.Schema{
		Name: "manifest", Labelled: true, ForEach: true, DependsOn: true, RawBlocks: lifecycleOnly,
		MayHoldSecret: []string{"yaml", "object", "for_each"},
		Doc: "Kubernetes objects. It takes exactly one of `yaml`, `files`, `object`, `kustomize` and `url`, " +
			"and needs `control_plane` or `cluster.kubeconfig`. " +
			"Text means what it means to kubectl. An object may be declared only once",
		Attributes: []lang.Attribute{
			{Name: "yaml", Type: lang.Any,
				Doc: "YAML or JSON text, with any number of documents and `kind: List`. It may hold late values"},
			{Name: "files", Type: lang.TextList, Rule: notEmpty,
				Doc: "patterns of YAML or JSON files, in which `**` crosses folders. Each must match a file"},
			{Name: "object", Type: lang.Any,
				Doc: "one object, written in HCL. Attributes that are `null` are left out. It may hold late values"},
			{Name: "kustomize", Type: cty.String, Rule: notEmpty,
				Doc: "a folder with a kustomization.yaml, to build as `kustomize build` does. " +
					"All that it names must be inside the repository"},
			{Name: "url", Type: cty.String, Rule: webURL,
				Doc: "where to download the text. It is cached; offline, one that is not in the cache goes unchecked"},
			{Name: "sha256", Type: cty.String, Rule: digest, Doc: "the digest of that download"},
			{Name: "namespace", Type: cty.String, Rule: namespaceName,
				Doc: "the namespace of the objects that name none, as with `kubectl apply -n`; without it, " +
					"`default`. It does not create the Namespace"},
			{Name: "wait", Type: cty.Bool, Default: cty.True,
				Doc: "wait for each object to be ready, and for each Job to complete"},
			{Name: "timeout", Type: cty.String, Default: cty.StringVal("5m"), Rule: duration("h, m, s", "24h"),
				Doc: "how long to wait for each, in `h`, `m` and `s`; at most 24 hours"},
		},
	}
}

func buildManifest(d *draft, b *lang.Block) {
	requireControlPlane(d, b, true)
	manifest := Manifest{Block: d.origin(b)}
	if b.Bool("wait") {
		manifest.Timeout = parseDuration(b.Text("timeout"))
	}
	given := slices.DeleteFunc([]string{"yaml", "files", "object", "kustomize", "url"}, func(name string) bool {
		return !b.Has(name)
	})
	var docs []manifests.Document
	switch {
	case len(given) == 0:
		d.Errorf(b.Range, "%s has no objects", b.Path()).Fix("set one of yaml, files, object, kustomize and url")
	case len(given) > 1:
		d.Errorf(b.At(given[1]), "%s has both %s and %s", b.Path(), given[0], given[1]).
			Fix("keep one, and move the other to a manifest of its own")
	case b.Has("sha256") && !b.Has("url"):
		d.Errorf(b.At("sha256"), "sha256 has no url to check").Fix("remove it")
	case b.Invalid(given[0], "sha256", "namespace"):
	case b.Has("yaml"):
		docs = manifests.FromText(b, "yaml")
	case b.Has("object"):
		docs = manifests.FromObject(b, "object")
	case b.Has("kustomize"):
		docs = manifests.FromKustomization(b, "kustomize")
	case b.Has("files"):
		before := len(d.List)
		if docs = manifests.FromFiles(b, "files"); len(docs) == 0 && len(d.List) == before {
			d.Warnf(b.At("files"), "the files of %s hold no object", b.Path()).
				Fix("check that they were written whole; objects that were in them will be deleted")
		}
	case !b.Has("sha256"):
		d.Errorf(b.At("url"), "url needs sha256, so that the objects cannot change unseen").
			Fix("set sha256 to what sha256sum prints for the download")
	default:
		const fix = "check the URL and the connection, or keep the file in the repository and use files"
		docs = d.downloader.FromURL(d.ctx, b, b.Text("url"), b.Text("sha256"), fix)
	}
	if len(docs) > 0 {
		d.AddResources(b.Range, -1) // its objects count instead of the block
		manifest.Objects, manifest.Sources = claimObjects(d, b, b.At(given[0]), docs, b.Text("namespace"))
	}
	d.spec.Manifests = append(d.spec.Manifests, manifest)
}

// claimObjects returns the valid objects that no other block declares, and where each is written. The list of objects
// is never nil.
func claimObjects(
	d *draft, b *lang.Block, at hcl.Range, docs []manifests.Document, namespace string,
) (objects []schemas.Map, origins []string) {
	objects = []schemas.Map{}
	elsewhere := manifests.Objects(d.Module, at, docs, namespace, func(object manifests.Object) {
		if d.claim(b, at, object.ID, "declare it once; this one is in "+object.Origin) {
			objects, origins = append(objects, object.Fields), append(origins, object.Origin)
		}
	})
	if len(elsewhere) > 0 {
		const format = "%d of the objects name another namespace, and go there; the first is in %s"
		d.Warnf(b.At("namespace"), format, len(elsewhere), elsewhere[0]).
			Fix("remove metadata.namespace from them, or move them to a manifest of their own")
	}
	return objects, origins
}
