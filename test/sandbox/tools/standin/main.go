// Command standin runs in the images that the sandbox cannot build, and plays the program that it is named after.
// It is built from this one file, so it uses only the standard library.
package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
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

func main() {
	switch filepath.Base(os.Args[0]) {
	case "pause":
		if len(os.Args) > 1 { // kubeadm's upgrade runs "pause -v" as a job
			return
		}
		signal.Ignore(syscall.SIGCHLD) // which reaps a pod's orphans
	case "cloud-controller-manager":
		go serve(net.JoinHostPort(flagValue("bind-address", ""), flagValue("secure-port", "10258")),
			selfSigned(), "/healthz")
	case "csi-provisioner", "csi-attacher", "csi-resizer":
		go serve(flagValue("http-endpoint", ""), nil, "/healthz/leader-election")
	case "cluster-autoscaler":
		go serve(flagValue("address", ":8085"), nil, "/health-check")
	case "fluent-bit":
		go serve(":2020", nil, "/{$}", "/api/v2/health")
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

// serve answers probes, over TLS if there is a configuration for it.
func serve(address string, secure *tls.Config, paths ...string) {
	mux := http.NewServeMux()
	for _, path := range paths {
		mux.HandleFunc(path, func(http.ResponseWriter, *http.Request) {})
	}
	server := http.Server{Addr: address, Handler: mux, TLSConfig: secure, ReadHeaderTimeout: time.Minute}
	log.Print("this is the sandbox's stand-in, which only answers probes")
	if secure != nil {
		log.Fatal(server.ListenAndServeTLS("", ""))
	}
	log.Fatal(server.ListenAndServe())
}

func selfSigned() *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		log.Fatal(err)
	}
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		log.Fatal(err)
	}
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{cert}, PrivateKey: key}}}
}
