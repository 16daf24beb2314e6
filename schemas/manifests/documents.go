// Package manifests turns YAML, files, URLs, kustomizations and charts into Kubernetes objects.
//
// Each source is a function that reads one attribute of a block and returns Documents: FromText, FromObject,
// FromFiles, FromKustomization, Downloader.FromURL and Chart.Render. Objects then unpacks and checks them. All report
// errors to the block's module.
package manifests

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// Document is a value that should be an object, or a list of them.
type Document struct {
	Value schemas.Value
	// Origin says where it is written.
	Origin string
}

// FromText reads YAML or JSON from an attribute. Only the fields that hold a late or a sensitive value become one.
func FromText(b *lang.Block, name string) []Document {
	at := b.At(name)
	template, isText := b.Template(name)
	if !isText {
		b.Errorf(at, "%s is not text", name).
			Fix("use object for a value that is written in HCL, and files for a list of files")
	}
	if template == nil {
		return nil
	}
	samples := [2]map[string]string{template.SampleValues(0), template.SampleValues(1)}
	text, sensitive, err := template.Render(samples[0], "")
	if err != nil {
		b.Errorf(at, "%s cannot be worked out before apply tells %s", name, b.WaitsFor(name)).
			Fix("use object, where each field may be late")
		return nil
	}
	p := newParser()
	docs, ok := p.parse(text).report(b, at, name, sensitive)
	if !ok {
		return nil
	}
	render := func(known map[string]string, fakeSecret string) (schemas.List, error) {
		text, _, err := template.Render(known, fakeSecret)
		if err != nil {
			return nil, err
		}
		parsed := p.parse(text)
		if len(parsed.failures) > 0 {
			return nil, fmt.Errorf("%s is not valid with the values that apply gave; quote them with jsonencode()",
				name)
		}
		return parsed.values(), nil
	}
	rendered := make(schemas.List, len(docs))
	for i, doc := range docs {
		rendered[i] = doc.Value
	}
	marked, err := markFields(rendered, renderer{
		samples: samples, sensitive: sensitive, render: render, postpone: template.Postpone,
		otherwise: "use object for it",
	})
	switch {
	case errors.Is(err, errSensitiveStructure):
		b.Errorf(at, "a sensitive value decides the structure of %s, so nothing in it could be shown", name).
			Fix("put sensitive values only where YAML has a value, or use object")
		return nil
	case err != nil:
		b.Errorf(at, "the structure of %s depends on %s, which is not known until apply", name, b.WaitsFor(name)).
			Fix("put late values only where YAML has a value, or use object")
		return nil
	}
	for i := range docs {
		docs[i].Value = marked[i]
	}
	return docs
}

// FromObject reads one object that is written in HCL, and leaves out its null attributes.
func FromObject(b *lang.Block, name string) []Document {
	// HCL keeps the last value of a repeated key, with no error.
	_ = hclsyntax.VisitAll(b.Expr(name), func(node hclsyntax.Node) hcl.Diagnostics {
		if object, ok := node.(*hclsyntax.ObjectConsExpr); ok {
			reportRepeatedKeys(b, object)
		}
		return nil
	})
	if tree, ok := b.Tree(name, lang.DropNulls); ok {
		return []Document{{tree, name}}
	}
	return nil
}

func reportRepeatedKeys(b *lang.Block, object *hclsyntax.ObjectConsExpr) {
	seen := map[string]bool{}
	for _, item := range object.Items {
		key, diags := item.KeyExpr.Value(nil)
		if diags.HasErrors() || !key.IsKnown() || key.IsNull() || key.Type() != cty.String {
			continue
		}
		if seen[key.AsString()] {
			b.Errorf(item.KeyExpr.Range(), "this key is repeated, so one of its values would be lost").
				Fix("keep one of the two")
		}
		seen[key.AsString()] = true
	}
}

// FromFiles reads the files that match an attribute's patterns, each once.
func FromFiles(b *lang.Block, name string) (docs []Document) {
	const fix = "name UTF-8 text files inside the repository, relative to the spec's folder"
	if b.IsEmpty(name) {
		b.Errorf(b.At(name), "%s is empty, so it matches no file", name).Fix(fix)
	}
	p, seen := newParser(), map[string]bool{}
	for i, pattern := range b.Texts(name) {
		at := b.AtIndex(name, i)
		paths, err := b.Module.Files.Glob(".", pattern)
		if err != nil {
			b.Errorf(at, "%v", err).Fix(fix)
		} else if len(paths) == 0 {
			b.Errorf(at, "no file matches %q", pattern).Fix(fix)
		}
		paths = slices.DeleteFunc(paths, func(path string) bool { return seen[path] })
		for path, file := range p.parseFiles(b.Module.Files, paths) {
			// Objects will refuse this many. The block has been counted already, and its objects count instead.
			if seen[path] = true; len(docs) > b.Module.ResourcesLeft()+1 {
				break
			}
			if file.err != nil {
				b.Errorf(at, "%v", file.err).Fix(fix)
			} else {
				more, _ := file.report(b, at, path, false)
				docs = append(docs, more...)
			}
		}
	}
	return docs
}

type parsedFile struct {
	parsedText
	err error
}

// parseFiles yields the files in order, and meanwhile parses the next ones on the other cores.
func (p parser) parseFiles(files *source.Tree, paths []string) iter.Seq2[string, parsedFile] {
	return func(yield func(string, parsedFile) bool) {
		const ahead = 16
		results, started := make([]chan parsedFile, len(paths)), 0
		for i, path := range paths {
			for ; started < min(i+ahead, len(paths)); started++ {
				result := make(chan parsedFile, 1)
				results[started] = result
				text, err := files.Text(paths[started])
				go func() { result <- parsedFile{p.parse(text), err} }()
			}
			if !yield(path, <-results[i]) {
				return
			}
		}
	}
}

// report reports the text's errors, and returns its valid documents and whether that is all of them. The cause of an
// error in a sensitive text is hidden, since it could quote the secret.
func (t parsedText) report(b *lang.Block, at hcl.Range, name string, sensitive bool) ([]Document, bool) {
	origin := func(number, line int) string { return fmt.Sprintf("%s, document %d, line %d", name, number, line) }
	for _, f := range t.failures {
		if sensitive && !f.overLimit {
			f.cause, f.fix = "not valid YAML (the cause is hidden, since it could show a sensitive value)", syntaxFix
		}
		b.Errorf(at, "%s: %s", origin(f.number, f.line), f.cause).Fix("%s", f.fix)
	}
	docs, ok := make([]Document, len(t.docs)), len(t.failures) == 0
	for i, doc := range t.docs {
		docs[i] = Document{doc.value, origin(doc.number, doc.line)}
		if schemas.AnyLeaf(doc.value, isPlaceholder) {
			p := lang.NULProblem()
			b.Errorf(at, "%s: %s", docs[i].Origin, p.What).Fix("%s", p.Fix)
			ok = false
		}
	}
	return docs, ok
}

func isPlaceholder(v schemas.Value) bool { return schemas.HasPlaceholder(schemas.Text(v)) }
