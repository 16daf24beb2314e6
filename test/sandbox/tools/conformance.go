package tools

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

const (
	// ConformanceVersion is the Kubernetes whose conformance tests are built.
	ConformanceVersion = "1.37.2"
	// conformanceRevision is raised whenever their images are built differently.
	conformanceRevision = "2"
	testImages          = "k8s.io/kubernetes/test/images/"
)

//go:embed conformance_root.sh
var conformanceRootScript string

// Conformance is upstream's end-to-end tests, and the program that runs them side by side.
type Conformance struct{ Tests, Ginkgo string }

func (f guestFolders) conformance() (programs, images string) {
	name := "conformance-" + ConformanceVersion
	return filepath.Join(filepath.Dir(f.base), name), f.published(name + "-r" + conformanceRevision)
}

// LookupConformance fails unless the tests are in the cache, and their images in the registry.
func LookupConformance() (Conformance, error) {
	f, err := locateGuest()
	programs, images := f.conformance()
	if err == nil && !holds(images, []string{"done"}) {
		err = errors.New("the conformance tests are not in the cache: run `slipway-sandbox tools --conformance`")
	}
	return Conformance{filepath.Join(programs, "e2e.test"), filepath.Join(programs, "ginkgo")}, err
}

// InstallConformance does what InstallGuest does for ConformanceVersion, and builds the tests and their images.
func InstallConformance(ctx context.Context, progress io.Writer) error {
	f, err := locateGuest()
	if err := errors.Join(err, InstallGuest(ctx, ConformanceVersion, progress)); err != nil {
		return err
	}
	programs, published := f.conformance()
	err = fill(ctx, programs, []string{"e2e.test"}, func(dir string) error {
		_, _ = fmt.Fprintln(progress, "Building the conformance tests of Kubernetes", ConformanceVersion)
		return buildConformance(ctx, dir)
	})
	if err != nil {
		return fmt.Errorf("building the conformance tests: %w", err)
	}
	return fill(ctx, published, []string{"done"}, func(dir string) error {
		_, _ = fmt.Fprintln(progress, "Building the images of the conformance tests")
		root := filepath.Join(dir, "root")
		if err := errors.Join(os.Mkdir(root, 0o755), runIsolated(ctx, root, conformanceRootScript)); err != nil {
			return err
		}
		setuid := filepath.Join(root, "nnp")
		err := kubernetesModule(ConformanceVersion).build(ctx, root, "-o", setuid, testImages+"nonewprivs")
		if err := errors.Join(err, os.Chmod(setuid, 0o755|os.ModeSetuid)); err != nil {
			return err
		}
		images, err := f.conformanceImages(ctx, programs, root)
		if err != nil {
			return err
		}
		return errors.Join(f.publish(ctx, images, dir), os.RemoveAll(root))
	})
}

func buildConformance(ctx context.Context, dir string) error {
	m := kubernetesModule(ConformanceVersion)
	err := m.build(ctx, dir, "-o", dir+"/", testImages+"agnhost", "k8s.io/sample-apiserver",
		"github.com/onsi/ginkgo/v2/ginkgo")
	if err != nil {
		return err
	}
	m.tests = true
	return errors.Join(m.build(ctx, dir, "-o", filepath.Join(dir, "e2e.test"), "k8s.io/kubernetes/test/e2e"),
		copySource(ctx, m.require, "test/images", filepath.Join(dir, "images")))
}

// conformanceImages returns, by the references that the tests ask for, the images that the conformance tests run.
func (f guestFolders) conformanceImages(ctx context.Context, built, root string) (map[string]image, error) {
	set, err := Lookup(ConformanceVersion)
	if err != nil {
		return nil, err
	}
	listed, err := exec.CommandContext(ctx, filepath.Join(built, "e2e.test"), "--list-images").Output()
	if err != nil {
		return nil, fmt.Errorf("e2e.test --list-images: %w", err)
	}
	debian := filepath.Join(root, "layer")
	agnhost := imageOf("/agnhost", filepath.Join(built, "agnhost"))
	agnhost.base, agnhost.command = debian, []string{"pause"}
	for _, file := range []string{"localhost.crt", "localhost.key"} {
		agnhost.programs["/"+file] = filepath.Join(built, "images/agnhost/porter", file)
	}
	byName := map[string]image{
		"agnhost":           agnhost,
		"busybox":           {},
		"glibc-dns-testing": {base: debian},
		"nginx":             {base: debian, command: []string{"nginx", "-g", "daemon off;"}},
		"nonewprivs":        imageOf("/usr/local/bin/nnp", filepath.Join(root, "nnp")),
		"etcd":              imageOf("/usr/local/bin/etcd", set.Path("etcd")),
		"sample-apiserver":  imageOf("/sample-apiserver", filepath.Join(built, "sample-apiserver")),
	}
	for _, pet := range []string{"kitten", "nautilus"} {
		server := agnhost
		server.programs, server.command = maps.Clone(agnhost.programs), []string{"test-webserver"}
		if err := server.addTree(filepath.Join(built, "images", pet, "html")); err != nil {
			return nil, err
		}
		byName[pet] = server
	}
	images := map[string]image{}
	for reference := range strings.FieldsSeq(string(listed)) {
		repository, _, _ := strings.Cut(path.Base(reference), ":")
		if content, known := byName[repository]; known && strings.HasPrefix(reference, "registry.k8s.io/") {
			images[reference] = content
		}
	}
	return images, nil
}
