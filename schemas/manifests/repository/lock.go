package repository

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/slipway-dev/slipway/schemas/lang/limits"
)

// LockFile is the name of the lock file, in the spec's root folder.
const LockFile = ".slipway.lock.hcl"

// Lock holds the SHA-256 digest of each packaged chart.
type Lock map[Source]string

type lockFile struct {
	Charts []lockedChart `hcl:"chart,block"`
}

type lockedChart struct {
	Name       string `hcl:"name,label"`
	Repository string `hcl:"repository"`
	Version    string `hcl:"version"`
	SHA256     string `hcl:"sha256"`
}

// ParseLock reads what Lock.Text writes.
func ParseLock(text string) (Lock, error) {
	if err := new(limits.Syntax).Config(text); err != nil {
		return nil, err
	}
	var contents lockFile
	file, diags := hclsyntax.ParseConfig([]byte(text), LockFile, hcl.InitialPos)
	// A loop could run for hours.
	diags = append(diags, hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
		if loop, ok := node.(*hclsyntax.ForExpr); ok {
			return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Not plain text", Subject: &loop.SrcRange}}
		}
		return nil
	})...)
	if !diags.HasErrors() {
		diags = gohcl.DecodeBody(file.Body, nil, &contents)
	}
	if diags.HasErrors() {
		return nil, diags[0]
	}
	lock := Lock{}
	for _, chart := range contents.Charts {
		if digest, err := hex.DecodeString(chart.SHA256); err != nil || len(digest) != sha256.Size {
			return nil, fmt.Errorf("the sha256 of %s is not 64 hexadecimal digits", chart.Name)
		}
		lock[Source{chart.Repository, chart.Name, chart.Version}] = chart.SHA256
	}
	return lock, nil
}

// Sources returns the charts, in order.
func (l Lock) Sources() []Source {
	return slices.SortedFunc(maps.Keys(l), func(a, b Source) int { return cmp.Compare(a.String(), b.String()) })
}

// Text returns the content of the lock file.
func (l Lock) Text() []byte {
	var contents lockFile
	for _, s := range l.Sources() {
		contents.Charts = append(contents.Charts, lockedChart{s.Name, s.Repository, s.Version, l[s]})
	}
	file := hclwrite.NewEmptyFile()
	gohcl.EncodeIntoBody(contents, file.Body())
	return append([]byte("# `slipway lock` writes this file. Commit it.\n"), file.Bytes()...)
}
