package manifests

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/slipway-dev/slipway/schemas/lang"
	"github.com/slipway-dev/slipway/schemas/lang/source"
)

// Downloader fetches manifests, and caches them by their SHA-256 digest.
type Downloader struct {
	// HTTP is nil when offline.
	HTTP *http.Client
	// CacheDir is empty for no cache.
	CacheDir string
	// Environ gives the credentials for charts.
	Environ []string
}

var (
	errOffline = errors.New("is not in the cache")
	errDigest  = errors.New("has another SHA-256 digest")
)

// FromURL reads the text that has a digest. It returns nil after an error, and offline for a text that is not in the
// cache. Errors point at the block's url and sha256, and fix is the advice for a download that fails.
func (d Downloader) FromURL(ctx context.Context, b *lang.Block, url, digest, fix string) []Document {
	var text string
	data, err := d.fetch(ctx, url, digest)
	if err == nil {
		text, err = source.Text(data)
	}
	switch {
	case errors.Is(err, errOffline):
	case errors.Is(err, errDigest):
		b.Errorf(b.At("sha256"), "the download %v", err).
			Fix("check that the new content is what you want, and then update sha256")
	case err != nil:
		b.Errorf(b.At("url"), "the download %v", err).Fix("%s", fix)
	default:
		docs, _ := newParser().parse(text).report(b, b.At("url"), url[strings.LastIndexByte(url, '/')+1:], false)
		return docs
	}
	return nil
}

// fetch's errors are worded to follow "the download".
func (d Downloader) fetch(ctx context.Context, url, digest string) ([]byte, error) {
	return d.cached(digest, func() ([]byte, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return nil, err
		}
		response, err := d.HTTP.Do(request)
		if err != nil {
			return nil, fmt.Errorf("failed: %w", err)
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("was answered with %s", response.Status)
		}
		return source.ReadAll(response.Body)
	})
}

// cached tries the cache before it downloads. An empty digest accepts anything.
func (d Downloader) cached(digest string, download func() ([]byte, error)) ([]byte, error) {
	file := func(digest string) string { return filepath.Join(d.CacheDir, "sha256-"+filepath.Base(digest)) }
	if d.CacheDir != "" {
		if data, err := source.ReadFile(file(digest)); err == nil && sum(data) == digest {
			return data, nil
		}
	}
	if d.HTTP == nil {
		return nil, errOffline
	}
	data, err := download()
	if err != nil {
		return nil, err
	}
	if digest != "" && sum(data) != digest {
		return nil, fmt.Errorf("%w, %s", errDigest, sum(data))
	}
	// Every read checks the digest, so a write that fails or is torn costs one more download and nothing else.
	if d.CacheDir != "" && os.MkdirAll(d.CacheDir, 0o700) == nil {
		_ = os.WriteFile(file(sum(data)), data, 0o600)
	}
	return data, nil
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
