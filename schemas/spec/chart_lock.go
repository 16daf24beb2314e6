package spec

import (
	"context"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/manifests"
	"github.com/slipway-dev/slipway/schemas/manifests/repository"
)

// locks is what a draft knows of its remote charts.
type locks struct {
	lock    repository.Lock // nil until it is read
	fetched map[repository.Source]*manifests.Package
	// locking says that the lock file is about to be written.
	locking bool
}

func readLock(d *draft) repository.Lock {
	exists, err := d.Files.Exists(repository.LockFile)
	var text string
	if exists {
		text, err = d.Files.Text(repository.LockFile)
	}
	var lock repository.Lock
	if err == nil {
		lock, err = repository.ParseLock(text)
	}
	if err != nil {
		d.Errorf(hcl.Range{Filename: repository.LockFile, Start: hcl.InitialPos}, "%v", err).
			Fix("restore it from Git, or write it anew with `slipway lock --upgrade`")
		return repository.Lock{}
	}
	return lock
}

// fetchChart fetches each chart once, however many blocks use it.
func fetchChart(d *draft, b *lang.Block, c *Chart) *manifests.Package {
	if d.lock == nil {
		d.lock = readLock(d)
	}
	digest, locked := d.lock[c.Source]
	c.Locked = locked
	files, tried := d.fetched[c.Source]
	if tried {
		return files
	}
	files = d.downloader.RemoteChart(d.ctx, b, c.Source, digest)
	if d.fetched[c.Source] = files; !locked && !d.locking && (files != nil || d.downloader.HTTP == nil) {
		d.Warnf(b.At("version"), "%s is not locked, so only a plan can check it, and each plan downloads it", c.Source).
			Fix("run `slipway lock`, and commit %s", repository.LockFile)
	}
	return files
}

// Lock fetches the remote charts, and returns the content of the lock file. Unless upgrade is set, a chart must still
// have the digest that the present file has for it.
func Lock(ctx context.Context, options Options, upgrade bool) (repository.Lock, Diagnostics) {
	d, ok := open(ctx, options)
	if d.locking = true; upgrade {
		d.lock = repository.Lock{}
	}
	if ok {
		d.ValidateVariables()
		d.ExpandCalls()
		for _, n := range d.Nodes() {
			if n.Type == "chart" {
				d.Evaluate(n, hcl.Range{})
			}
		}
	}
	d.Finish()
	lock := repository.Lock{}
	for source, files := range d.fetched {
		if files != nil {
			lock[source] = files.Digest
		}
	}
	return lock, d.diagnostics()
}
