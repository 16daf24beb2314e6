package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/slipway-dev/slipway/test/sandbox"
	"github.com/slipway-dev/slipway/test/sandbox/tools"
)

// project is a spec folder, and the sandbox that it is applied to.
type project struct {
	*bench
	sandbox *sandbox.Sandbox
	folder  string
}

func (b *bench) project(s *sandbox.Sandbox, spec string) (*project, error) {
	folder, err := os.MkdirTemp(b.dir, "spec-")
	if err != nil {
		return nil, err
	}
	p := &project{b, s, folder}
	return p, p.write("cluster.hcl", spec)
}

func (p *project) write(name, text string) error {
	return os.WriteFile(filepath.Join(p.folder, name), []byte(text), 0o600)
}

// command gives a program none of the user's environment, and so none of their credentials.
func (p *project) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.ctx, program, args...)
	cmd.Dir, cmd.Env = p.folder, []string{
		"HOME=" + p.folder, "PATH=" + os.Getenv("PATH"), sandbox.EndpointVariable + "=" + p.sandbox.URL,
	}
	return cmd
}

// run measures slipway.
func (p *project) run(args ...string) (sample, error) {
	return p.counting(p.sandbox, p.command(p.slipway, args...))
}

func (p *project) apply(args ...string) (sample, error) {
	return p.run(append([]string{"apply", "--auto-approve"}, args...)...)
}

// noChanges fails unless the plan is empty.
func (p *project) noChanges() (sample, error) { return p.run("plan", "--detailed-exitcode") }

// output returns what slipway prints.
func (p *project) output(args ...string) ([]byte, error) {
	cmd := p.command(p.slipway, args...)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &complaint)
	}
	return output, nil
}

// counting measures a command, with its requests to the sandbox.
func (b *bench) counting(s *sandbox.Sandbox, cmd *exec.Cmd) (sample, error) {
	s.Cloud.ResetRequests()
	cost, err := b.measure(cmd)
	cost.requests = len(s.Cloud.Requests())
	return cost, err
}

// withSandbox closes the sandbox when use returns.
func withSandbox[T any](o sandbox.Options, use func(*sandbox.Sandbox) (T, error)) (result T, err error) {
	s, err := sandbox.Start(o)
	if err != nil {
		return result, err
	}
	defer func() { _ = s.Close() }() // a leftover temporary file does not affect the figures
	return use(s)
}

func cluster(project string) string {
	return fmt.Sprintf(`cluster "bench" {
  project            = %q
  region             = "us-central1"
  zones              = ["us-central1-a"]
  kubernetes_version = %q
}
`, project, tools.DefaultKubernetesVersion)
}

// repeat joins the texts for 0 to n-1.
func repeat(n int, text func(i int) string) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(text(i))
	}
	return all.String()
}
