package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/planner/report"
	"github.com/slipway-dev/slipway/providers/forge"
)

func (a *app) commentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "comment FILE",
		Short: "Post a saved plan to a pull request, in one comment for each cluster",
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
		file, err := a.readPlan(args[0])
		if err != nil {
			return err
		}
		marker := forge.Marker(file.Plan.Project, file.Cluster)
		if err := checkMaxSize(*maxSize, report.LeastSize+len(marker)); err != nil {
			return err
		}
		if err := target.Complete(os.Getenv); err != nil {
			return err
		}
		var text strings.Builder
		if err := file.Markdown(&text, *maxSize-len(marker), false); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		outcome, err := forge.Post(ctx, a.postClient(), target, marker, text.String())
		if err != nil {
			return fmt.Errorf("cannot comment on number %d of %s: %w", target.Number, target.Repository, err)
		}
		_, err = fmt.Printf("The comment for cluster %q is %s.\n", file.Cluster, outcome)
		return err
	}
	return cmd
}
