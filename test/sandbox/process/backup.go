package process

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/test/sandbox/internal/loopback"
	"github.com/slipway-dev/slipway/test/sandbox/internal/program"
)

const (
	snapshots   = "/var/lib/slipway/snapshots"
	takenLayout = "2006-01-02T15:04:05.000Z"
)

var snapshotEnding = regexp.MustCompile(`^\d{8}T\d{6}Z(-[0-9a-f]{6})?\.db$`)

type storedObject struct {
	Name       string            `json:"name"`
	Generation string            `json:"generation,omitempty"`
	Metadata   map[string]string `json:"metadata"`
}

// storage calls Cloud Storage as the machine, and fails unless the status is one of those expected.
func (r *replica) storage(
	ctx context.Context, method, target, contentType string, body io.Reader, expected ...int,
) ([]byte, error) {
	if !r.reachesGoogle() {
		return nil, errors.New("the machine has no external address, Cloud NAT or Private Google Access")
	}
	token, err := r.host.cloud.Token(r.Instance)
	if err != nil {
		return nil, err
	}
	request, reply := httptest.NewRequestWithContext(ctx, method, target, body), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", contentType)
	if r.host.cloud.ServeHTTP(reply, request); !slices.Contains(expected, reply.Code) {
		return nil, fmt.Errorf("the answer of Cloud Storage is %d: %s", reply.Code, reply.Body)
	}
	return reply.Body.Bytes(), nil
}

func (r *replica) objectsURL() string { return "/storage/v1/b/" + r.env["BACKUP_BUCKET"] + "/o" }

func (r *replica) objectURL(name string) string { return r.objectsURL() + "/" + url.PathEscape(name) }

func (r *replica) objectStem() string {
	return r.env["BACKUP_PREFIX"] + "/" + path.Base(r.env["BACKUP_OWNER"]) + "-"
}

func (r *replica) objectName(at time.Time, suffix string) string {
	return r.objectStem() + at.UTC().Format("20060102T150405Z") + suffix + ".db"
}

// etcdTool runs etcdctl or etcdutl, and returns what it printed.
func (r *replica) etcdTool(ctx context.Context, tool string, args ...string) ([]byte, error) {
	log := filepath.Join(r.dir, tool+"-"+rand.Text()+".log")
	if err := (program.Command{Path: r.tools.Path(tool), Args: args, Env: r.site.Env, Log: log}).Run(ctx); err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(log) }()
	return os.ReadFile(log)
}

// verifySnapshot returns the snapshot's revision.
func (r *replica) verifySnapshot(ctx context.Context, file string) (int64, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	end := max(0, len(data)-sha256.Size)
	if sum := sha256.Sum256(data[:end]); !bytes.Equal(sum[:], data[end:]) {
		return 0, errors.New("the snapshot does not match its checksum")
	}
	out, err := r.etcdTool(ctx, "etcdutl", "snapshot", "status", "-w", "json", file)
	if err != nil {
		return 0, err
	}
	var status struct{ Revision int64 }
	err = json.Unmarshal(out[bytes.LastIndexByte(bytes.TrimSpace(out), '\n')+1:], &status)
	return status.Revision, err
}

// quorum returns the etcd cluster if this member is serving in it.
func (r *replica) quorum() (*etcdCluster, error) {
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	s := r.host.etcdClusters[r.disk]
	if s == nil || s.running[r.disk] == nil || !s.hasMajority(s.members) {
		return nil, errors.New("this member has no quorum")
	}
	return s, nil
}

// answerBackupRequest reports whether the request was about snapshots.
func (r *replica) answerBackupRequest(ctx context.Context, id string, words []string) bool {
	var result string
	var err error
	switch {
	case slices.Equal(words, []string{"snapshot"}):
		result, err = r.requestSnapshot(ctx)
	case len(words) == 4 && words[0] == "fetch":
		result, err = r.fetch(ctx, words[1], words[2], words[3])
	case len(words) == 2 && words[0] == "hold":
		r.withRestoreState(func(m *restoreState) { m.hold, m.restored = words[1], "" })
	case len(words) > 0 && len(words) <= 2 && words[0] == "release":
		err = r.release(strings.Join(words[1:], ""))
	default:
		return false
	}
	if err != nil {
		r.publish("answer", id+" error "+err.Error())
	} else {
		r.publish("answer", id+" ok "+result)
	}
	return true
}

func (r *replica) requestSnapshot(ctx context.Context) (object string, err error) {
	if r.env["BACKUP_BUCKET"] != "" {
		object = r.objectName(time.Now(), fmt.Sprintf("-%x", rand.Text()[:3]))
	}
	return object, r.snapshot(ctx, object)
}

