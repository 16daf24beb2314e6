// Command slipway-sandbox is a local stand-in for Google Cloud, for tests and for rehearsing a change.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

var stopSignals = []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}

// exitCode ends the program with that code and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // hollow nodes lose connections all the time
	root := &cobra.Command{
		Use:               "slipway-sandbox",
		Short:             "A local stand-in for Google Cloud",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(runCommand(), serveCommand(), inventoryCommand(), shellCommand(), logsCommand(), toolsCommand())
	err := root.Execute()
	var code exitCode
	if err != nil && !errors.As(err, &code) {
		fmt.Fprintln(os.Stderr, "slipway-sandbox:", err)
		code = 1
	}
	os.Exit(int(code))
}
