//go:build e2e

package machine

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

// host is a survey of this host, a line for each fact. Booting machines must leave it unchanged.
type host []string

// surveyHost also makes this process the parent of every orphan, so that it can tell its own leftovers from other
// processes.
func surveyHost(t *testing.T) (h host) {
	t.Helper()
	harness.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	for _, command := range []string{
		"nft --stateless list ruleset", "ip route show table all", "ip rule", "ip -brief link",
		"cat /proc/self/mountinfo",
	} {
		words := strings.Fields(command)
		out, err := exec.Command(words[0], words[1:]...).Output()
		harness.Must(t, err)
		for line := range strings.Lines(string(out)) {
			h = append(h, command+": "+line)
		}
	}
	for _, root := range []string{"/proc/sys", "/sys/module/nf_conntrack/parameters"} {
		_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			// Leave out read-only files: they are counters, or belong to another namespace.
			if err == nil && !info.IsDir() && (info.Mode()&0o200 != 0 || info.Name() == "nf_conntrack_max") &&
				info.Name() != "ns_last_pid" && info.Name() != "stat_refresh" {
				if value, err := os.ReadFile(path); err == nil {
					h = append(h, fmt.Sprintf("%s = %q", path, value))
				}
			}
			return nil
		})
	}
	// Besides a process and a mount, a thread or a descriptor can keep a namespace alive.
	for _, link := range glob("/proc/self/fd/*", "/proc/self/task/*/ns/*") {
		if target, _ := os.Readlink(link); regexp.MustCompile(`^(net|mnt|pid|uts|ipc|cgroup):\[`).MatchString(target) {
			h = append(h, "namespace "+target)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(h)))
}

func glob(patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // the patterns are well formed
		paths = append(paths, found...)
	}
	return paths
}

// isRestored checks that the host is as it was, and that the sandbox which had this folder left nothing.
func (h host) isRestored(t *testing.T, dir string) {
	t.Helper()
	eventually(t, time.Minute, func() error {
		left, now := traces(dir), surveyHost(t)
		for _, fact := range h {
			if _, found := slices.BinarySearch(now, fact); !found {
				left = append(left, "no longer "+fact)
			}
		}
		for _, fact := range now {
			if _, found := slices.BinarySearch(h, fact); !found {
				left = append(left, fact)
			}
		}
		if len(left) > 0 {
			return errors.New("left on the host:\n" + strings.Join(left, "\n"))
		}
		return nil
	})
}

// traces lists a sandbox's folder, processes, cgroups and loop devices.
func traces(dir string) (found []string) {
	for _, path := range glob(dir) {
		found = append(found, "folder "+path)
	}
	for _, process := range glob("/proc/[0-9]*") {
		status, _ := os.ReadFile(process + "/status") // it may just have ended
		if bytes.Contains(status, fmt.Appendf(nil, "\nPPid:\t%d\n", os.Getpid())) &&
			!bytes.Contains(status, []byte("(zombie)")) {
			command, _ := os.ReadFile(process + "/cmdline")
			found = append(found, fmt.Sprintf("process %s %.80q", process, command))
		}
	}
	name := "/" + filepath.Base(dir) + "-*"
	for _, path := range cgroups(name) {
		found = append(found, "cgroup "+path)
	}
	for _, loop := range glob("/sys/block/loop*/loop/backing_file") {
		if file, _ := os.ReadFile(loop); bytes.Contains(file, []byte(filepath.Base(dir))) {
			found = append(found, "loop device "+loop)
		}
	}
	return found
}

// cgroups finds a name at the top of each hierarchy, and under this process's own cgroup.
func cgroups(name string) []string {
	patterns := []string{"/sys/fs/cgroup" + name}
	own, _ := os.ReadFile("/proc/self/cgroup") // without it, no machine would have booted
	for line := range strings.Lines(string(own)) {
		patterns = append(patterns, "/sys/fs/cgroup/*"+strings.SplitN(strings.TrimSpace(line), ":", 3)[2]+name)
	}
	return slices.Compact(slices.Sorted(slices.Values(glob(patterns...))))
}

func TestCtrlCLeavesNothingBehind(t *testing.T) { interruptAnApply(t, syscall.SIGINT) }

// interruptAnApply signals the whole process group, as a terminal does, once a machine runs a pod.
func interruptAnApply(t *testing.T, signal syscall.Signal) {
	bin, spec, parent := harness.Programs(t), t.TempDir(), t.TempDir()
	harness.CopyExample(t, "small", spec)
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	harness.Must(t, err)
	before := surveyHost(t)

	run := exec.Command(filepath.Join(bin, "slipway-sandbox"), "run", "--boot", "machine", "--",
		filepath.Join(bin, "slipway"), "apply", "--auto-approve")
	run.Dir, run.Env, run.Stdout, run.Stderr = spec, append(os.Environ(), "TMPDIR="+parent), output, output
	run.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	harness.Must(t, run.Start())
	t.Cleanup(func() {
		_ = run.Process.Kill() // it has ended, unless the test failed
		if printed, _ := os.ReadFile(output.Name()); t.Failed() {
			t.Logf("it printed:\n%s", printed)
		}
		harness.Must(t, output.Close())
	})
	var dir string
	eventually(t, waitTimeout, func() error {
		logs := glob(parent + "/slipway-sandbox-*/disks/*/var/log/pods/*/etcd/*.log")
		if len(logs) == 0 {
			return errors.New("no machine has started etcd")
		}
		dir, _, _ = strings.Cut(logs[0], "/disks/")
		return nil
	})
	live := strings.Join(traces(dir), "\n")
	for _, kind := range []string{"folder ", "process ", "cgroup ", "loop device "} {
		if !strings.Contains(live, kind) {
			t.Errorf("even while machines run, no %sshows in:\n%s", kind, live)
		}
	}

	harness.Must(t, syscall.Kill(-run.Process.Pid, signal))
	hung := time.AfterFunc(waitTimeout, func() { _ = run.Process.Kill() })
	if err := run.Wait(); !hung.Stop() || err == nil {
		t.Errorf("want a prompt end and an exit code other than 0, got: %v", err)
	}
	before.isRestored(t, dir)
}
