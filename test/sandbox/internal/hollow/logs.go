package hollow

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/slipway-dev/slipway/test/sandbox/internal/certs"
)

// ServeLogs answers an API server for every hollow node, until ctx ends. A container's log is its pod's annotation.
func ServeLogs(ctx context.Context, address string, client kubernetes.Interface) error {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		pod, err := client.CoreV1().Pods(r.PathValue("namespace")).
			Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		lines := slices.Collect(strings.Lines(pod.Annotations[logAnnotation]))
		if tail, err := strconv.Atoi(r.FormValue("tailLines")); err == nil && tail >= 0 {
			lines = lines[max(len(lines)-tail, 0):]
		}
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, strings.Join(lines, "")) // a write fails only if the client has gone
	})
	pair := certs.NewCA("kubelet").Issue("kubelet", "")
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err != nil {
		return err
	}
	server := &http.Server{
		Addr: address, Handler: routes, ReadHeaderTimeout: time.Minute,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.ListenAndServeTLS("", ""); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
