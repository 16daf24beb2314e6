package machine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

// Command returns a command that runs as root inside a running instance.
func (h *Host) Command(ctx context.Context, instance string, args ...string) (*exec.Cmd, error) {
	pid, err := h.firstProcess(ctx, instance)
	if err != nil {
		return nil, err
	}
	return Enter(ctx, pid, args...), nil
}

// firstProcess returns the pid of a guest's first process, once that has become systemd or QEMU. Before then its root
// may still be the host's, and a command that entered it would change the host's files.
func (h *Host) firstProcess(ctx context.Context, instance string) (int, error) {
	for {
		h.mu.Lock()
		g, err := h.named(instance)
		h.mu.Unlock()
		if err != nil {
			return 0, err
		}
		name, _ := os.ReadFile(fmt.Sprint("/proc/", g.process.Pid, "/comm")) // if it has ended, so has the guest
		if string(name) == "systemd\n" || strings.HasPrefix(string(name), "qemu-system") {
			return g.process.Pid, nil
		}
		if !program.Sleep(ctx, program.Poll) {
			return 0, context.Cause(ctx)
		}
	}
}

// Enter returns a command that runs inside the guest whose first process is pid.
func Enter(ctx context.Context, pid int, args ...string) *exec.Cmd {
	args = throughVM(pid, args)
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--target", fmt.Sprint(pid), "--all", "--"}, args...)...)
	cmd.Env = []string{guestPath, "HOME=/root", "TERM=" + os.Getenv("TERM")}
	return cmd
}
