// Package harness runs the real slipway program against a sandbox, the way a user does.
//
// A package that uses it needs
//
//	func TestMain(m *testing.M) { harness.Main(m) }
package harness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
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
	for _, source := range []string{"cmd/slipway", "planner", "providers", "schemas", "state"} {
		err := filepath.WalkDir(filepath.Join(Root(), source), func(_ string, _ fs.DirEntry, err error) error {
			return err
		})
		if err != nil {
			return "", err
		}
	}
	path := filepath.Join(buildDir, "slipway")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/slipway")
	build.Dir = Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building slipway: %w\n%s", err, output)
	}
	return path, nil
})
