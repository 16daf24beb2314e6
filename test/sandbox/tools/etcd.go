package tools

import (
	"context"
	"fmt"
	"io"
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

func buildEtcd(ctx context.Context, dir string, progress io.Writer) error {
	_, _ = fmt.Fprintf(progress, "Building etcd %s, which takes a few minutes\n", etcdVersion)
	return goBuild(ctx, dir, etcdMain, "go.etcd.io/etcd/server/v3/etcdmain@v"+etcdVersion, "-o",
		filepath.Join(dir, "etcd"), ".")
}

var etcdTools = []string{"etcdctl", "etcdutl"}

func buildEtcdTools(ctx context.Context, dir string, progress io.Writer) error {
	for _, tool := range etcdTools {
		_, _ = fmt.Fprintf(progress, "Building %s %s\n", tool, etcdVersion)
		module := "go.etcd.io/etcd/" + tool + "/v3"
		if err := goBuild(ctx, dir, "", module+"@v"+etcdVersion, "-o", filepath.Join(dir, tool), module); err != nil {
			return err
		}
	}
	return nil
}
