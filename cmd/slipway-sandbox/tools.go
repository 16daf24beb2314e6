package main

import (
	"errors"
	"fmt"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

func toolsCommand() *cobra.Command {
	var versions []string
	var boot, program string
	var conformance, controllers, vm bool
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "Put the Kubernetes programs and etcd into the cache",
		Long: "Put the Kubernetes programs and etcd into the cache: " +
			`SLIPWAY_CACHE, or else the folder slipway in your user cache.
Kubernetes comes from conda-forge when micromamba is on PATH, and otherwise from the official release.
A version that cannot be had there is built with Go, as etcd always is.
With --boot machine, root also builds the guest root and the container images.
After this the sandbox needs no network.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals...)
			defer stop()
			install := tools.Install
			switch sandbox.Boot(boot) {
			case sandbox.BootProcess:
				if controllers {
					return errors.New("--controllers needs --boot machine")
				}
			case sandbox.BootMachine:
				install = tools.InstallGuest
			default:
				return fmt.Errorf("--boot %q needs no tools: use process or machine", boot)
			}
			if vm {
				install = tools.InstallVM
			}
			for _, version := range versions {
				if err := install(ctx, version, cmd.ErrOrStderr()); err != nil {
					return err
				}
				if set, err := tools.Lookup(version); err == nil && program != "" {
					_, _ = fmt.Fprintln(cmd.OutOrStdout(), set.Path(program))
				}
			}
			if conformance {
				if err := tools.InstallConformance(ctx, cmd.ErrOrStderr()); err != nil {
					return err
				}
			}
			if controllers {
				return tools.InstallControllers(ctx, cmd.ErrOrStderr())
			}
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&versions, "kubernetes-version", []string{tools.DefaultKubernetesVersion},
		"a version to install; may be repeated")
	cmd.Flags().StringVar(&boot, "boot", string(sandbox.BootProcess), "the mode to prepare for: process or machine")
	cmd.Flags().BoolVar(&controllers, "controllers", false,
		"also build the real programs of the addons that otherwise run stand-ins, which is slow")
	cmd.Flags().BoolVar(&conformance, "conformance", false,
		"also build upstream's conformance tests and their images, for machine mode, which is slow")
	cmd.Flags().BoolVar(&vm, "vm", false, "prepare for machine mode, and for its image debian-13-vm too")
	cmd.Flags().StringVar(&program, "path", "", "print where this program is, such as kubectl")
	return cmd
}
