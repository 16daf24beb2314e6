package gce_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/slipway-dev/slipway/providers/gce"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/test/discovery"
	"github.com/slipway-dev/slipway/test/sandbox/cloud"
)

func sandboxBucket(t *testing.T) (*gce.Bucket, *cloud.Cloud) {
	t.Helper()
	c := cloud.New(cloud.Options{OnExchange: discovery.Checker(t)})
	server := httptest.NewServer(http.StripPrefix("/proxy", c))
	t.Cleanup(server.Close)
	t.Cleanup(c.Close)
	bucket, err := gce.NewBucket("team", "", gce.Options{Endpoint: server.URL + "/proxy"})
	if err = errors.Join(err, c.CreateBucket("", "team")); err != nil {
		t.Fatal(err)
	}
	return bucket, c
}

func TestPutTellsItsOwnLostWriteFromARivals(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	bucket, c := sandboxBucket(t)
	ctx := t.Context()
	const name = "a/b c%"
	c.Inject(t, cloud.Fault{Method: http.MethodPost, Times: 1, DropReply: true})
	first, err := bucket.Put(ctx, name, []byte("one"), nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	_, err = bucket.Put(ctx, name, []byte("one"), map[string]string{"by": "rival"}, 0)
	if !errors.Is(err, schemas.ErrBlobChanged) {
		t.Errorf("a rival's put gave %v", err)
	}
	second, err := bucket.Put(ctx, name, []byte("two"), nil, first.Generation) // which must wait out the rate limit
	if err = errors.Join(err, bucket.Delete(ctx, name, first.Generation)); err != nil {
		t.Fatal(err)
	}
	if data, err := bucket.Get(ctx, name, 0); string(data) != "two" || second.Generation == first.Generation {
		t.Errorf("got %q, %v", data, err)
	}
	if _, err := bucket.Get(ctx, name, first.Generation); !errors.Is(err, schemas.ErrNoBlob) {
		t.Errorf("the old generation gave %v", err)
	}
}

func TestListReadsEveryPageOfABucket(t *testing.T) {
	t.Parallel()
	bucket, c := sandboxBucket(t)
	for i := range 1001 {
		url := fmt.Sprintf("/upload/storage/v1/b/team/o?uploadType=media&name=a/%04d", i)
		c.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, url, strings.NewReader("")))
	}
	blobs, now, err := bucket.List(t.Context(), "a/")
	if err != nil || len(blobs) != 1001 || blobs[1000].Name != "a/1000" || time.Since(now).Abs() > time.Minute {
		t.Errorf("listed %d at %v, %v", len(blobs), now, err)
	}
}
