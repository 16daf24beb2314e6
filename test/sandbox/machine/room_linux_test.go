//go:build e2e

package machine_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	sandboxed "github.com/slipway-dev/slipway/test/sandbox/machine"
)

func TestAFileSystemTooFullForAKubeletIsRefused(t *testing.T) {
	dir := t.TempDir()
	refusal := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread and its mounts end with the goroutine
		for _, step := range []func() error{
			func() error { return unix.Unshare(unix.CLONE_NEWNS) },
			func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
			func() error { return unix.Mount("tmpfs", dir, "tmpfs", 0, "size=400k") },
			func() error { return os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 360<<10), 0o600) },
		} {
			if err := step(); err != nil {
				refusal <- err
				return
			}
		}
		_, err := sandboxed.New(dir)
		refusal <- err
	}()
	if err := <-refusal; err == nil || !strings.Contains(err.Error(), "is 10% free, and a kubelet needs 15%") {
		t.Errorf("got %v, want a refusal that gives both figures", err)
	}
}
