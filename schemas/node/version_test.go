package node

import (
	"crypto/sha256"
	"fmt"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"strings"
	"testing"
)

// fingerprints holds the digest of each version's code.
var fingerprints = map[string]string{"1": "630e01924a7303fa"}

func TestVersionFollowsTheCode(t *testing.T) {
	digest, top := sha256.New(), os.DirFS("../..")
	add := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(name, "_test.go") || entry.Name()[0] == '.' {
			return err
		}
		text, err := fs.ReadFile(top, name)
		if !strings.HasSuffix(name, ".go") {
			_, _ = fmt.Fprintln(digest, strings.Fields(string(text))) // a hash takes every write
			return err
		}
		var code scanner.Scanner // it skips comments
		code.Init(token.NewFileSet().AddFile(name, -1, len(text)), text, nil, 0)
		for _, kind, literal := code.Scan(); kind != token.EOF; _, kind, literal = code.Scan() {
			_, _ = fmt.Fprintln(digest, kind, strings.Fields(literal))
		}
		return err
	}
	for _, folder := range []string{"cmd/slipway-node", "schemas/node"} {
		if err := fs.WalkDir(top, folder, add); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprintf("%.8x", digest.Sum(nil)); got != fingerprints[Version] {
		t.Errorf("the agent's code has changed, and machines keep the agent that they have until Version does: "+
			"raise it if version %s has been released, and record the fingerprint %s", Version, got)
	}
}
