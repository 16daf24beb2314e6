// Package program runs the servers of a control plane as children that cannot outlive this process.
package program

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// Poll is how often the sandbox looks at something that it waits for.
const Poll = 100 * time.Millisecond

// Command is a program with its arguments.
type Command struct {
	Path string
	Args []string
	Env  []string // nothing is inherited, so no proxy setting or credential of the user reaches the program
	Log  string   // the file to append output to; the program runs in its folder
}

// Run runs the program until it exits or ctx ends. The error quotes the end of the log.
func (c Command) Run(ctx context.Context) error {
	log, err := os.OpenFile(c.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir = filepath.Dir(c.Log)
	cmd.Env = append([]string{"HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir}, c.Env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = attributes()
	// The kernel sends the death signal when the thread that started the child ends, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err = cmd.Run()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(c.Path), err, c.LikelyError())
	}
	return nil
}

// LikelyError returns the line of the log that most likely says what is wrong.
func (c Command) LikelyError() string {
	data, _ := os.ReadFile(c.Log) // a missing log has no such line
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	for i := len(lines) - 1; i >= 0; i-- {
		for _, mark := range []string{
			"Error: ", "error: ", "error execution", "command failed", `"level":"fatal"`, "flag provided",
			"x509: ", "tls: ",
		} {
			if strings.Contains(lines[i], mark) &&
				!strings.HasPrefix(lines[i], " ") && !strings.Contains(lines[i], "TLS handshake error") {
				return lines[i]
			}
		}
	}
	return strings.Join(lines[max(0, len(lines)-3):], " ")
}

// Sleep waits, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// Retry calls try until it works, or returns its last error after the timeout.
func Retry(ctx context.Context, timeout time.Duration, try func() error) error {
	deadline := time.Now().Add(timeout)
	for {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if !Sleep(ctx, Poll) {
			return context.Cause(ctx)
		}
	}
}
