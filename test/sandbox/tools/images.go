package tools

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// BusyboxImage is on every machine, for tests to run.
const BusyboxImage = "registry.sandbox.test/busybox:1"

// kubeProxyWrapper hides the two sizes that kube-proxy sets, since they belong to the host's kernel.
const kubeProxyWrapper = `#!/bin/sh
for setting in /proc/sys/net/netfilter/nf_conntrack_max /sys/module/nf_conntrack/parameters/hashsize; do
  cat $setting >/tmp/${setting##*/} && mount --bind /tmp/${setting##*/} $setting
done
exec /usr/libexec/kube-proxy "$@"
`

// baseScript fills the current folder with what every image but pause has: busybox, the C library, iptables
// and nft.
const baseScript = `set -euo pipefail
debian=$1
mkdir -p bin etc usr/sbin
mkdir -m 1777 tmp
cp "$debian/root/bin/busybox" bin
for applet in $(chroot "$debian/root" busybox --list); do [[ -e bin/$applet ]] || ln -s busybox "bin/$applet"; done
libraries=$(chroot "$debian/root" \
  sh -c 'ldd /bin/busybox /usr/sbin/xtables-nft-multi /usr/sbin/nft /usr/lib/*/xtables/*.so' |
  awk '/^\t.*\// { print $(NF-1) }' | sort -u)
chroot "$debian/root" \
  sh -c 'tar -ch --hard-dereference "$@" /usr/sbin/xtables-nft-multi /usr/sbin/nft /usr/lib/*/xtables' - $libraries |
  tar -x
for program in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi "usr/sbin/$program"; done
tar -cf ../layer .
`

// image is the base layer and some programs, by their paths inside it.
type image struct {
	programs   map[string]string
	entrypoint []string
	command    []string
	env        []string
	// base is a layer to have in the place of the usual one, unless noBase is set.
	base   string
	noBase bool
}

// imageOf returns an image that runs one program, which it has at the path at.
func imageOf(at, from string) image {
	return image{programs: map[string]string{at: from}, entrypoint: []string{at}}
}

// buildBase leaves the base layer, the stand-in and kube-proxy's wrapper in dir.
func (f guestFolders) buildBase(ctx context.Context, dir string) error {
	root := filepath.Join(dir, "root")
	err := errors.Join(os.Mkdir(root, 0o755),
		os.WriteFile(filepath.Join(dir, "wrapper"), []byte(kubeProxyWrapper), 0o644),
		module{main: standInMain}.build(ctx, dir, "-o", filepath.Join(dir, "standin"), "."))
	if err != nil {
		return err
	}
	return errors.Join(runIsolated(ctx, root, baseScript, f.debian12), os.RemoveAll(root))
}

// imagesOf returns the images that a cluster of one version may ask for, by reference.
func (f guestFolders) imagesOf(ctx context.Context, version string) (map[string]image, error) {
	set, err := Lookup(version)
	if err != nil {
		return nil, err
	}
	tags, known := minors[minorOf(version)]
	if !known {
		return nil, fmt.Errorf("the sandbox knows no images for Kubernetes %s", version)
	}
	listed, err := exec.CommandContext(ctx, set.Path("kubeadm"), "config", "images", "list", "--kubernetes-version",
		"v"+version).Output()
	if err != nil {
		return nil, fmt.Errorf("kubeadm config images list: %w", err)
	}
	standIn := filepath.Join(f.base, "standin")
	byName := map[string]image{
		"busybox": {},
		"pause": {
			programs: map[string]string{"/pause": standIn}, entrypoint: []string{"/pause"}, noBase: true,
		},
		"coredns":        imageOf("/coredns", filepath.Join(f.coreDNS, "coredns")),
		"metrics-server": imageOf("/metrics-server", filepath.Join(f.metrics, "metrics-server")),
		"kube-proxy": {programs: map[string]string{
			"/usr/local/bin/kube-proxy": filepath.Join(f.base, "wrapper"),
			"/usr/libexec/kube-proxy":   set.Path("kube-proxy"),
		}},
	}
	for _, program := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		byName[program] = imageOf("/usr/local/bin/"+program, set.Path(program))
	}
	for _, tool := range etcdTools {
		byName["etcd"].programs["/usr/local/bin/"+tool] = set.Path(tool)
	}
	images := map[string]image{}
	for _, reference := range append(strings.Fields(string(listed)), BusyboxImage, "registry.k8s.io/etcd:"+tags.etcd,
		"registry.k8s.io/coredns/coredns:v1.12.1", "registry.k8s.io/coredns/coredns:v"+coreDNSVersion,
		"registry.k8s.io/metrics-server/metrics-server:v"+metricsVersion) {
		repository, _, _ := strings.Cut(path.Base(reference), ":")
		if images[reference], known = byName[repository]; !known {
			return nil, fmt.Errorf("kubeadm wants the image %s, which the sandbox cannot build", reference)
		}
	}
	for reference, program := range tags.standIns() {
		images[reference] = imageOf(program, standIn)
	}
	return images, nil
}

// publish puts images into the registry. It works in dir, and leaves only the file done there.
func (f guestFolders) publish(ctx context.Context, images map[string]image, dir string) error {
	if err := f.assemble(ctx, images, dir, f.registry.publish); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "done"), nil, 0o644)
}

// assemble hands each image to use, which must read it before it returns.
func (f guestFolders) assemble(
	ctx context.Context, images map[string]image, work string, use func(name.Tag, v1.Image) error,
) error {
	for reference, content := range images {
		tag, err := name.NewTag(reference)
		if err != nil {
			return err
		}
		own := filepath.Join(work, "layer")
		built, err := content.build(filepath.Join(f.base, "layer"), own)
		if err == nil {
			err = errors.Join(use(tag, built), os.Remove(own), ctx.Err())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", reference, err)
		}
	}
	return nil
}

// build writes the image's own layer to the file own.
func (i image) build(base, own string) (v1.Image, error) {
	config := v1.Config{
		Env: append([]string{"PATH=/usr/local/bin:/usr/sbin:/bin"}, i.env...), Entrypoint: i.entrypoint, Cmd: i.command,
	}
	if i.entrypoint == nil && i.command == nil {
		config.Cmd = []string{"sh"}
	}
	built, err := mutate.ConfigFile(empty.Image,
		&v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return nil, err
	}
	layers := []string{cmp.Or(i.base, base), own}
	if i.noBase {
		layers = layers[1:]
	}
	if err := writeLayer(own, i.programs); err != nil {
		return nil, err
	}
	for _, file := range layers {
		layer, err := tarball.LayerFromFile(file, tarball.WithCompressionLevel(0))
		if err != nil {
			return nil, err
		}
		if built, err = mutate.AppendLayers(built, layer); err != nil {
			return nil, err
		}
	}
	return built, nil
}

func writeLayer(file string, programs map[string]string) error {
	out, err := os.Create(file)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	for _, at := range slices.Sorted(maps.Keys(programs)) {
		err = errors.Join(err, addProgram(archive, at, programs[at]))
	}
	return errors.Join(err, archive.Close(), out.Close())
}

func addProgram(archive *tar.Writer, at, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	header := tar.Header{Name: at[1:], Mode: 0o755, Size: info.Size()}
	if info.Mode()&os.ModeSetuid != 0 {
		header.Mode |= 0o4000
	}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err = io.Copy(archive, in)
	return err
}
