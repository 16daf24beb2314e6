//go:build e2e && full

package controlplane

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slipway-dev/slipway/test/internal/harness"
)

func TestAMemberWithDamagedDataIsFoundAndRefilled(t *testing.T) {
	p := start(t, "replicas = 3")
	p.Kubectl("create", "configmap", "precious")
	var disk struct{ ID string }
	harness.Must(t, json.Unmarshal(
		p.REST(http.MethodGet, harness.Compute+"/zones/us-central1-a/disks/demo--etcd-1", ""), &disk))
	name := filepath.Join(p.Sandbox.Dir, "disks", disk.ID, "data/member/snap/db")
	database, err := os.OpenFile(name, os.O_WRONLY, 0)
	harness.Must(t, err)
	info, err := database.Stat()
	harness.Must(t, err)
	_, err = database.Write(make([]byte, info.Size()))
	harness.Must(t, errors.Join(err, database.Close()))
	var status string
	p.Eventually("status finds the member", func() bool {
		status = p.Try("status").Stdout
		return strings.Contains(status, "etcd does not serve on demo--control-plane-1\n  Why:  its member is down")
	})
	p.Eventually("the plan notes it", func() bool {
		return strings.Contains(p.Try("plan").Stdout, "etcd does not serve on demo--control-plane-1:")
	})

	_, advice, _ := strings.Cut(status, "new disk: slipway apply ")
	advice, _, _ = strings.Cut(advice, "\n")
	p.Apply(strings.Fields(strings.ReplaceAll(advice, "'", ""))...)
	p.Eventually("all is well", func() bool { return strings.Contains(p.Try("status").Stdout, "Nothing is wrong") })
	p.NoChanges()
	p.Kubectl("get", "configmap/precious")
}
