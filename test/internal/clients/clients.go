// Package clients runs OpenTofu and gcloud, from tools.sh, against a sandbox. Left alone, both would probe the
// metadata address and call Google's own hosts.
package clients

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/slipway-dev/slipway/test/sandbox/cloud"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// Client is a program that is set up to talk to one project of a sandbox, and to nothing else.
type Client struct {
	// Dir is its working folder, and its home.
	Dir string

	program string
	env     []string
	wall    *httptest.Server
}

// OpenTofu writes provider.tf into dir, and runs `tofu init` there. Add the resources as other files.
func OpenTofu(ctx context.Context, dir, endpoint, project string) (*Client, error) {
	c, prefix, err := newClient(dir, "opentofu", "tofu")
	if err != nil {
		return nil, err
	}
	c.env = append(c.env, "TF_CLI_CONFIG_FILE="+filepath.Join(dir, "tofu.rc"), "CHECKPOINT_DISABLE=1", "TF_INPUT=0",
		"TF_IN_AUTOMATION=1")
	err = errors.Join(
		c.Write("tofu.rc", fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n",
			filepath.Join(prefix, "plugins"))),
		c.Write("provider.tf", fmt.Sprintf(`terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

provider "google" {
  project                 = %q
  access_token            = %q
  compute_custom_endpoint = %q
}
`, project, cloud.OwnerToken, endpoint+"/compute/v1/")))
	if err == nil {
		_, err = c.Run(ctx, "init", "-no-color")
	}
	return c.unless(err)
}

// Gcloud keeps its configuration in dir.
func Gcloud(dir, endpoint, project string) (*Client, error) {
	c, prefix, err := newClient(dir, "gcloud", "gcloud")
	if err != nil {
		return nil, err
	}
	c.env = append(c.env,
		"CLOUDSDK_CONFIG="+dir, "CLOUDSDK_PYTHON="+filepath.Join(prefix, "bin", "python"),
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE="+endpoint+"/compute/v1/",
		"CLOUDSDK_AUTH_ACCESS_TOKEN="+cloud.OwnerToken,
		"CLOUDSDK_CORE_PROJECT="+project,
		"CLOUDSDK_CORE_DISABLE_PROMPTS=1", "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true",
		"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true")
	return c.unless(c.Write("gce", "False")) // only this cached answer stops its metadata probe
}

func newClient(dir, name, program string) (c *Client, prefix string, err error) {
	cache, err := tools.CacheDir()
	if err != nil {
		return nil, "", err
	}
	prefix = filepath.Join(cache, name)
	c = &Client{Dir: dir, program: filepath.Join(prefix, "bin", program)}
	if _, err := os.Stat(c.program); err != nil {
		return nil, "", fmt.Errorf("%w: run test/internal/clients/tools.sh %s", err, name)
	}
	// This server stands in for the metadata server and the proxy, so that no request leaves loopback. It answers,
	// since a closed port would cost minutes of retries.
	c.wall = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect || r.URL.IsAbs() {
			w.WriteHeader(http.StatusForbidden)
		} else {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	address := c.wall.Listener.Addr().String()
	c.env = []string{
		"HOME=" + dir, "PATH=" + os.Getenv("PATH"),
		"GCE_METADATA_HOST=" + address, "GCE_METADATA_ROOT=" + address, "GCE_METADATA_IP=" + address,
		"HTTP_PROXY=" + c.wall.URL, "HTTPS_PROXY=" + c.wall.URL, "NO_PROXY=127.0.0.1",
	}
	return c, prefix, nil
}

func (c *Client) unless(err error) (*Client, error) {
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close frees the client. It leaves Dir as it is.
func (c *Client) Close() { c.wall.Close() }

// Write puts a file into Dir.
func (c *Client) Write(name, text string) error {
	return os.WriteFile(filepath.Join(c.Dir, name), []byte(text), 0o600)
}

// Command returns the program, ready to start.
func (c *Client) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.program, args...)
	cmd.Dir, cmd.Env = c.Dir, c.env
	return cmd
}

// Run runs the program, and returns its standard output. An error holds all that it printed.
func (c *Client) Run(ctx context.Context, args ...string) (string, error) {
	output, err := c.Command(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %q: %w\n%s%s", filepath.Base(c.program), args, err, output, exit.Stderr)
	}
	return string(output), err
}
