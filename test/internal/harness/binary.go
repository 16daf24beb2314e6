// Package harness runs the real slipway program against a sandbox, the way a user does.
//
// A package that uses it needs
//
//	func TestMain(m *testing.M) { harness.Main(m) }
package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/slipway-dev/slipway/schemas/node"
)

// BinaryVariable names a slipway program that is already built.
const BinaryVariable = "SLIPWAY_TEST_BIN"

var buildDir string

// Main runs a package's tests, and then removes the program that was built for them.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "slipway-e2e-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := m.Run()
	_ = os.RemoveAll(buildDir) // a leftover in the temporary folder fails no test
	os.Exit(code)
}

// Root returns the top folder of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// binary returns the path of the program, which it builds unless BinaryVariable names one. It reads the source folders
// first, so that Go's test cache notices when they change.
var binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv(BinaryVariable); path != "" {
		if !filepath.IsAbs(path) {
			path = filepath.Join(Root(), path)
		}
		_, err := os.Stat(path)
		return path, err
	}
	if buildDir == "" {
		return "", errors.New("the package's TestMain must call harness.Main")
	}
	for _, source := range []string{"cmd", "planner", "providers", "schemas", "state"} {
		err := filepath.WalkDir(filepath.Join(Root(), source), func(_ string, _ fs.DirEntry, err error) error {
			return err
		})
		if err != nil {
			return "", err
		}
	}
	overlay, err := agentOverlay()
	if err != nil {
		return "", err
	}
	path := filepath.Join(buildDir, "slipway")
	return path, goBuild(path, "./cmd/slipway", "-overlay="+overlay)
})

// Programs returns a folder that holds slipway and slipway-sandbox, for a shell's PATH.
func Programs(t *testing.T) string {
	t.Helper()
	path, err := binary()
	Must(t, err)
	if filepath.Dir(path) == buildDir {
		Must(t, goBuild(filepath.Join(buildDir, "slipway-sandbox"), "./cmd/slipway-sandbox", "-ldflags=-s -w"))
	}
	return filepath.Dir(path)
}

// agentOverlay returns a file that has Go embed the agent without a write to the source tree. A build that no machine
// here will run is only a line of text.
func agentOverlay() (string, error) {
	var overlay struct{ Replace map[string]string }
	overlay.Replace = map[string]string{}
	for _, architecture := range node.Architectures {
		name := "slipway-node-" + node.Version + "-" + architecture
		file := filepath.Join(buildDir, name)
		overlay.Replace[filepath.Join(Root(), "providers", "agent", "programs", name)] = file
		var err error
		if runtime.GOOS == "linux" && architecture == runtime.GOARCH && !testing.Short() {
			err = goBuild(file, "./cmd/slipway-node", "-ldflags=-s -w")
		} else {
			err = os.WriteFile(file, []byte(name), 0o600)
		}
		if err != nil {
			return "", err
		}
	}
	path := filepath.Join(buildDir, "overlay.json")
	data, err := json.Marshal(overlay)
	return path, errors.Join(err, os.WriteFile(path, data, 0o600))
}

func goBuild(path, program, flag string) error {
	build := exec.Command("go", "build", "-buildvcs=false", flag, "-o", path, program)
	build.Dir, build.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", program, err, output)
	}
	return nil
}
