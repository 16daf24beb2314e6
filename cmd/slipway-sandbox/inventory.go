package main

import (
	"bytes"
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
			return copyFromSandbox(cmd.OutOrStdout(), "inventory", nil)
		},
	}
}

// copyFromSandbox sends a GET to the sandbox that the environment names, and copies the reply to out.
func copyFromSandbox(out io.Writer, path string, query url.Values) error {
	endpoint, err := url.Parse(os.Getenv(sandbox.EndpointVariable))
	if err != nil || endpoint.Hostname() != "localhost" && !net.ParseIP(endpoint.Hostname()).IsLoopback() {
		return fmt.Errorf("%s must be the loopback URL of a sandbox: use this command under `slipway-sandbox run`, "+
			"or export what `serve` prints",
			sandbox.EndpointVariable)
	}
	endpoint.RawQuery = query.Encode()
	client := http.Client{Timeout: time.Minute}
	response, err := client.Get(endpoint.JoinPath("sandbox", path).String())
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // if the body cannot be read, the status is enough
		return fmt.Errorf("the sandbox answered %s: %s", response.Status, bytes.TrimSpace(reason))
	}
	_, err = io.Copy(out, response.Body)
	return err
}
