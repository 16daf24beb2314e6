package tools

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// etcdVersion is a 3.6 release, since kubeadm passes flags that older ones refuse.
const etcdVersion = "3.6.17"

const etcdMain = `package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
`

// buildEtcd builds etcd in a module of its own, which keeps its dependencies out of ours.
func buildEtcd(ctx context.Context, dir string, progress io.Writer) error {
	_, _ = fmt.Fprintf(progress, "Building etcd %s, which takes a few minutes\n", etcdVersion)
	module := filepath.Join(dir, "module")
	if err := os.Mkdir(module, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(module, "main.go"), []byte(etcdMain), 0o644); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"mod", "init", "etcd"},
		{"get", "go.etcd.io/etcd/server/v3/etcdmain@v" + etcdVersion},
		{"build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(dir, "etcd"), "."},
	} {
		cmd := exec.CommandContext(ctx, "go", args...)
		cmd.Dir = module
		cmd.Env = append(os.Environ(), "GOWORK=off", "GOOS=", "GOARCH=")
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("go %s: %w\n%s", args[0], err, out)
		}
	}
	return os.RemoveAll(module)
}
