package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

// storedSecrets returns a telling piece of every version in Secret Manager, by the version's name.
func storedSecrets(t *testing.T, p *harness.Project) map[string]string {
	t.Helper()
	pieces := map[string]string{}
	for _, secret := range matching(p.Cloud.Inventory(""), `^projects/[^/]+/secrets/[^/ ]+$`) {
		list := harness.Get[struct{ Versions []struct{ Name string } }](p, "/v1/"+secret+"/versions")
		for _, version := range list.Versions {
			data := harness.Get[struct{ Payload struct{ Data []byte } }](p, "/v1/"+version.Name+":access").Payload.Data
			pieces[path.Base(secret)+"/"+path.Base(version.Name)] = privatePart(t, data)
		}
	}
	return pieces
}

// privatePart returns a token without its public id, or the middle line of a key, which no certificate shares.
func privatePart(t *testing.T, data []byte) string {
	t.Helper()
	block, rest := pem.Decode(data)
	if block == nil {
		text := strings.TrimSpace(string(data))
		return text[strings.IndexByte(text, '.')+1:]
	}
	if !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		if len(rest) == 0 {
			t.Fatal("a secret holds no private key")
		}
		return privatePart(t, rest)
	}
	lines := strings.Split(strings.TrimSpace(string(pem.EncodeToMemory(block))), "\n")
	return lines[len(lines)/2]
}

// reveals looks for a secret as it is, and in base64 wherever it may start within a longer encoded text.
func reveals(text, secret string) bool {
	for skip := range 3 {
		whole := secret[skip:]
		if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3]))) {
			return true
		}
	}
	return strings.Contains(text, secret)
}

// visibleTexts returns all that somebody with no access to Secret Manager might read, by where it is.
func visibleTexts(t *testing.T, p *harness.Project) map[string]string {
	t.Helper()
	texts := p.StateFiles()
	for i, result := range p.History() {
		if !slices.Contains(result.Args, "kubeconfig") {
			texts[fmt.Sprint("command ", i, result.Args)] = result.Stdout + result.Stderr
		}
	}
	for _, object := range matching(p.Cloud.Inventory(""), `/(instances|instanceTemplates)/`) {
		texts[object] = string(p.REST(http.MethodGet, "/compute/v1/"+object, ""))
		if strings.Contains(object, "/instances/") {
			texts[object+"/serialPort"] = string(p.REST(http.MethodGet, "/compute/v1/"+object+"/serialPort", ""))
		}
	}
	harness.Must(t, filepath.WalkDir(p.Sandbox.Dir, func(file string, _ fs.DirEntry, _ error) error {
		if filepath.Ext(file) != ".log" {
			return nil
		}
		data, err := os.ReadFile(file)
		texts[file] = string(data)
		return err
	}))
	return texts
}
