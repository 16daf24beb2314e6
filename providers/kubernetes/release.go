package kubernetes

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

func secretAt(namespace, name string) location {
	return location{coreV1.WithResource("secrets"), namespace, name}
}

// isRecordOnly reports whether a query is about a release or its hooks, which only state knows.
func isRecordOnly(query schemas.Query) bool {
	return query.Type == kinds.ReleaseKind.Type || query.Type == kinds.HooksKind.Type
}

func observeRecord(query schemas.Query) schemas.Observation {
	made := query.Recorded && (query.Pending == nil || query.Pending.Action != schemas.Create)
	return schemas.Observation{Exists: made, Ours: made, Attrs: query.Attrs}
}

// applyRelease ends an import: without its Secrets, a `helm uninstall` can no longer delete the objects.
func (p *Provider) applyRelease(ctx context.Context, step schemas.Step) (schemas.Attrs, error) {
	secrets := step.After.Texts("helm_secrets")
	if step.Action != schemas.Create || len(secrets) == 0 {
		return step.After, nil
	}
	c, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range secrets {
		at := secretAt(step.After.Text("namespace"), name)
		live, err := c.get(ctx, at)
		if live != nil {
			err = c.delete(ctx, at, live.uid())
		}
		if err != nil {
			return nil, fmt.Errorf("deleting Helm's record of the release, the Secret %s: %w", name, err)
		}
	}
	return step.After, nil
}

// Releases says what the cluster has of each release, in order.
func (p *Provider) Releases(ctx context.Context, inquiries []kinds.ReleaseInquiry) []kinds.ReleaseFacts {
	ctx, cancel := context.WithTimeout(ctx, p.limits.contact+discoveryTimeout)
	defer cancel()
	all := slices.Repeat([]kinds.ReleaseFacts{{Asked: true}}, len(inquiries))
	c, err := p.connect(ctx)
	if errors.Is(err, kinds.ErrNoCluster) {
		return all
	} else if err != nil {
		return slices.Repeat([]kinds.ReleaseFacts{{Asked: true, Unread: err.Error(), NamespaceExists: true}}, len(all))
	}
	var server version.Info
	var reads sync.WaitGroup
	if p.options.Borrowed {
		reads.Go(func() { _ = c.discover(ctx, "/version", &server) }) // the plan's own reads will fail too
	}
	reads.Go(func() {
		inParallel(len(all), func(i int) {
			at := location{resource: coreV1.WithResource("namespaces"), name: inquiries[i].Namespace}
			namespace, err := c.get(ctx, at)
			all[i].NamespaceExists = namespace != nil || err != nil
		})
	})
	inParallel(len(all), func(i int) {
		if err := retryRead(ctx, func() error { return c.readRelease(ctx, inquiries[i], &all[i]) }); err != nil {
			all[i].Unread = err.Error()
		}
	})
	reads.Wait()
	for i := range all {
		all[i].ServerVersion = server.GitVersion
	}
	return all
}

func (c *client) readRelease(ctx context.Context, inquiry kinds.ReleaseInquiry, facts *kinds.ReleaseFacts) error {
	store, err := c.get(ctx, secretAt(inquiry.Namespace, kinds.StoreName(inquiry.Name)))
	if store != nil {
		facts.Store, err = base64.StdEncoding.DecodeString(store.Object.Text("data", kinds.StoreKey))
	}
	facts.Secrets = map[kinds.Identity]schemas.Map{}
	for _, identity := range inquiry.Secrets {
		var own *liveObject
		if err == nil {
			own, err = c.get(ctx, secretAt(identity.Namespace, identity.Name))
		}
		if own != nil && own.annotation(uidMark) != "" {
			facts.Secrets[identity] = own.Object.Map("data")
		}
	}
	if err != nil || !inquiry.Helm {
		return err
	}
	var revisions []*liveObject
	options := metav1.ListOptions{LabelSelector: "owner=helm,name=" + inquiry.Name}
	if err := c.list(ctx, coreV1.WithResource("secrets"), inquiry.Namespace, options,
		func(secret *liveObject) { revisions = append(revisions, secret) }); err != nil {
		return err
	}
	// The deployed one is deleted last, so that an import which is cut off can go on.
	rank := func(secret *liveObject) int {
		number, _ := strconv.Atoi(secret.metadataMap("labels")["version"])
		if secret.metadataMap("labels")["status"] != "deployed" {
			return -1
		}
		return number
	}
	slices.SortFunc(revisions, func(a, b *liveObject) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.name(), b.name()))
	})
	if len(revisions) == 0 || rank(revisions[len(revisions)-1]) < 0 {
		return nil
	}
	release, deployed := &kinds.HelmRelease{}, revisions[len(revisions)-1]
	for _, secret := range revisions {
		release.Secrets = append(release.Secrets, secret.name())
	}
	if release.Manifest, err = helmManifest(deployed.Object.Text("data", "release")); err != nil {
		return fmt.Errorf("the Secret %s holds no release that Slipway can read", deployed.name())
	}
	facts.Helm = release
	return nil
}

// helmManifest unpacks a release, which is gzipped JSON in base64, within the Secret's own base64.
func helmManifest(data string) (string, error) {
	const largest = 256 << 20
	decoder := base64.NewDecoder(base64.StdEncoding, base64.NewDecoder(base64.StdEncoding, bytes.NewBufferString(data)))
	unzipped, err := gzip.NewReader(decoder)
	if err != nil {
		return "", err
	}
	var release struct {
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	err = json.NewDecoder(io.LimitReader(unzipped, largest)).Decode(&release)
	texts := []string{release.Manifest}
	for _, hook := range release.Hooks {
		texts = append(texts, hook.Manifest)
	}
	return strings.Join(texts, "\n---\n"), err
}
