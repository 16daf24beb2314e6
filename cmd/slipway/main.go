// Command slipway plans and applies Kubernetes clusters on Google Compute Engine.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hashicorp/go-multierror"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	_ "github.com/slipway-dev/slipway/cmd/slipway/internal/collector"
	"github.com/slipway-dev/slipway/planner/engine"
	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers"
	"github.com/slipway-dev/slipway/schemas/spec"
)

var (
	// errChanges gives exit code 2.
	errChanges = errors.New("there are changes")
	// errReported is a failure whose message has been printed.
	errReported = errors.New("reported")
)

// app holds the flags that commands share. One command runs, so they can all bind the same fields.
type app struct {
	dir                           string
	vars                          []spec.Var
	ignored                       []string
	noColor, verbose, full, input bool
	world                         providers.Options
	// abort ends at a second interrupt. A command's own context ends at the first.
	abort context.Context
}

func main() {
	stop, abort := interrupts()
	root := (&app{abort: abort, world: providers.Options{Endpoint: os.Getenv(endpointVariable)}}).command()
	root.SetArgs(respell(root, os.Args[1:]))
	err := root.ExecuteContext(stop)
	switch {
	case err == nil:
		return
	case errors.Is(err, errChanges):
		os.Exit(2)
	}
	writeErrors(os.Stderr, err)
	os.Exit(1)
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "Build and run Kubernetes clusters on Google Compute Engine from an HCL spec",
		Example:       "  slipway init\n  slipway plan\n  slipway apply",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().StringVarP(&a.dir, "chdir", "C", "", "run in `DIR`, the spec's folder")
	root.PersistentFlags().BoolVar(&a.noColor, "no-color", false, "print no colours")
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false,
		"log each request to Google and to the cluster, without headers or bodies")
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return a.setUp() }
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: `%s --help` lists the flags", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Write a spec", a.initCommand(), a.validateCommand(), a.fmtCommand(), a.lockCommand(), a.schemaCommand(),
		a.convertCommand())
	group("Make changes", a.planCommand(), a.applyCommand(), a.renewCommand(), a.destroyCommand())
	group("Review", a.showCommand(), a.graphCommand(), a.commentCommand(), a.driftCommand())
	group("Use the cluster", a.outputCommand(), a.kubeconfigCommand(), a.certsCommand(), a.joinCommand())
	group("Find out what is wrong", a.statusCommand(), a.logsCommand(), a.bundleCommand())
	group("Look after its data", a.backupCommand(), a.restoreCommand(), a.stateCommand(), a.forceUnlockCommand())
	root.AddCommand(versionCommand(), a.manualCommand())
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it has just been added
	completion.Long, completion.Example = "Print the script that completes commands in bash, zsh, fish or powershell.",
		"  source <(slipway completion bash)"
	fitHelp(root)
	return root
}

// setUp acts on the flags that every command has.
func (a *app) setUp() (err error) {
	if a.verbose {
		a.world.Log = a.Notice
	}
	if a.dir == "" {
		a.dir = "."
		return nil
	}
	// As after a chdir, ".." leads on from where a link points.
	given := a.dir
	cwd, _ := os.Getwd() // an absolute -C does not need it
	if a.dir, err = filepath.EvalSymlinks(engine.Path(cwd, given) + string(filepath.Separator) + "."); err != nil {
		return fmt.Errorf("chdir %s: %w", given, cmp.Or(errors.Unwrap(err), err))
	}
	// Google's library opens this file itself, so it must be told what -C makes of the path.
	const credentialsVariable = "GOOGLE_APPLICATION_CREDENTIALS"
	if file := os.Getenv(credentialsVariable); file != "" {
		return os.Setenv(credentialsVariable, a.path(file))
	}
	return nil
}

// respell gives a second hyphen to flags written as Terraform writes them.
func respell(root *cobra.Command, args []string) []string {
	known := map[string]bool{"help": true, "version": true}
	var collect func(*cobra.Command)
	collect = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { known[flag.Name] = true })
		for _, child := range cmd.Commands() {
			collect(child)
		}
	}
	collect(root)
	out := make([]string, len(args))
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if out[i] = arg; strings.HasPrefix(name, "-") && known[name[1:]] {
			out[i] = "-" + arg
		}
	}
	return out
}

func interrupts() (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	second, abort := context.WithCancel(context.Background())
	first, stop := context.WithCancel(second)
	go func() {
		<-signals
		stop()
		<-signals
		abort()
		signal.Stop(signals)
	}()
	return first, second
}

// writeErrors leaves out what has been shown already.
func writeErrors(w io.Writer, err error) {
	if !errors.Is(err, errReported) && !errors.Is(err, engine.ErrInvalidSpec) {
		writeEach(w, err)
	}
}

func writeEach(w io.Writer, err error) {
	var many *multierror.Error
	if errors.As(err, &many) {
		for _, one := range many.Errors {
			writeEach(w, one)
		}
		return
	}
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	// Indent further lines, so that text from a server cannot pass for a message of ours.
	_, _ = fmt.Fprintln(w, "Error:", strings.ReplaceAll(report.Clean(err.Error()), "\n", "\n  "))
}
