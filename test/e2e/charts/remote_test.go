package charts

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/slipway-dev/slipway/schemas/manifests/repository"
	"github.com/slipway-dev/slipway/test/internal/harness"
)

func packaged(t *testing.T, colour string) []byte {
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	for _, file := range [][2]string{
		{"shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0+b"},
		{"shop/templates/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n a: " + colour},
	} {
		harness.Must(t, archive.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1])), Mode: 0o644}))
		_, err := io.WriteString(archive, file[1])
		harness.Must(t, err)
	}
	harness.Must(t, archive.Close())
	harness.Must(t, zipped.Close())
	return data.Bytes()
}

// A publisher starts a server behind a front, and returns its repository and a function that puts a chart there.
type publisher func(t *testing.T, front func(http.Handler) http.Handler) (repository string, publish func([]byte))

func httpRepository(t *testing.T, front func(http.Handler) http.Handler) (string, func([]byte)) {
	var chart atomic.Pointer[[]byte]
	mux := http.NewServeMux()
	mux.HandleFunc("/charts/index.yaml", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "entries: {shop: [{version: 1.0.0+b, urls: [files/shop.tgz]}]}")
	})
	mux.HandleFunc("/charts/files/shop.tgz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(*chart.Load())
	})
	server := httptest.NewServer(front(mux))
	t.Cleanup(server.Close)
	return server.URL + "/charts", func(data []byte) { chart.Store(&data) }
}

func ociRepository(t *testing.T, front func(http.Handler) http.Handler) (string, func([]byte)) {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server, open := httptest.NewServer(front(handler)), httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Cleanup(open.Close)
	return "oci://" + server.Listener.Addr().String() + "/charts", func(data []byte) {
		shop, err := remote.NewRepository(open.Listener.Addr().String() + "/charts/shop")
		harness.Must(t, err)
		shop.PlainHTTP = true
		layer, err := oras.PushBytes(t.Context(), shop, "application/vnd.cncf.helm.chart.content.v1.tar+gzip", data)
		harness.Must(t, err)
		manifest, err := oras.PackManifest(t.Context(), shop, oras.PackManifestVersion1_0,
			"application/vnd.cncf.helm.config.v1+json", oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}})
		harness.Must(t, err)
		harness.Must(t, shop.Tag(t.Context(), manifest, "1.0.0_b"))
	}
}

func TestRemoteChartsAreLocked(t *testing.T) {
	for kind, start := range map[string]publisher{"HTTP": httpRepository, "OCI": ociRepository} {
		t.Run(kind, func(t *testing.T) {
			p := onOwnAPIServer(t)
			var requests atomic.Int64
			address, publish := start(t, func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					requests.Add(1)
					if _, password, _ := r.BasicAuth(); password == "hunter2" {
						next.ServeHTTP(w, r)
						return
					}
					w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
					w.WriteHeader(http.StatusUnauthorized)
				})
			})
			publish(packaged(t, "red"))
			p.Spec(theirCluster, fmt.Sprintf(
				"chart \"shop\" {\n repository = %q\n name = \"shop\"\n version = \"1.0.0+b\"\n}", address))
			login := repository.LoginVariable(strings.Split(address, "/")[2])
			p.Fails("plan").Says("cannot be fetched", login)
			p.Env = append(p.Env, login+"=ann:hunter2")
			p.Converge().Says("slipway lock")

			publish(packaged(t, "blue"))
			p.Fails("plan").Says("has changed since it was applied")
			publish(packaged(t, "red"))
			p.Run("lock").Says("Locked shop 1.0.0+b")
			before := requests.Load()
			p.NoChanges()
			p.Run("validate").Omits("warning")
			if requests.Load() != before {
				t.Error("a locked chart was fetched again")
			}

			publish(packaged(t, "blue"))
			p.Env = append(p.Env, "SLIPWAY_CACHE="+t.TempDir())
			p.Fails("plan").Says("has changed since it was locked")
			p.Fails("lock").Says("--upgrade")
			p.Run("lock", "--upgrade")
			p.Converge().Says("blue")
			nowhere(t, p, p.Read(repository.LockFile), "hunter2")
		})
	}
}
