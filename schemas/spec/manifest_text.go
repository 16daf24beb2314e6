package spec

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/spec/internal/limits"
	"github.com/slipway-dev/slipway/schemas/spec/internal/objects"
	"github.com/slipway-dev/slipway/schemas/spec/internal/source"
)

// parse reads the documents of a text. In a sensitive one, the parser's words could quote a secret.
func (l *loader) parse(at hcl.Range, name, text string, sensitive bool) ([]document, bool) {
	parsed, failures := objects.Parse(text)
	return l.accept(at, name, parsed, failures, sensitive)
}

func (l *loader) accept(at hcl.Range, name string, parsed []objects.Document, failures []objects.Error, sensitive bool) ([]document, bool) {
	origin := func(number, line int) string { return fmt.Sprintf("%s, document %d, line %d", name, number, line) }
	for _, failure := range failures {
		if failure.Limit != nil {
			l.errorf(at, "%s: %v", origin(failure.Number, failure.Line), failure.Limit).fix("%s", failure.Limit.Fix)
			continue
		}
		if sensitive {
			failure.Cause = "not valid YAML (the cause is hidden, since it could show a sensitive value)"
			failure.Fix = "correct the YAML there; jsonencode() quotes a value that a template puts in"
		}
		l.errorf(at, "%s: %s", origin(failure.Number, failure.Line), failure.Cause).fix("%s", failure.Fix)
	}
	docs, ok := make([]document, len(parsed)), len(failures) == 0
	for i, doc := range parsed {
		docs[i] = document{doc.Value, origin(doc.Number, doc.Line)}
		if schemas.AnyLeaf(doc.Value, func(leaf schemas.Value) bool { text := schemas.Text(leaf); return schemas.HasPlaceholder(text) }) {
			l.errorf(at, "%s: %s", docs[i].origin, nulProblem().what).fix("%s", nulProblem().fix)
			ok = false
		}
	}
	return docs, ok
}

func (l *loader) fileDocuments(b *body) (docs []document) {
	const fix = "name UTF-8 text files inside the repository, relative to the spec's folder"
	seen := map[string]bool{}
	if b.emptied("files") {
		l.errorf(b.at("files"), "files is empty, so it matches no file").fix(fix)
	}
	for i, pattern := range b.list("files") {
		at := elementRange(b.fields["files"].expr, cty.NumberIntVal(int64(i)), b.at("files"))
		names, err := l.tree.Glob(".", pattern)
		if err != nil {
			l.errorf(at, "%v", err).fix(fix)
		} else if len(names) == 0 {
			l.errorf(at, "no file matches %q", pattern).fix(fix)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return seen[name] })
		for name, file := range l.parseFiles(names) {
			if seen[name] = true; l.resources+len(docs) > limits.Resources+1 { // objectsOf refuses that many
				break
			}
			if file.err != nil {
				l.errorf(at, "%v", file.err).fix(fix)
			} else {
				more, _ := l.accept(at, name, file.docs, file.failures, false)
				docs = append(docs, more...)
			}
		}
	}
	return docs
}

type parsedFile struct {
	docs     []objects.Document
	failures []objects.Error
	err      error
}

// parseFiles yields the files in order, and meanwhile parses the next ones on the other cores.
func (l *loader) parseFiles(names []string) iter.Seq2[string, parsedFile] {
	return func(yield func(string, parsedFile) bool) {
		results := make([]chan parsedFile, len(names))
		const ahead = 16
		started := 0
		for i, name := range names {
			for ; started < min(i+ahead, len(names)); started++ {
				result := make(chan parsedFile, 1)
				results[started] = result
				text, err := l.tree.Text(names[started])
				go func() {
					docs, failures := objects.Parse(text)
					result <- parsedFile{docs, failures, err}
				}()
			}
			if !yield(name, <-results[i]) {
				return
			}
		}
	}
}

func (l *loader) downloadedDocuments(b *body) []document {
	if !b.set("sha256") {
		l.errorf(b.at("url"), "url needs sha256, so that the objects cannot change unseen").fix("set sha256 to what sha256sum prints for the download")
		return nil
	}
	return l.download(b, b.text("url"), b.text("sha256"), "check the URL and the connection, or keep the file in the repository and use files")
}

// download returns nil after an error, and offline for what is not in the cache.
func (l *loader) download(b *body, url, sum, fix string) []document {
	var text string
	data, err := source.Fetch(l.ctx, l.options.HTTP, l.options.CacheDir, url, sum)
	if err == nil {
		text, err = source.Text(data)
	}
	switch {
	case errors.Is(err, source.ErrOffline):
	case errors.Is(err, source.ErrDigest):
		l.errorf(b.at("sha256"), "the download %v", err).fix("check that the new content is what you want, and then update sha256")
	case err != nil:
		l.errorf(b.at("url"), "the download %v", err).fix("%s", fix)
	default:
		docs, _ := l.parse(b.at("url"), url[strings.LastIndexByte(url, '/')+1:], text, false)
		return docs
	}
	return nil
}
