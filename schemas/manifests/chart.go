package manifests

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
)

// Chart is a block's chart with its values. Rendering it also takes facts about the cluster.
type Chart struct {
	*Package
	block              *lang.Block
	release, namespace string
	files              []string // the texts of values_files
	values             *lang.Template
}

// NewChart reads the attributes values_files and values. It returns nil after an error.
func NewChart(b *lang.Block, from *Package, release, namespace string) *Chart {
	c, before := &Chart{Package: from, block: b, release: release, namespace: namespace}, len(b.Module.List)
	for i, name := range b.Texts("values_files") {
		at := b.AtIndex("values_files", i)
		text, err := b.Module.Files.Text(name)
		if err != nil {
			b.Errorf(at, "%v", err).Fix("name a UTF-8 text file inside the repository%s", relativeTo(b))
		}
		docs, _ := newParser().parse(text).report(b, at, name, false)
		if slices.ContainsFunc(docs, func(doc Document) bool { return !schemas.Is[schemas.Map](doc.Value) }) {
			b.Errorf(at, "%s is not a map of values", name).Fix("write it as NAME: VALUE lines")
		}
		c.files = append(c.files, text)
	}
	if b.Has("values") {
		if c.values = b.TreeTemplate("values"); c.values == nil {
			return nil
		}
	}
	if b.Module.List[before:].HasErrors() {
		return nil
	}
	return c
}

// Setting is what a chart is rendered for.
type Setting struct {
	kinds.ReleaseFacts
	// Install says that the release is new.
	Install bool
	// Stored says that state has the Secret of its generated values, which then stays even if it cannot be read.
	Stored          bool
	KubeVersion     string
	APIVersions     []string
	SkipDefinitions bool
}

// Rendering is a chart's documents. In them, only the fields that hold a late, a sensitive or a generated value become
// one.
type Rendering struct {
	// Now is what to apply. It differs from Later only for an install.
	Now, Later []Document
	// Definitions come from the folders crds.
	Definitions []Document
	// Store is the Secret that keeps the generated values, or nil if there are none.
	Store *Document
	// Regenerates says that a release which exists gets values that it has not had.
	Regenerates bool
	// Settles says that Later is known to differ from Now in more than hooks.
	Settles bool
	// Left are the objects of an adopted release that the chart no longer has.
	Left []string
	// Adopts reports whether an object is one of that release's.
	Adopts func(schemas.Map) bool
}

// Render reports false after an error.
func (c *Chart) Render(s Setting) (out Rendering, ok bool) {
	r, err := newRenderings(c, s)
	if err == nil {
		out, err = r.all()
	}
	b := c.block
	switch {
	case err == nil:
		return out, true
	case errors.Is(err, errSensitiveStructure):
		b.Errorf(b.At("values"), "a sensitive or a generated value decides which objects %s has, or whether it renders",
			b.Address()).
			Fix("give the chart a Secret's name, if it takes one, or a value that is not sensitive")
	case errors.Is(err, errLateStructure):
		b.Errorf(b.At("values"), "%s is not known until apply, and %s does more with it than put it into a field",
			b.WaitsFor("values"), b.Address()).Fix("use a value that a plan knows")
	case errors.Is(err, ErrRunaway):
		b.Module.Damage.Runaway = true
		b.Errorf(b.Range, "%s cannot be rendered: %v", b.Address(), err).Fix("look for a loop in its templates")
	default:
		b.Errorf(b.Range, "%s cannot be rendered: %v", b.Address(), err).Fix("correct its values, or the chart")
	}
	return out, false
}

func (r *renderings) all() (out Rendering, err error) {
	// Helm makes these first, so the templates see their APIs.
	if !r.SkipDefinitions {
		if out.Definitions, err = r.definitions(); err != nil {
			return out, err
		}
	}
	if r.Install { // whose errors are those that the user would see from Helm
		if _, err := r.get(variant{install: true}, r.samples[0]); err != nil {
			return out, err
		}
	}
	if r.Helm != nil {
		if out.Left, err = r.adopt(); err != nil {
			return out, err
		}
	}
	out.Adopts = func(object schemas.Map) bool { return r.helms[r.identityOf(object)] }
	var later *rendered
	if out.Later, later, err = r.marked(false); err != nil {
		return out, err
	}
	out.Now, out.Regenerates = out.Later, !r.Install && r.Helm == nil && r.Unread == "" && later.regenerates
	if r.Install {
		var now *rendered
		if out.Now, now, err = r.marked(true); err != nil {
			return out, err
		}
		objects := func(of *rendered, install bool) schemas.List {
			return slices.DeleteFunc(slices.Clone(r.redacted(of.withStore(), of, install)[:len(of.docs)]), IsHook)
		}
		out.Settles = !schemas.Equal(objects(now, true), objects(later, false))
	}
	if store := out.Later[len(out.Later)-1]; r.stores {
		out.Store = &store
	}
	out.Now, out.Later = out.Now[:len(out.Now)-1], out.Later[:len(out.Later)-1]
	r.warn(later)
	return out, nil
}

