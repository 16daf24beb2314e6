package host

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/retry"
	"github.com/slipway-dev/slipway/schemas/node"
)

const (
	downloadLimit = 5 * time.Minute
	// A transfer has stalled if it brings less than leastProgress bytes in stallTime.
	leastProgress = 30_000
)

var stallTime = 30 * time.Second

// release is a file that a project publishes.
type release struct {
	// path is its URL without the scheme, and checksums is the name of the list beside it.
	path, checksums string
	// sha256, if the user gave one, stands for that list.
	sha256 string
}

// unavailableError says that the server lacks a release, or that the user's checksum is not that release's.
type unavailableError struct{ error }

func releaseURL(config node.Config, path string) string {
	return cmp.Or(config.DownloadMirror, "https:/") + "/" + path
}

// download installs a release as the program at target. Of an archive, it installs every program in target's folder.
func (l *Linux) download(ctx context.Context, config node.Config, r release, target string, limit time.Duration) error {
	url, want := releaseURL(config, r.path), strings.ToLower(r.sha256)
	log.Print("downloading ", url)
	if want == "" {
		listURL := releaseURL(config, path.Dir(r.path)+"/"+r.checksums)
		list, err := l.downloadText(ctx, listURL, limit)
		if err != nil {
			return err
		}
		if want = publishedChecksum(list, path.Base(r.path)); want == "" {
			return fmt.Errorf("%s has no checksum of %s", listURL, path.Base(r.path))
		}
	}
	scratch := scratchFor(target, "download")
	defer func() { _ = os.Remove(l.root.Path(scratch)) }() // the next download overwrites it
	err := retry.For(ctx, limit, "downloading "+url, func() error {
		hash := sha256.New()
		err := l.writeProgram(scratch, func(file io.Writer) error {
			return l.get(ctx, url, io.MultiWriter(file, hash))
		})
		if got := hex.EncodeToString(hash.Sum(nil)); err == nil && got != want {
			if err = fmt.Errorf("it has the checksum %s, not %s", got, want); r.sha256 != "" {
				err = unavailableError{err}
			}
			return retry.Permanent(err)
		}
		return err
	})
	if err != nil {
		return err
	}
	if !strings.HasSuffix(r.path, "gz") {
		return l.root.Rename(scratch, target)
	}
	if err := l.unpack(scratch, target); err != nil {
		return fmt.Errorf("unpacking %s: %w", url, err)
	}
	return nil
}

// scratchFor names a hidden file beside target. The name is fixed, so that power cuts do not pile up such files.
func scratchFor(target, use string) string {
	return path.Dir(target) + "/." + path.Base(target) + "." + use
}

func (l *Linux) downloadText(ctx context.Context, url string, limit time.Duration) (string, error) {
	var text shortText
	err := retry.For(ctx, limit, "downloading "+url, func() error {
		text = nil
		return l.get(ctx, url, &text)
	})
	return string(text), err
}

// shortText collects a list of checksums or a key, and refuses to fill the memory with anything else.
type shortText []byte

func (t *shortText) Write(p []byte) (int, error) {
	if *t = append(*t, p...); len(*t) > 1<<20 {
		return 0, retry.Permanent(errors.New("it is too long"))
	}
	return len(p), nil
}

// publishedChecksum reads a list as sha256sum writes it, or a digest alone.
func publishedChecksum(list, file string) string {
	for line := range strings.Lines(list) {
		words := strings.Fields(line)
		if len(words) > 0 && len(words[0]) == 2*sha256.Size &&
			(len(words) == 1 || strings.TrimPrefix(words[1], "*") == file) {
			return strings.ToLower(words[0])
		}
	}
	return ""
}

// get makes one attempt to copy a URL's content.
func (l *Linux) get(ctx context.Context, url string, to io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTime, func() { cancel(errors.New("the transfer has stalled")) })
	defer watchdog.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return retry.Permanent(err)
	}
	// Go would undo the gzip of an archive that a mirror serves with Content-Encoding, and so change its checksum.
	request.Header.Set("Accept-Encoding", "identity")
	reply, err := l.google.HTTP.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the URL, which the caller names
	}
	defer func() { _ = reply.Body.Close() }()
	if status := reply.StatusCode; status != http.StatusOK {
		err := errors.New("the server answered " + reply.Status)
		if status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests {
			return err
		}
		return retry.Permanent(unavailableError{err})
	}
	for {
		if _, err := io.CopyN(to, reply.Body, leastProgress); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		watchdog.Reset(stallTime)
	}
}

// writeProgram writes an executable file, and returns once it is on the disk.
func (l *Linux) writeProgram(name string, write func(io.Writer) error) error {
	if err := os.MkdirAll(l.root.Path(path.Dir(name)), 0o755); err != nil {
		return retry.Permanent(err)
	}
	file, err := os.OpenFile(l.root.Path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return retry.Permanent(err)
	}
	if err := write(file); err != nil {
		_ = file.Close()
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (l *Linux) copyProgram(name string, from io.Reader) error {
	return l.writeProgram(name, func(to io.Writer) error {
		_, err := io.Copy(to, from)
		return err
	})
}

// unpack installs the files of an archive beside target. That comes last, since its presence stands for them all.
func (l *Linux) unpack(archive, target string) error {
	file, err := os.Open(l.root.Path(archive))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	found := false
	for entries := tar.NewReader(plain); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if entry.Typeflag != tar.TypeReg {
			continue
		}
		name := path.Dir(target) + "/" + path.Base(entry.Name)
		if err := l.copyProgram(scratchFor(name, "new"), entries); err != nil {
			return err
		}
		if name == target {
			found = true
		} else if err := l.root.Rename(scratchFor(name, "new"), name); err != nil {
			return err
		}
	}
	if !found {
		return errors.New("it holds no " + path.Base(target))
	}
	return l.root.Rename(scratchFor(target, "new"), target)
}
