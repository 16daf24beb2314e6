package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
)

// Errors of Fetch.
var (
	ErrOffline = errors.New("is not in the cache")
	ErrDigest  = errors.New("has another SHA-256 digest")
)

// Fetch returns the content with a digest: from the cache or, given a client, from the URL.
func Fetch(ctx context.Context, client *http.Client, cacheDir, url, digest string) ([]byte, error) {
	cached := filepath.Join(cacheDir, "sha256-"+digest)
	if cacheDir != "" {
		if data, err := ReadFile(cached); err == nil && sum(data) == digest {
			return data, nil
		}
	}
	if client == nil {
		return nil, ErrOffline
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("failed: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("was answered with %s", response.Status)
	}
	data, err := ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if sum(data) != digest {
		return nil, fmt.Errorf("%w, %s", ErrDigest, sum(data))
	}
	// Every read checks the digest, so a write that fails or is torn costs one more download and nothing else.
	if cacheDir != "" && os.MkdirAll(cacheDir, 0o700) == nil {
		_ = os.WriteFile(cached, data, 0o600)
	}
	return data, nil
}

func sum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }
