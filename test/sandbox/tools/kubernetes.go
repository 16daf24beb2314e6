package tools

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const officialReleases = "https://dl.k8s.io/release"

func fetchKubernetes(ctx context.Context, version, dir string, progress io.Writer) error {
	if runtime.GOOS != "linux" {
		return errors.New("its servers are released for Linux only: use --boot none")
	}
	if micromamba, err := exec.LookPath("micromamba"); err == nil {
		_, _ = fmt.Fprintf(progress, "Installing Kubernetes %s from conda-forge\n", version)
		return fromConda(ctx, micromamba, version, dir)
	}
	_, _ = fmt.Fprintf(progress, "Downloading Kubernetes %s from %s\n", version, officialReleases)
	return fromRelease(ctx, officialReleases, version, dir)
}

func fromConda(ctx context.Context, micromamba, version, dir string) error {
	prefix := filepath.Join(dir, "conda")
	cmd := exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge",
		"kubernetes-server=="+version, "kubernetes-node=="+version, "kubernetes-client=="+version)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba: %w\n%s\nWithout micromamba on PATH, the official release is used", err, out)
	}
	// The programs need nothing else in the prefix.
	for _, program := range kubernetesPrograms {
		if err := os.Rename(filepath.Join(prefix, "bin", program), filepath.Join(dir, program)); err != nil {
			return err
		}
	}
	return os.RemoveAll(prefix)
}

func fromRelease(ctx context.Context, releases, version, dir string) error {
	for _, program := range kubernetesPrograms {
		url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", releases, version, runtime.GOARCH, program)
		var published strings.Builder
		if err := download(ctx, url+".sha256", &published); err != nil {
			return err
		}
		file, err := os.OpenFile(filepath.Join(dir, program), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o755)
		if err != nil {
			return err
		}
		hash := sha256.New()
		if err := errors.Join(download(ctx, url, io.MultiWriter(file, hash)), file.Close()); err != nil {
			return err
		}
		want, _, _ := strings.Cut(strings.TrimSpace(published.String()), " ")
		if got := hex.EncodeToString(hash.Sum(nil)); got != want {
			return fmt.Errorf("%s has the checksum %s, but %.64q is published", url, got, want)
		}
	}
	return nil
}

func download(ctx context.Context, url string, to io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		return fmt.Errorf("%s: %w", url, err)
	}
	return nil
}
