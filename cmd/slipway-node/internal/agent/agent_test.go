package agent

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/compute/metadata"

	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/files"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/google"
	"github.com/slipway-dev/slipway/cmd/slipway-node/internal/host"
	"github.com/slipway-dev/slipway/schemas/node"
)

// world is Google and a host in memory.
type world struct {
	host.Host
	*testing.T

	mu       sync.Mutex
	metadata map[string]string
	// secretStatus is what Secret Manager answers.
	secretStatus int
	reports      []node.Report
	installErr   error
}

func (w *world) Install(context.Context, node.Config) error { return w.installErr }

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Has("wait_for_change") {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	reply := httptest.NewRecorder()
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/attributes/"):
		_ = json.NewEncoder(reply).Encode(w.metadata)
	case strings.HasSuffix(path, "/token"):
		_, _ = reply.WriteString(`{"access_token": "t", "expires_in": 3599}`)
	case strings.HasSuffix(path, ":access"):
		reply.WriteHeader(w.secretStatus)
		_, _ = reply.WriteString(`{"payload": {"data": "c2VjcmV0"}, "error": {"message": "no"}}`)
	case strings.HasPrefix(path, "/upload/"):
		var report node.Report
		if err := json.NewDecoder(r.Body).Decode(&report); err != nil || r.FormValue("name") != "status/worker/7" {
			w.Errorf("%s was written: %v", r.URL, err)
		}
		w.reports = append(w.reports, report)
	default:
		_, _ = reply.WriteString("7")
	}
	return reply.Result(), nil
}

func (w *world) options() Options {
	cloud := google.New(nil)
	cloud.HTTP.Transport = w
	*cloud.Metadata = *metadata.NewClient(&http.Client{Transport: w})
	return Options{
		Host: w, Google: cloud, Root: files.Root(w.TempDir()), Console: io.Discard,
		GrantTimeout: time.Minute, RetryDelay: time.Minute,
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) wantErr(err error, text string) {
	w.Helper()
	if (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
		w.Errorf("the error is %v, want %q", err, text)
	}
}

func simulate(t *testing.T, test func(w *world, a *attempt)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, secretStatus: http.StatusOK}
		test(w, &attempt{agent: &agent{Options: w.options(), reports: newReporter()}, name: "cp"})
	})
}

func TestAFailedBootIsReportedAndTriedAgainWithNewMetadata(t *testing.T) {
	simulate(t, func(w *world, _ *attempt) {
		config := node.Config{
			Role: node.Worker, ClusterName: "demo", KubernetesVersion: "v1.34.3", Bucket: "b",
			AgentDigests: map[string]string{"AMD64": "x"},
			Network:      node.Network{PodRouting: "routes", PodCIDR: "10.64.0.0/14", MetadataConcealment: "block"},
			WorkerConfig: node.WorkerConfig{APIEndpoint: "10.0.0.2:6443", JoinTokenSecret: "v"},
		}
		w.metadata = map[string]string{node.EnvKey: config.Env().String(), node.KubeadmKey: "", node.KubeletKey: ""}
		w.installErr = errors.New("a wrong\nchecksum")
		ctx, cancel := context.WithCancel(w.Context())
		defer cancel()
		go Run(ctx, w.options())
		for _, cause := range []string{"kube-env has no CA_CERT", "a wrong checksum"} {
			time.Sleep(5 * time.Second)
			w.mu.Lock()
			last := w.reports[len(w.reports)-1]
			if last.Stage != node.Failed || last.FailedIn != node.Installing ||
				last.Detail != cause || last.Log == nil {
				w.Errorf("the report is %+v, want %q", last, cause)
			}
			config.CACert = "Y2E="
			w.metadata[node.EnvKey] = config.Env().String()
			w.mu.Unlock()
			time.Sleep(time.Minute)
		}
	})
}