func (r *renderings) definitions() ([]Document, error) {
	values, _, err := r.valueTexts(r.samples[0], "")
	if err != nil {
		return nil, err
	}
	texts, err := r.Definitions(values)
	if errors.Is(err, ErrRunaway) { // a render meets any other error too, and hides what it must
		return nil, err
	}
	docs, _, err := r.parse(texts)
	for _, doc := range docs {
		object, _ := doc.Value.(schemas.Map)
		r.APIVersions = append(r.APIVersions, kinds.DefinedAPIs(object)...)
	}
	return docs, err
}

// IsHook reports whether a document is a hook or a test, and so no lasting part of the release.
func IsHook(doc schemas.Value) bool {
	object, _ := doc.(schemas.Map)
	return object.At("metadata", "annotations", kinds.HookAnnotation) != nil
}

// isRun reports whether an object is a hook that runs. Each run replaces the last, so it needs no new name.
func isRun(object schemas.Map) bool {
	return IsHook(object) && (object.Text("kind") == "Job" || object.Text("kind") == "Pod")
}

func named(object schemas.Map, name string) schemas.Map {
	object, metadata := maps.Clone(object), maps.Clone(object.Map("metadata"))
	object["metadata"], metadata["name"] = metadata, schemas.String(name)
	return object
}

// marked returns a chart's documents, with the store as the last.
func (r *renderings) marked(install bool) ([]Document, *rendered, error) {
	first, err := r.get(variant{install: install}, r.samples[0])
	if err != nil {
		return nil, nil, err
	}
	generates := first.generates || len(r.store.Adopted) > 0
	r.stores = r.stores || len(first.Traces)+len(first.Drawn)+len(r.store.Adopted)+len(r.store.Generated) > 0
	render := func(known map[string]string, fakeSecret string) (schemas.List, error) {
		v := variant{install: install, standIns: fakeSecret != ""}
		if first.sensitive {
			v.fakeSecret = fakeSecret
		}
		other, err := r.get(v, known)
		if err != nil {
			return nil, err
		}
		return other.withStore(), nil
	}
	source := renderer{
		samples: r.samples, sensitive: first.sensitive || generates, render: render, otherwise: "use a known value",
		mayIgnoreLate: true,
	}
	if r.values != nil {
		source.postpone = r.values.Postpone
	}
	values, err := markFields(first.withStore(), source)
	if errors.Is(err, errSensitiveStructure) && first.sensitive && !r.lookalikes {
		r.lookalikes = true
		r.done.Clear()
		return r.marked(install)
	} else if err != nil {
		return nil, nil, err
	}
	var invented schemas.List
	if source.sensitive {
		invented, _ = render(r.samples[0], fakeSecrets[0]) // markFields has had it
	}
	values = r.redacted(values, first, install)
	docs := make([]Document, len(values))
	for i, value := range values {
		docs[i] = Document{value, "the values that the chart generates"}
		if i < len(first.origins) {
			docs[i].Origin = first.origins[i]
		}
		if object, _ := value.(schemas.Map); !schemas.HasSecret(object.At("metadata", "name")) {
			continue
		} else if !isRun(object) {
			return nil, nil, fmt.Errorf("%s puts a generated or a sensitive value into a name", docs[i].Origin)
		}
		fake, _ := invented[i].(schemas.Map)
		docs[i].Value = named(value.(schemas.Map), fake.Text("metadata", "name"))
	}
	return docs, first, nil
}

// redacted hides the generated values of a render's documents and store, if the stored ones could not be read.
func (r *renderings) redacted(docs schemas.List, of *rendered, install bool) schemas.List {
	if r.Unread == "" || !r.stores {
		return docs
	}
	other, err := r.get(variant{install: install, standIns: true}, r.samples[0])
	if err != nil || len(other.docs) != len(of.docs) { // markFields refuses such a chart
		return docs
	}
	return redactDifferences(docs, of.withStore(), other.withStore()).(schemas.List)
}

// redactDifferences makes each part where two renderings differ equal to whatever secret the cluster has there.
func redactDifferences(tree, a, b schemas.Value) schemas.Value {
	switch {
	case schemas.Equal(a, b):
		return tree
	case !sameShape(a, b) || !sameShape(a, tree):
		return schemas.Secret{}
	}
	return mapChildren(tree, func(at step, child schemas.Value) schemas.Value {
		return redactDifferences(child, at.of(a), at.of(b))
	})
}

func (r *renderings) warn(of *rendered) {
	b := r.block
	for _, why := range of.Unchecked {
		b.Module.Warnf(b.Range, "%s", why).Fix("check the values against the chart's manual")
	}
	if missed := of.missedLookups(); missed != "" {
		b.Module.Warnf(b.Range, "%s looks up %s, and finds nothing: a chart sees only its own objects", b.Address(),
			missed).Fix("if the chart needs what is in them, give it that in values")
	}
}
