package manifests

import (
	"cmp"
	"errors"
	"path"
	"regexp"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/manifests/internal/guard"
)

// building lets one build run at a time, since kustomize keeps its schema in a global.
var building sync.Mutex

// FromKustomization builds the folder that an attribute names, as `kustomize build` does.
func FromKustomization(b *lang.Block, name string) []Document {
	dir, at := b.Text(name), b.At(name)
	files := &confinedFiles{tree: b.Module.Files, settings: map[string]string{}}
	building.Lock()
	text, err := guard.Run(guard.Default, func() ([]byte, error) {
		defer openapi.ResetOpenAPI()
		objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, files.abs(dir))
		if err != nil || files.refusal != nil {
			return nil, cmp.Or(files.refusal, err) // kustomize takes a file that it may not read for a missing one
		}
		return objects.AsYaml()
	})
	building.Unlock()
	if err != nil {
		b.Module.Damage.Runaway = b.Module.Damage.Runaway || errors.Is(err, ErrRunaway)
		b.Module.Reject(at, kustomizeProblem(b, dir, err))
		return nil
	}
	docs, _ := newParser().parse(string(text)).report(b, at, "the build of "+path.Clean(dir), false)
	for _, doc := range docs {
		object, _ := doc.Value.(schemas.Map)
		if name := object.Text("metadata", "name"); kinds.IsSecret(object) && kinds.Unhashed(name) != name {
			b.Errorf(at, "the Secret %s would have a digest of its values in its name, for every plan to show",
				kinds.Unhashed(name)).Fix("set disableNameSuffixHash: true in the options of its secretGenerator")
			return nil
		}
	}
	return docs
}

var quotedValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?s)(literal source|env source|invalid utf8|value:|cannot unmarshal|\n).*")
})

func kustomizeProblem(b *lang.Block, dir string, err error) *lang.Problem {
	if refusal, ok := errors.AsType[*lang.Problem](err); ok {
		return refusal
	}
	// Some errors go on to quote a generator's values, or a whole patch.
	cause := quotedValue().ReplaceAllString(strings.ReplaceAll(err.Error(), b.Module.Files.Real()+"/", ""), "$1")
	fix := "correct it; `kustomize build " + dir + "` says more"
	switch {
	case strings.Contains(err.Error(), "--enable-helm"):
		return lang.Problemf("use a chart block for each", "%s has helmCharts, which would run a program", dir)
	case strings.Contains(err.Error(), "external plugins disabled"):
		return lang.Problemf("commit its output, and use files", "%s uses a plugin, which would run a program", dir)
	case strings.Contains(cause, "unable to find one of"), strings.Contains(cause, "must build at directory"):
		fix = "name a folder that has a kustomization.yaml" + relativeTo(b)
	}
	return lang.Problemf(fix, "%s cannot be built: %s", dir, strings.TrimSpace(cause))
}
