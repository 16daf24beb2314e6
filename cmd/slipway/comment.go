package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/forge"
)

func (a *app) commentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "comment FILE",
		Short: "Post a saved plan to a pull request, in one comment that later plans update",
		Long: `Post a saved plan to a pull request, or bring the cluster's comment there up to date.
In GitHub Actions and GitLab CI it needs no flags. The token is GITHUB_TOKEN or GITLAB_TOKEN, from the environment.`,
		Example: "  slipway comment plan.json\n" +
			"  slipway comment plan.json --forge gitlab --repository team/infra --number 42",
		Args: planFileArgument,
	}
	var target forge.Target
	flags := cmd.Flags()
	flags.StringVar(&target.Forge, "forge", "", "github or gitlab")
	flags.StringVar(&target.API, "api-url", "", "the base `URL` of the REST API")
	flags.StringVar(&target.Repository, "repository", "", "the repository, as `OWNER/NAME`")
	flags.Int64Var(&target.Number, "number", 0, "the number of the pull request or merge request")
	timeout := flags.Duration("timeout", 10*time.Minute, "how long to keep trying, waits for rate limits included")
	maxSize := maxSizeFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		marker, about, render, err := a.commentOn(args[0])
		if err != nil {
			return err
		}
		if err := checkMaxSize(*maxSize, report.LeastSize+len(marker)); err != nil {
			return err
		}
		if err := target.Complete(os.Getenv); err != nil {
			return err
		}
		var text strings.Builder
		if err := render(&text, *maxSize-len(marker), false); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		outcome, err := forge.Post(ctx, a.postClient(), target, marker, text.String())
		if err != nil {
			return fmt.Errorf("cannot comment on number %d of %s: %w", target.Number, target.Repository, err)
		}
		_, err = fmt.Printf("The comment for %s is %s.\n", about, outcome)
		return err
	}
	return cmd
}

// commentOn returns the marker by which a later run finds the comment, what that is about, and its renderer.
func (a *app) commentOn(path string) (marker, about string, render func(io.Writer, int, bool) error, _ error) {
	file, plans, err := a.readPlans(path)
	if file != nil {
		return forge.Marker(file.Plan.Project, file.Cluster), fmt.Sprintf("cluster %q", file.Cluster),
			file.Markdown, nil
	} else if err != nil {
		return "", "", nil, err
	}
	outcomes, err := outcomesOf(path, plans)
	render = func(w io.Writer, size int, full bool) error { return report.ManyMarkdown(w, outcomes, size, full) }
	// The clusters may differ from run to run, so the file's name tells two such comments apart.
	return forge.Marker("recursive", filepath.Base(path)), "all clusters", render, err
}
