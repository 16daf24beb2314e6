package main

import (
	"errors"
	"net/url"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/test/sandbox/machine"
)

func shellCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "shell INSTANCE [-- COMMAND...]",
		Short: "Open a shell, or run a command, as root inside an instance (--boot machine)",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var answer strings.Builder
			if err := copyFromSandbox(&answer, "machine/pid", url.Values{"instance": args[:1]}); err != nil {
				return err
			}
			pid, err := strconv.Atoi(answer.String())
			if err != nil {
				return err
			}
			if len(args) == 1 {
				args = append(args, "bash", "--login")
			}
			signal.Notify(make(chan os.Signal, 1), os.Interrupt) // Ctrl-C is for the command
			inside := machine.Enter(cmd.Context(), pid, args[1:]...)
			inside.Stdin, inside.Stdout, inside.Stderr = os.Stdin, os.Stdout, os.Stderr
			err = inside.Run()
			if exit := new(exec.ExitError); errors.As(err, &exit) && exit.Exited() {
				return exitCode(exit.ExitCode())
			}
			return err
		},
	}
}

func logsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logs INSTANCE",
		Short: "Print the serial log of every boot of an instance (--boot machine)",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return copyFromSandbox(cmd.OutOrStdout(), "machine/serial", url.Values{"instance": args})
		},
	}
}
