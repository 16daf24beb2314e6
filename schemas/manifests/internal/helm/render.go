package helm

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/manifests/internal/guard"
)

// Input is all that a render depends on.
type Input struct {
	Release, Namespace string
	// Values are YAML or JSON texts. A later one wins, as with several -f flags.
	Values      []string
	Install     bool
	KubeVersion string
	APIVersions []string
	// Draws answers the functions that depend on chance or the clock.
	Draws *Draws
	// Fields returns the fields of Secrets that a call's result goes into.
	Fields func(Call) []string
	// Lookup returns nil for an object that is not there.
	Lookup func(apiVersion, kind, namespace, name string) schemas.Map
	// Validate asks for Output.Violations, and runs the notes, where many charts check their values.
	Validate bool
}

// Text is YAML, and the chart's file that it comes from.
type Text struct{ File, YAML string }

// Output is what a chart gives.
type Output struct {
	Documents []Text
	// Drawn holds the result of each call that Input.Draws answered, by its key.
	Drawn map[string]string
	// Fresh says that one of them was not stored.
	Fresh bool
	// Traces has each call, with the text by which its stand-in can be found, if any.
	Traces map[Call]string
	Schema
}

// Render runs the templates. With an error, the Output may still have the schema's Violations.
func (c *Chart) Render(in Input) (Output, error) {
	return guard.Run(guard.Default, func() (out Output, err error) {
		loaded, top, err := c.prepare(in)
		if err != nil {
			return out, err
		}
		if in.Validate {
			out.Schema = checkSchemas(loaded, top["Values"].(common.Values), "")
		}
		markFiles(loaded, in.Validate)
		out.Drawn, out.Traces = map[string]string{}, map[Call]string{}
		calls := &calls{Input: in, out: &out}
		files, err := engine.Engine{CustomTemplateFuncs: functions(in, calls)}.
			RenderWithContext(context.Background(), loaded, top)
		maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, notesFile) })
		for _, name := range slices.Sorted(maps.Keys(files)) {
			for _, text := range Split(files[name]) {
				out.Documents = append(out.Documents, Text{name, text})
			}
		}
		return out, err
	})
}

// Split cuts a template's output into documents by Helm's rule, which is looser than YAML's.
func Split(text string) (documents []string) {
	parts := releaseutil.SplitManifests(text)
	names := slices.Collect(maps.Keys(parts))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	for _, name := range names {
		documents = append(documents, parts[name])
	}
	return documents
}

// Definitions returns the files in the folders crds of the chart, and of the subcharts that these values enable.
func (c *Chart) Definitions(valueTexts []string) ([]Text, error) {
	mayDefine := func(file archive.BufferedFile) bool {
		return strings.Contains("/"+file.Name, "/crds/") || strings.HasSuffix(file.Name, ".tgz")
	}
	if !slices.ContainsFunc(c.files, mayDefine) {
		return nil, nil
	}
	return guard.Run(guard.Default, func() (texts []Text, _ error) {
		loaded, _, err := c.enabled(valueTexts)
		if err != nil {
			return nil, err
		}
		for _, crd := range loaded.CRDObjects() {
			texts = append(texts, Text{crd.Filename, string(crd.File.Data)})
		}
		slices.SortFunc(texts, func(a, b Text) int { return strings.Compare(a.File, b.File) })
		return texts, nil
	})
}

// enabled returns the chart with only its enabled subcharts, and the values in one map.
func (c *Chart) enabled(valueTexts []string) (*chart.Chart, common.Values, error) {
	loaded, err := c.load()
	if err != nil {
		return nil, nil, err
	}
	values := common.Values{}
	for _, text := range valueTexts {
		layer, err := loader.LoadValues(strings.NewReader(text))
		if err != nil {
			return nil, nil, err
		}
		values = loader.MergeMaps(values, layer)
	}
	return loaded, values, chartutil.ProcessDependencies(loaded, values)
}

// prepare returns that chart, and what its templates see.
func (c *Chart) prepare(in Input) (*chart.Chart, common.Values, error) {
	loaded, values, err := c.enabled(in.Values)
	if err != nil {
		return nil, nil, err
	}
	capabilities := common.DefaultCapabilities.Copy()
	version, err := common.ParseKubeVersion(in.KubeVersion)
	if err != nil {
		return nil, nil, err
	}
	capabilities.KubeVersion, capabilities.APIVersions = *version, in.APIVersions
	if wanted := loaded.Metadata.KubeVersion; wanted != "" && !chartutil.IsCompatibleRange(wanted, version.String()) {
		return nil, nil, fmt.Errorf("the chart needs Kubernetes %s, and the cluster has %s", wanted, version)
	}
	// A revision that counted up would change the objects at every apply.
	release := common.ReleaseOptions{
		Name: in.Release, Namespace: in.Namespace, Revision: 1, IsInstall: in.Install, IsUpgrade: !in.Install,
	}
	// Helm's own check of the schema would follow a $ref to any file or address.
	top, err := commonutil.ToRenderValuesWithSchemaValidation(loaded, values, release, capabilities, true)
	return loaded, top, err
}

// notesFile gives text for people, which may hold secrets.
const notesFile = "NOTES.txt"

// markFiles has each template say when it starts and ends, so that a generated value belongs to its file.
func markFiles(c *chart.Chart, withNotes bool) {
	var templates []*common.File // two aliases of one chart share the old list
	for _, file := range c.Templates {
		switch marked := *file; {
		case strings.HasSuffix(file.Name, notesFile) && !withNotes:
		case strings.HasPrefix(path.Base(file.Name), "_"):
			templates = append(templates, file)
		default:
			_, name, _ := strings.Cut(path.Join(c.ChartFullPath(), file.Name), "/")
			start := "{{" + enterFile + " " + strconv.Quote(name) + "}}"
			marked.Data = bytes.Join([][]byte{[]byte(start), file.Data, []byte("{{" + leaveFile + "}}")}, nil)
			templates = append(templates, &marked)
		}
	}
	c.Templates = templates
	for _, sub := range c.Dependencies() {
		markFiles(sub, withNotes)
	}
}
