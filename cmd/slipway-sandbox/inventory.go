package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway-dev/slipway/test/sandbox"
)

func inventoryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inventory",
		Short: "List what exists in the sandbox that " + sandbox.EndpointVariable + " names",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			endpoint, err := url.Parse(os.Getenv(sandbox.EndpointVariable))
			if err != nil || endpoint.Hostname() != "localhost" && !net.ParseIP(endpoint.Hostname()).IsLoopback() {
				return fmt.Errorf("%s must be the loopback URL of a sandbox: use this command under `slipway-sandbox run`, or export what `serve` prints",
					sandbox.EndpointVariable)
			}
			client := http.Client{Timeout: time.Minute}
			response, err := client.Get(endpoint.JoinPath("sandbox/inventory").String())
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("%s answered %s", response.Request.URL, response.Status)
			}
			_, err = io.Copy(cmd.OutOrStdout(), response.Body)
			return err
		},
	}
}
