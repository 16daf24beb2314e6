package manifests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/manifests/internal/helm"
)

// renderings are the renders of one chart for one plan. Each is made once. Apply makes more, with the late values.
type renderings struct {
	*Chart
	Setting
	samples [2]map[string]string
	store   store
	// stores says that the chart generates values.
	stores bool
	// lookalikes says that the chart refused the usual stand-ins for the sensitive values.
	lookalikes bool
	// helms holds the objects of the release that is adopted.
	helms  map[kinds.Identity]bool
	draws  *helm.Draws
	parser parser

	done   sync.Map // a function that gives a render, by its inputs
	parsed sync.Map // a function that gives a parsedText, by its text
}

// variant says how a render differs from the real one of an upgrade.
type variant struct {
	install bool
	// standIns invents the generated values, and fakeSecret the sensitive ones.
	standIns   bool
	fakeSecret string
	// explains has stand-ins checked as real values are, for an error that may be shown.
	explains bool
}

// rendered is one render.
type rendered struct {
	helm.Output
	docs      schemas.List
	origins   []string
	sensitive bool // some value is
	generates bool // some value is generated, or read from a Secret in the cluster
	// missed holds the lookups that found nothing.
	missed      map[string]bool
	store       schemas.Map
	regenerates bool
	// fields returns where the result of each call is, in a render with stand-ins.
	fields func() map[helm.Call][]string
}

func (r *rendered) withStore() schemas.List { return append(slices.Clone(r.docs), r.store) }

// missedLookups names no object if a sensitive value could be in its name.
func (r *rendered) missedLookups() string {
	if r.sensitive && len(r.missed) > 0 {
		return "other objects"
	}
	return schemas.Some(slices.Sorted(maps.Keys(r.missed)))
}

func newRenderings(c *Chart, s Setting) (*renderings, error) {
	r := &renderings{Chart: c, Setting: s, stores: s.Stored, parser: newParser(), helms: map[kinds.Identity]bool{}}
	if r.parser.lastKeyWins = true; c.values != nil {
		r.samples = [2]map[string]string{c.values.SampleValues(0), c.values.SampleValues(1)}
	}
	if len(s.Store) > 0 && json.Unmarshal(s.Store, &r.store) != nil {
		return nil, fmt.Errorf("the Secret %s/%s is damaged; restore it, or delete it to generate every value anew",
			c.namespace, kinds.StoreName(c.release))
	}
	if r.draws = (&helm.Draws{Stored: r.store.Generated}); s.Unread != "" {
		r.draws.StandIn = 1
	}
	return r, nil
}

// get returns a render for these values of the late attributes.
func (r *renderings) get(v variant, known map[string]string) (*rendered, error) {
	once, _ := r.done.LoadOrStore(fmt.Sprint(v, known), sync.OnceValues(func() (*rendered, error) {
		out, err := r.render(v, known)
		if err != nil {
			return nil, r.withoutSecrets(v, known, out, err)
		}
		return out, r.completeStore(v, known, out)
	}))
	return once.(func() (*rendered, error))()
}

