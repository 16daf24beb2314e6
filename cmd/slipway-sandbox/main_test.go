//go:build linux

package main

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_THE_SANDBOX") != "" {
		main()
	}
	m.Run()
}

// launch starts the program, and returns the first line that it prints and its temporary folder.
func launch(t *testing.T, args ...string) (cmd *exec.Cmd, line, tmp string) {
	t.Helper()
	tmp = t.TempDir()
	cmd = exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), "BE_THE_SANDBOX=1", "TMPDIR="+tmp)
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, _ = bufio.NewReader(out).ReadString('\n')
	return cmd, strings.TrimSpace(line), tmp
}

func wantExit(t *testing.T, cmd *exec.Cmd, tmp string, code int) {
	t.Helper()
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != code {
		t.Errorf("ended with %v, want code %d", err, code)
	}
	if left, _ := os.ReadDir(tmp); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}

func wantGone(t *testing.T, pid string) {
	t.Helper()
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if line, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(line) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("process %s still runs", pid)
		}
	}
}

func TestRunReturnsTheExitCodeAndEndsWhatTheCommandLeft(t *testing.T) {
	cmd, pid, tmp := launch(t, "run", "--boot=none", "--", "sh", "-c", "sleep 60 & echo $!; exit 7")
	wantExit(t, cmd, tmp, 7)
	wantGone(t, pid)
}

func TestRunForwardsASignalAndServesUntilTheCommandEnds(t *testing.T) {
	cmd, _, tmp := launch(t, "run", "--boot=none", "--", "sh", "-c",
		`trap '"$0" inventory && exit 9' TERM; echo up; sleep 60 & wait`, os.Args[0])
	if err := cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	wantExit(t, cmd, tmp, 9)
}

func TestTheCommandDiesWithAKilledSandbox(t *testing.T) {
	cmd, pid, _ := launch(t, "run", "--boot=none", "--", "sh", "-c", "echo $$; exec sleep 60")
	_, _ = cmd.Process.Kill(), cmd.Wait()
	wantGone(t, pid)
}

func TestServeExportsASandboxThatInventoryLists(t *testing.T) {
	server, line, tmp := launch(t, "serve", "--boot=none")
	name, endpoint, _ := strings.Cut(strings.TrimPrefix(line, "export "), "=")
	response, err := http.Post(endpoint+"/v1/projects/demo-project/secrets?secretId=s", "application/json",
		strings.NewReader(`{"replication":{"automatic":{}}}`))
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	t.Setenv(name, endpoint)
	inventory, line, own := launch(t, "inventory")
	wantExit(t, inventory, own, 0)
	if line != "projects/demo-project/secrets/s" {
		t.Errorf("the inventory starts with %q", line)
	}
	if err := server.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	wantExit(t, server, tmp, 0)
}

func TestBadInputNamesTheFix(t *testing.T) {
	t.Setenv("SLIPWAY_GOOGLE_ENDPOINT", "")
	for args, want := range map[string]string{
		"run":                      "name the command",
		"run --boot=vm true":       "is not a boot mode",
		"run --latency=-1s true":   "cannot be negative",
		"serve --listen=127.0.0.1": "a loopback address and a port",
		"inventory":                "must be the loopback URL",
	} {
		cmd, line, tmp := launch(t, strings.Fields(args)...)
		wantExit(t, cmd, tmp, 1)
		if !strings.Contains(line, want) {
			t.Errorf("%s: said %q, want %q", args, line, want)
		}
	}
}

func TestAFaultIsServedFromTheStart(t *testing.T) {
	cmd, line, tmp := launch(t, "run", "--boot=none", "--fault=429,path=/networks$", "--", "sh", "-c",
		"echo $SLIPWAY_GOOGLE_ENDPOINT; exec sleep 60")
	response, err := http.Get(line + "/compute/v1/projects/p/global/networks")
	if err != nil {
		t.Fatal(err)
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusTooManyRequests {
		t.Errorf("the status is %s", response.Status)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
	wantExit(t, cmd, tmp, 143)
}