// snapshot keeps a snapshot of the real etcd, and uploads it if it is given a name.
func (r *replica) snapshot(ctx context.Context, object string) error {
	r.snapshotting.Lock()
	defer r.snapshotting.Unlock()
	s, err := r.quorum()
	if err != nil {
		return err
	}
	// etcd's certificate names 127.0.0.1 and no private address.
	toEtcd, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, startTimeout)
	defer stop()
	go loopback.Forward(ctx, toEtcd, s.dial)

	taken := time.Now().UTC().Format(takenLayout)
	file := r.path(snapshots + "/" + taken + ".db")
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	if _, err := r.etcdTool(ctx, "etcdctl", "--endpoints=https://"+toEtcd.Addr().String(), "--dial-timeout=20s",
		"--cacert="+r.path(pki+"etcd/ca.crt"),
		"--cert="+r.path(pki+"apiserver-etcd-client.crt"), "--key="+r.path(pki+"apiserver-etcd-client.key"), "snapshot",
		"save", file); err != nil {
		return err
	}
	if _, err := r.verifySnapshot(ctx, file); err != nil {
		return err
	}
	files, _ := filepath.Glob(r.path(snapshots + "/*.db")) // the pattern is well formed
	for _, old := range files[:max(0, len(files)-3)] {
		err = errors.Join(err, os.Remove(old))
	}
	if err != nil || object == "" {
		return err
	}
	if err := r.upload(ctx, file, object, taken); err != nil {
		return fmt.Errorf("not uploaded: %w", err)
	}
	return nil
}

func (r *replica) upload(ctx context.Context, file, object, taken string) error {
	data, errData := os.ReadFile(file)
	about, err := json.Marshal(storedObject{Name: object, Metadata: map[string]string{
		"slipway-cluster": r.env["BACKUP_OWNER"], "taken": taken, "keys": r.env["BACKUP_KEYS"],
		"kubernetes-version": strings.TrimPrefix(r.env["KUBERNETES_VERSION"], "v"), "ciphers": r.env["BACKUP_CIPHERS"],
	}})
	if err := errors.Join(errData, err); err != nil {
		return err
	}
	var body bytes.Buffer
	parts := multipart.NewWriter(&body)
	add := func(contentType string, content []byte) { // writing to memory cannot fail
		part, _ := parts.CreatePart(textproto.MIMEHeader{"Content-Type": {contentType}})
		_, _ = part.Write(content)
	}
	add("application/json", about)
	add("application/octet-stream", data)
	_ = parts.Close()
	_, err = r.storage(ctx, http.MethodPost, "/upload"+r.objectsURL()+"?uploadType=multipart&ifGenerationMatch=0",
		"multipart/related; boundary="+parts.Boundary(), &body, http.StatusOK, http.StatusPreconditionFailed)
	return err
}

// prune deletes the cluster's snapshots that are too old, but never its newest.
func (r *replica) prune(ctx context.Context, keep time.Duration) error {
	var own []storedObject
	for query := (url.Values{"prefix": {r.objectStem()}}); ; {
		var page struct {
			Items         []storedObject
			NextPageToken string
		}
		reply, err := r.storage(ctx, http.MethodGet, r.objectsURL()+"?"+query.Encode(), "", nil, http.StatusOK)
		if err == nil {
			err = json.Unmarshal(reply, &page)
		}
		if err != nil {
			return err
		}
		own = append(own, slices.DeleteFunc(page.Items, func(o storedObject) bool {
			return o.Metadata["slipway-cluster"] != r.env["BACKUP_OWNER"] || o.Metadata["taken"] == "" ||
				!snapshotEnding.MatchString(strings.TrimPrefix(o.Name, r.objectStem()))
		})...)
		if query.Set("pageToken", page.NextPageToken); page.NextPageToken == "" {
			break
		}
	}
	slices.SortFunc(own, func(a, b storedObject) int {
		return strings.Compare(a.Metadata["taken"], b.Metadata["taken"])
	})
	for _, o := range own[:max(0, len(own)-1)] {
		if o.Metadata["taken"] >= time.Now().Add(-keep).UTC().Format(takenLayout) {
			break
		}
		if _, err := r.storage(ctx, http.MethodDelete, r.objectURL(o.Name)+"?ifGenerationMatch="+o.Generation, "", nil,
			http.StatusNoContent, http.StatusNotFound, http.StatusPreconditionFailed); err != nil {
			return err
		}
	}
	return nil
}

// takeBackups takes the scheduled snapshots. Each is named after the start of its period, and the members check in turn
// whether it exists yet.
func (r *replica) takeBackups(ctx context.Context) error {
	if r.env["BACKUP_BUCKET"] == "" {
		return nil
	}
	every, errEvery := strconv.ParseInt(r.env["BACKUP_EVERY"], 10, 64)
	keep, errKeep := strconv.ParseInt(r.env["BACKUP_KEEP"], 10, 64)
	if errEvery != nil || errKeep != nil || every < 1 {
		return errors.New("kube-env: BACKUP_EVERY and BACKUP_KEEP must be numbers of seconds")
	}
	turn := int64(slices.Index(strings.Fields(r.env["ETCD_PEERS"]), r.Name+"="+r.InternalIP.String()))
	for covered := int64(0); program.Sleep(ctx, time.Second); {
		now := time.Now().Unix()
		period := now / every * every
		if _, err := r.quorum(); err != nil || period <= covered || now < period+turn*min(every/10, 60) {
			continue
		}
		object := r.objectName(time.Unix(period, 0), "")
		_, err := r.storage(ctx, http.MethodGet, r.objectURL(object), "", nil, http.StatusOK)
		if err != nil {
			err = r.snapshot(ctx, object)
		}
		if err == nil {
			covered, err = period, r.prune(ctx, time.Duration(keep)*time.Second)
		}
		if err != nil && program.Sleep(ctx, 5*time.Second) {
			r.writeSerial("backup: " + err.Error())
		}
	}
	return nil
}
