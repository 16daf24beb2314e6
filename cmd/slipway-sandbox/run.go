package main

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/slipway-dev/slipway/test/sandbox"
)

func runCommand() *cobra.Command {
	var options sandbox.Options
	var who identity
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run a command against a new sandbox",
		Long: "Run a command with SLIPWAY_GOOGLE_ENDPOINT set to a new sandbox, " +
			`and with kubectl on its PATH if machines boot.
The exit code is the command's. No process or file of the sandbox is left behind.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the command to run, as in: slipway-sandbox run -- slipway plan")
			}
			signals := make(chan os.Signal, 8)
			signal.Notify(signals, stopSignals...)
			defer signal.Stop(signals)
			endOrphans := adoptOrphans()
			defer endOrphans()
			s, bin, err := start(cmd, options)
			if err != nil {
				return err
			}
			env, err := who.environment(s)
			if err != nil {
				return errors.Join(err, s.Close())
			}
			code, err := runChild(args, env, bin, signals)
			if err != nil {
				cmd.PrintErrln("slipway-sandbox:", err)
			}
			if err := s.Close(); err != nil {
				return err
			}
			return code
		},
	}
	sandboxFlags(cmd, &options)
	who.flags(cmd)
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// runChild runs the command, and returns its exit code as a shell would report it.
func runChild(args, env []string, bin string, signals <-chan os.Signal) (exitCode, error) {
	if bin != "" {
		// Change this process's PATH, not just the child's, since the command to look up may be kubectl itself.
		if err := os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
			return 1, err
		}
	}
	child := exec.Command(args[0], args[1:]...)
	child.Env = append(os.Environ(), env...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	child.SysProcAttr = dieWithParent()
	runtime.LockOSThread() // the child dies with the thread that started it
	defer runtime.UnlockOSThread()
	if err := child.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
		return 127, err
	} else if err != nil {
		return 126, err
	}
	done := make(chan error, 1)
	go func() { done <- child.Wait() }()
	for {
		select {
		case received := <-signals:
			if !fromKeyboard(received) {
				_ = child.Process.Signal(received) // it may have just ended
			}
		case err := <-done:
			if child.ProcessState == nil {
				return 1, err
			}
			if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return exitCode(128 + int(status.Signal())), nil
			}
			return exitCode(child.ProcessState.ExitCode()), nil
		}
	}
}

// fromKeyboard reports whether the terminal sent the signal to the command too. It must not be forwarded then, since
// many commands take a second interrupt to mean "stop at once".
func fromKeyboard(received os.Signal) bool {
	if received != os.Interrupt && received != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}
