// Command standin runs in the images that the sandbox cannot build, and plays the program that it is named after.
// It is built from this one file, so it uses only the standard library.
package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const metricsAPI = "metrics.k8s.io/v1beta1"

func main() {
	replies := map[string]string{"/healthz": "ok", "/livez": "ok", "/readyz": "ok"}
	switch filepath.Base(os.Args[0]) {
	case "pause":
		if len(os.Args) > 1 { // kubeadm's upgrade runs "pause -v" as a job
			return
		}
		signal.Ignore(syscall.SIGCHLD) // which reaps a pod's orphans
	case "cloud-controller-manager":
		go serve("10258", replies)
	case "metrics-server":
		// An API service that cannot be discovered keeps namespaces from being deleted.
		replies["/apis/"+metricsAPI] = `{"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "` + metricsAPI + `", "resources": [
			{"name": "nodes", "singularName": "", "namespaced": false, "kind": "NodeMetrics", "verbs": ["get", "list"]}]}`
		replies["/apis/"+metricsAPI+"/nodes"] = `{"kind": "NodeMetricsList", "apiVersion": "` + metricsAPI + `", "items": []}`
		go serve("443", replies)
	case "csi-provisioner", "csi-attacher", "csi-resizer":
		go servePlain(flagValue("http-endpoint", ""), "/healthz/leader-election")
	case "cluster-autoscaler":
		go servePlain(flagValue("address", ":8085"), "/health-check")
	case "fluent-bit":
		go servePlain(":2020", "/{$}", "/api/v2/health")
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	<-stop
}

func flagValue(name, otherwise string) string {
	for _, arg := range os.Args[1:] {
		if value, ok := strings.CutPrefix(arg, "--"+name+"="); ok {
			return value
		}
	}
	return otherwise
}

// servePlain answers probes over HTTP.
func servePlain(address string, paths ...string) {
	mux := http.NewServeMux()
	for _, path := range paths {
		mux.HandleFunc(path, func(http.ResponseWriter, *http.Request) {})
	}
	server := http.Server{Addr: address, Handler: mux, ReadHeaderTimeout: time.Minute}
	log.Print("this is the sandbox's stand-in, which only answers probes")
	log.Fatal(server.ListenAndServe())
}

func serve(defaultPort string, replies map[string]string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		log.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{
		Addr:              net.JoinHostPort(flagValue("bind-address", ""), flagValue("secure-port", defaultPort)),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}},
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			reply, ok := replies[r.URL.Path]
			if !ok {
				http.NotFound(w, r)
				return
			}
			if strings.HasPrefix(reply, "{") {
				w.Header().Set("Content-Type", "application/json")
			}
			_, _ = fmt.Fprint(w, reply)
		}),
	}
	log.Print("this is the sandbox's stand-in, which only answers probes")
	log.Fatal(server.ListenAndServeTLS("", ""))
}