func (r *renderings) render(v variant, known map[string]string) (out *rendered, err error) {
	out = &rendered{missed: map[string]bool{}}
	in := helm.Input{
		Release: r.release, Namespace: r.namespace, Install: v.install, KubeVersion: r.KubeVersion,
		APIVersions: r.APIVersions, Draws: r.draws, Validate: !v.standIns || v.explains,
		Fields: func(call helm.Call) []string {
			if traced, err := r.get(variant{install: v.install, standIns: true}, r.samples[0]); err == nil {
				return traced.fields()[call]
			}
			return nil
		},
	}
	if v.standIns {
		in.Draws = &helm.Draws{StandIn: 2}
	}
	if in.Values, out.sensitive, err = r.valueTexts(known, v.fakeSecret); err != nil {
		return out, err
	}
	// An upgrade finds what an install would have left, and the data that the chart's own Secrets have now.
	var installed *rendered
	var installErr error
	in.Lookup = func(_, kind, namespace, name string) (found schemas.Map) {
		if v.install {
			return nil
		}
		wanted, before := kinds.Identity{Kind: kind, Namespace: namespace, Name: name}, v
		before.install = true
		if installed, installErr = r.get(before, known); installErr == nil {
			found = r.find(installed, wanted, !v.standIns)
			out.generates = out.generates || r.Secrets[wanted] != nil
		}
		if found == nil {
			out.missed[strings.TrimSpace(kind+" "+strings.Trim(namespace+"/"+name, "/"))] = true
		}
		return found
	}
	output, err := r.Package.Render(in)
	if errors.Is(err, ErrRunaway) { // it may still write to out
		return &rendered{}, err
	}
	if out.Output = output; v.standIns {
		out.Violations = nil
	}
	out.generates = out.generates || len(output.Traces) > 0 || installed != nil && installed.generates
	if missed := out.missedLookups(); err != nil && missed != "" {
		err = fmt.Errorf("%w (as an upgrade, it looks up %s, but a chart sees only its own objects)", err, missed)
	}
	if err := cmp.Or(r.violation(out, known), installErr, err); err != nil {
		return out, err
	}
	if installed != nil {
		out.Fresh = out.Fresh || installed.Fresh
		for key, text := range installed.Drawn {
			out.Drawn[key] = cmp.Or(out.Drawn[key], text)
		}
	}
	out.fields = sync.OnceValue(func() map[helm.Call][]string { return r.fieldsOfCalls(out) })
	docs, values, err := r.parse(out.Documents)
	for _, doc := range docs {
		out.origins = append(out.origins, doc.Origin)
	}
	out.docs = values
	return out, err
}

var templatePlace = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`[\w./-]+/templates/[\w./-]+(:\d+)?`)
})

// withoutSecrets words the failure of a render so that it quotes no sensitive or generated value.
func (r *renderings) withoutSecrets(v variant, known map[string]string, failed *rendered, err error) error {
	_, worded := errors.AsType[schemaError](err)
	if worded || errors.Is(err, ErrRunaway) || v.fakeSecret != "" ||
		!failed.sensitive && (v.standIns || !failed.generates) {
		return err
	}
	if _, same := r.get(variant{v.install, true, fakeSecrets[0], true}, known); same != nil {
		return errors.New(strings.ReplaceAll(same.Error(), fakeSecrets[0], "(sensitive)"))
	}
	return fmt.Errorf("it fails in %s (the cause is hidden, since it could show a sensitive value)",
		cmp.Or(templatePlace().FindString(err.Error()), "its values"))
}

// parse reads texts on every core. Most are the same in each render.
func (r *renderings) parse(texts []helm.Text) (docs []Document, values schemas.List, _ error) {
	results := make([]parsedText, len(texts))
	var parsers errgroup.Group
	parsers.SetLimit(4)
	for i, text := range texts {
		once, _ := r.parsed.LoadOrStore(text.YAML,
			sync.OnceValue(func() parsedText { return r.parser.parse(text.YAML) }))
		parsers.Go(func() error {
			results[i] = once.(func() parsedText)()
			return nil
		})
	}
	_ = parsers.Wait() // errors are in the results
	for i, result := range results {
		file := texts[i].File
		if len(result.failures) > 0 {
			f := result.failures[0]
			return nil, nil, fmt.Errorf("%s gives YAML that is not valid, at line %d of a document: %s", file, f.line,
				f.cause)
		}
		for _, doc := range result.docs {
			if schemas.AnyLeaf(doc.value, isPlaceholder) {
				return nil, nil, fmt.Errorf("%s: %s", file, lang.NULProblem().What)
			}
			for _, object := range unpack(doc.value) {
				if hook, _ := object.(schemas.Map); isRun(hook) && hook.At("metadata", "name") == nil {
					object = named(hook, hook.Text("metadata", "generateName")+"hook")
				}
				if !isTest(object) {
					docs, values = append(docs, Document{object, file}), append(values, object)
				}
			}
		}
	}
	return docs, values, nil
}

// isTest reports whether a document is a hook that only `helm test` or `helm rollback` runs.
func isTest(doc schemas.Value) bool {
	object, _ := doc.(schemas.Map)
	return IsHook(doc) && !slices.ContainsFunc(kinds.HookEvents(object), func(event string) bool {
		return !strings.HasPrefix(event, "test") && !strings.HasSuffix(event, "-rollback")
	})
}
