package tools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// module is a Go module of its own for building other projects' programs, which keeps their dependencies out of ours.
type module struct {
	// require is a module or a package at a version, or empty.
	require string
	// main is the source of the package ".".
	main string
	// staging is the version of each module that require keeps in a folder of its own repository, as Kubernetes does.
	// Go ignores the replace lines of a dependency, and those modules are published apart.
	staging string
	// stamps set variables, each as PACKAGE.NAME=VALUE.
	stamps []string
	// pinned keeps each dependency of require at the version that it names, whatever other modules ask for. It needs
	// staging.
	pinned bool
	// edits are flags of `go mod edit`.
	edits []string
	// cgo allows C, and the programs are then not static.
	cgo bool
	// tests builds a package's tests, and not the package.
	tests bool
}

// build runs `go build` with the arguments, for static programs. It works in a folder below dir, and removes that.
func (m module) build(ctx context.Context, dir string, args ...string) error {
	work := filepath.Join(dir, "module")
	err := errors.Join(os.Mkdir(work, 0o755), os.WriteFile(filepath.Join(work, "main.go"), []byte(m.main), 0o644),
		os.WriteFile(filepath.Join(work, "go.mod"), []byte("module program\n"), 0o644))
	if err != nil {
		return err
	}
	var steps [][]string
	if m.staging != "" {
		edit, err := m.replaceStaging(ctx, work)
		if err != nil {
			return err
		}
		steps = append(steps, edit)
	}
	if len(m.edits) > 0 {
		steps = append(steps, append([]string{"mod", "edit"}, m.edits...))
	}
	if m.require != "" {
		steps = append(steps, []string{"get", m.require})
	}
	link := "-ldflags=" + strings.Join(slices.Concat([]string{"-s -w"}, m.stamps), " -X ")
	// Debug information would be stripped, so it is not made either.
	flags := []string{"-mod=mod", "-buildvcs=false", "-gcflags=all=-dwarf=false", link}
	verb := []string{"build"}
	if m.tests {
		verb = []string{"test", "-c", "-vet=off"}
	}
	steps = append(steps, slices.Concat(verb, flags, args))
	for _, step := range steps {
		if _, err := m.run(ctx, work, step...); err != nil {
			return err
		}
	}
	return os.RemoveAll(work)
}

// replaceStaging returns the `go` arguments that put the published modules in place of the folders.
func (m module) replaceStaging(ctx context.Context, work string) ([]string, error) {
	out, err := m.run(ctx, work, "list", "-m", "-json", m.require)
	if err != nil {
		return nil, err
	}
	var listed struct{ GoMod string }
	if err := json.Unmarshal(out, &listed); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(listed.GoMod)
	if err != nil {
		return nil, err
	}
	file, err := modfile.Parse(listed.GoMod, text, nil)
	if err != nil {
		return nil, err
	}
	edit := []string{"mod", "edit", "-go=" + file.Go.Version}
	for _, require := range file.Require {
		if m.pinned {
			edit = append(edit, "-replace="+require.Mod.Path+"="+require.Mod.String())
		}
	}
	for _, replace := range file.Replace {
		to := replace.New
		if to.Version == "" {
			to.Path, to.Version = replace.Old.Path, m.staging
		}
		edit = append(edit, "-replace="+replace.Old.Path+"="+to.String())
	}
	return edit, nil
}

func (m module) run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	var said strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = dir, &said
	cmd.Env = append(os.Environ(), "GOWORK=off", "GOOS=", "GOARCH=", "CGO_ENABLED=0")
	if m.cgo {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", args[0], err, &said)
	}
	return out, nil
}