func TestReportsKeepToOneWriteASecond(t *testing.T) {
	simulate(t, func(w *world, a *attempt) {
		a.reports.sendTo(a.Google.Bucket("b"), node.Worker, "7")
		go a.reports.publish(w.Context())
		for i := range 50 {
			a.reports.enter(node.Joining, fmt.Sprint(i))
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(time.Hour)
		w.mu.Lock()
		defer w.mu.Unlock()
		if n := len(w.reports); n < 5 || n > 7 || w.reports[n-1].Detail != "49" {
			w.Errorf("the reports are %+v", w.reports)
		}
	})
}

func TestStepsThatFailInTurnsAreEachLoggedOnceAMinute(t *testing.T) {
	simulate(t, func(w *world, a *attempt) {
		changes, last := 0, ""
		for i := range 100 {
			a.reports.detail(fmt.Sprintf("downloading %c: refused at port %d", 'a'+i%2, i))
			if a.reports.report.Detail != last {
				changes, last = changes+1, a.reports.report.Detail
			}
			time.Sleep(time.Second)
		}
		if a.reports.detail(""); changes != 4 || a.reports.report.Detail != "" {
			w.Errorf("after %d changes, the detail is %q", changes, a.reports.report.Detail)
		}
	})
}

func TestASecretIsKeptForAReboot(t *testing.T) {
	simulate(t, func(w *world, a *attempt) {
		for _, tc := range []struct {
			version string
			status  int
			err     string
			waits   bool
		}{
			{"1", http.StatusForbidden, "reading 1: Google answered 403", true},
			{"1", http.StatusOK, "", false},
			{"1", http.StatusServiceUnavailable, "", false},
			{"2", http.StatusNotFound, "reading 2: Google answered 404", false},
		} {
			w.secretStatus = tc.status
			began := time.Now()
			payload, err := a.secret(w.Context(), "KEY", tc.version)
			w.wantErr(err, tc.err)
			if err == nil && string(payload) != "secret" || tc.waits != (time.Since(began) > 50*time.Second) {
				w.Errorf("%+v: got %q after %s", tc, payload, time.Since(began))
			}
		}
	})
}

func TestControlPlaneFiles(t *testing.T) {
	simulate(t, func(w *world, a *attempt) {
		block := func(kind string) string { return "-----BEGIN " + kind + "-----\nYQ==\n-----END " + kind + "-----\n" }
		a.config.CACert = base64.StdEncoding.EncodeToString([]byte("both CAs"))
		a.config.ControlPlaneConfig = node.ControlPlaneConfig{
			KeyPairs: map[string]string{"CA": "ca=v/1"}, OtherEncryptionKeys: []string{"old"},
			Files: map[string]string{"E": "file-e=" + node.EncryptionFile, "P": "file-p=" + node.ConfigDir + "/policy"},
		}
		marks := node.CipherMark(0) + " " + node.CipherMark(1)
		a.metadata = map[string]string{"file-e": marks, "file-p": marks}
		secrets := map[string]string{
			"KEYPAIR_CA": block("EC PRIVATE KEY") + block("CERTIFICATE"), "ENCRYPTION_KEY_SECRET": "new key",
			"OTHER_ENCRYPTION_KEY_0": "old key",
		}
		const patch = node.PatchesDir + "/kube-apiserver+merge.yaml"
		got, err := a.controlPlaneFiles(secrets)
		w.must(err)
		for name, want := range map[string]file{
			node.PKIDir + "/ca.key": {block("EC PRIVATE KEY"), 0o600}, node.CACertFile: {"both CAs", 0o644},
			node.EncryptionFile: {"new key old key", 0o600}, node.ConfigDir + "/policy": {marks, 0o600},
		} {
			if got[name] != want {
				w.Errorf("%s is %+v", name, got[name])
			}
		}

		secrets["ENCRYPTION_KEY_SECRET"] = "another"
		same, _ := a.controlPlaneFiles(secrets)
		a.metadata["file-p"] = "changed"
		if changed, _ := a.controlPlaneFiles(secrets); same[patch] != got[patch] || changed[patch] == got[patch] {
			w.Error("the digest that restarts the programs must cover the files, and no secret")
		}
		a.config.Files["P"] = "file-p=" + node.KubernetesDir + "/../passwd"
		_, err = a.controlPlaneFiles(secrets)
		w.wantErr(err, "is not under /etc/kubernetes")
	})
}

func TestAPodThatKeepsExitingEndsTheWait(t *testing.T) {
	simulate(t, func(w *world, a *attempt) {
		start := func(uid string, run int, at time.Time) {
			name := fmt.Sprintf("/var/log/pods/kube-system_etcd-cp_%s/etcd/%d.log", uid, run)
			w.must(a.Root.Write(name, []byte("T stderr F Error: unknown flag: --x\nT stderr F   --y  usage\n"), 0o600))
			w.must(os.Chtimes(a.Root.Path(name), at, at))
		}
		start("a", 0, time.Now().Add(-time.Hour))
		wait := func(ctx context.Context) error {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(time.Minute):
				return nil
			}
		}
		crash := a.podCrash("etcd")
		start("a", 1, time.Now())
		start("a", 2, time.Now())
		start("b", 0, time.Now())
		w.wantErr(whileRunning(w.Context(), crash, wait), "")
		start("a", 3, time.Now())
		w.wantErr(whileRunning(w.Context(), crash, wait), "etcd keeps exiting: Error: unknown flag: --x")
	})
}

func TestAJoiningEtcdThatFindsItsPeerDownIsNotCrashing(t *testing.T) {
	simulate(t, func(w *world, a *attempt) {
		crash := a.podCrash("etcd")
		for run := range crashingRuns + 1 {
			name := fmt.Sprintf("/var/log/pods/kube-system_etcd-%s_a/etcd/%d.log", a.name, run)
			w.must(a.Root.Write(name, []byte(`T stderr F {"level":"fatal","error":"`+peersAreDown+`"}`), 0o644))
			w.must(crash(w.Context()))
		}
	})
}

func TestARequestIsCarriedOutOnceThoughTheMachineReboots(t *testing.T) {
	simulate(t, func(w *world, a *attempt) {
		a.serving.Store(a)
		const hold = node.EtcdMount + "/hold"
		for _, tc := range []struct {
			request, err string
			holds        bool
		}{
			{"1 hold a", "", true}, {"1 hold a", "", false}, {"2 hold", "unknown request hold with 0 arguments", false},
			{"3 check", "not healthy: its boot is not done", false},
		} {
			w.must(a.Root.Remove(hold))
			a.reports = newReporter()
			a.requestHandler(w.Context())(map[string]string{node.RequestKey: tc.request})
			answer := a.reports.report.Answer
			if answer.ID != tc.request[:1] || answer.Error != tc.err || a.Root.Exists(hold) != tc.holds {
				w.Errorf("%s: the answer is %+v", tc.request, answer)
			}
		}
	})
}
