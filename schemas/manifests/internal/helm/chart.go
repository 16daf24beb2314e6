// Package helm reads a chart, and renders it with Helm's own engine. A template can reach no file outside its chart, no
// environment, no network and no cluster.
package helm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/slipway-dev/slipway/schemas/lang/source"
	"github.com/slipway-dev/slipway/schemas/manifests/internal/guard"
)

// Helm's warnings quote values, and only this global setting stops them.
func init() { log.SetOutput(io.Discard) }

// Chart is the files of a chart that Helm would install.
type Chart struct {
	Name, Version string
	files         []archive.BufferedFile
}

// FromArchive reads a packaged chart.
func FromArchive(data []byte) (*Chart, error) {
	return guard.Run(guard.Default, func() (*Chart, error) {
		files, err := archive.LoadArchiveFiles(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("it is not a packaged chart: %w", err)
		}
		c := &Chart{}
		for _, file := range files {
			c.files = append(c.files, *file)
		}
		return c, c.check()
	})
}

// FromPath reads a chart's folder, or a packaged chart, inside the repository.
func FromPath(tree *source.Tree, name string) (*Chart, error) {
	if packaged, err := tree.Exists(name); err != nil {
		return nil, err
	} else if packaged {
		data, err := tree.Bytes(name)
		if err != nil {
			return nil, err
		}
		return FromArchive(data)
	}
	r := reader{tree: tree, dir: name, ignored: ignore.Empty()}
	if exists, _ := tree.Exists(path.Join(name, ignore.HelmIgnore)); exists {
		text, err := tree.Text(path.Join(name, ignore.HelmIgnore))
		if err == nil {
			r.ignored, err = ignore.Parse(strings.NewReader(text))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
		}
	}
	r.ignored.AddDefaults()
	return guard.Run(guard.Default, func() (*Chart, error) {
		if err := r.read("."); err != nil {
			return nil, err
		}
		return &r.Chart, r.check()
	})
}

// reader does what Helm's loader does for a folder, but follows no link out of the repository.
type reader struct {
	Chart
	tree    *source.Tree
	dir     string
	ignored *ignore.Rules
	size    int64
}

func (r *reader) read(folder string) error {
	const deepest = 32
	entries, err := r.tree.List(path.Join(r.dir, folder))
	if err != nil {
		return err
	} else if strings.Count(folder, "/") > deepest {
		return fmt.Errorf("its folders are more than %d deep, as where a link leads in a circle", deepest)
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		own, err := entry.Info()
		if err != nil || entry.Name() == ".git" || entry.Name() == ".slipway" || r.ignored.Ignore(name, own) {
			continue
		}
		regular, err := r.tree.Exists(path.Join(r.dir, name))
		switch {
		case err != nil:
		case regular:
			err = r.add(name)
		default:
			err = r.read(name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(name string) error {
	const most = 100 << 20 // as for an archive
	data, err := r.tree.Bytes(path.Join(r.dir, name))
	if r.size += int64(len(data)); r.size > most {
		return fmt.Errorf("it is larger than %d MiB", most>>20)
	}
	// A file for .Files may be anything, so it stays as it is stored.
	isSource := strings.Contains("/"+name, "/templates/") || strings.Contains("/"+name, "/crds/") ||
		slices.Contains([]string{"Chart.yaml", "values.yaml", "values.schema.json"}, path.Base(name))
	if data = bytes.TrimPrefix(data, []byte("\ufeff")); isSource && err == nil {
		var text string
		text, err = r.tree.Text(path.Join(r.dir, name))
		data = []byte(text)
	}
	r.files = append(r.files, archive.BufferedFile{Name: name, Data: data})
	return err
}

// load gives each render a chart of its own, since Helm edits it.
func (c *Chart) load() (*chart.Chart, error) {
	files := make([]*archive.BufferedFile, len(c.files))
	for i, file := range c.files {
		files[i] = &file
	}
	return loader.LoadFiles(files)
}

// ErrMissingDependency is in the error for a chart whose subcharts have not been fetched.
var ErrMissingDependency = errors.New("is not in its folder charts")

// check refuses what `helm install` does, and the engine does not.
func (c *Chart) check() error {
	loaded, err := c.load()
	if err != nil {
		return err
	}
	if c.Name, c.Version = loaded.Name(), loaded.Metadata.Version; loaded.Metadata.Type == "library" {
		return errors.New("it is a library chart, which makes no objects")
	}
	return checkDependencies(loaded)
}

func checkDependencies(parent *chart.Chart) error {
	for _, wanted := range parent.Metadata.Dependencies {
		isWanted := func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }
		if !slices.ContainsFunc(parent.Dependencies(), isWanted) {
			return fmt.Errorf("%s needs the chart %s, which %w", parent.Name(), wanted.Name, ErrMissingDependency)
		}
	}
	for _, sub := range parent.Dependencies() {
		if err := checkDependencies(sub); err != nil {
			return err
		}
	}
	return nil
}
