package kubernetes

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/googleapis/gax-go/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/slipway-dev/slipway/schemas"
)

// client-go logs errors to standard error as well as returning them. Only this global setting stops that.
func init() { klog.SetSlogLogger(slog.New(slog.DiscardHandler)) }

const (
	pageSize         = 500
	requestTimeout   = time.Minute
	discoveryTimeout = 8 * time.Second
)

// client is a connection to one cluster.
type client struct {
	endpoint string
	rest     rest.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface
	// clusterUID identifies a cluster that Slipway did not build, if it can be read.
	clusterUID string
	scans      scanBatcher
	// resolved caches the servedKind of each schema.GroupVersionKind that a step has written.
	resolved sync.Map
}

func newClient(base *rest.Config) (*client, error) {
	if base.Host == "" { // client-go would choose localhost
		return nil, errors.New("the connection to Kubernetes names no server")
	}
	config := dynamic.ConfigFor(base)
	config.QPS, config.RateLimiter = -1, nil
	config.UserAgent = fieldManager
	config.WarningHandler, config.WarningHandlerWithContext = nil, warningRouter{}
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the Kubernetes API at %s: %w", base.Host, err)
	}
	restClient, restErr := rest.UnversionedRESTClientForConfigAndClient(config, shared)
	metadataClient, metadataErr := metadata.NewForConfigAndClient(config, shared)
	if err := errors.Join(restErr, metadataErr); err != nil {
		return nil, fmt.Errorf("connecting to the Kubernetes API at %s: %w", base.Host, err)
	}
	return &client{
		endpoint: base.Host, rest: restClient, dynamic: dynamic.New(restClient), metadata: metadataClient,
	}, nil
}

// warningRouter hands a server's warning to the function in its request's context, if there is one.
type warningRouter struct{}

func withWarnings(ctx context.Context, warn func(string)) context.Context {
	return context.WithValue(ctx, warningRouter{}, warn)
}

func (key warningRouter) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, message string) {
	if warn, ok := ctx.Value(key).(func(string)); ok {
		warn(message)
	}
}

// discover reads one discovery document.
func (c *client) discover(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	return retryRead(ctx, func() error {
		result := c.rest.Get().AbsPath(path).SetHeader("Accept", "application/json").Do(ctx)
		if err := result.Error(); err != nil {
			return err
		}
		data, _ := result.Raw() // its error is the one above, with less detail
		return json.Unmarshal(data, into)
	})
}

// get returns nil for an object that does not exist.
func (c *client) get(ctx context.Context, at location) (*liveObject, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	live, err := liveOf(c.in(at).Get(ctx, at.name, metav1.GetOptions{}))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (c *client) patch(
	ctx context.Context, at location, how types.PatchType, data []byte, options metav1.PatchOptions,
) (*liveObject, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options.FieldManager = fieldManager
	return liveOf(c.in(at).Patch(ctx, at.name, how, data, options))
}

// delete deletes an object only if it still has that UID. An object that is already gone is not an error.
func (c *client) delete(ctx context.Context, at location, uid types.UID) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := c.in(at).Delete(ctx, at.name, metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(uid)),
		PropagationPolicy: new(metav1.DeletePropagationBackground), // a Job's default would orphan its pods
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (c *client) in(at location) dynamic.ResourceInterface {
	return c.dynamic.Resource(at.resource).Namespace(at.namespace)
}

// list visits each object, page by page. An empty namespace is all of them.
func (c *client) list(
	ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions,
	visit func(*liveObject),
) error {
	return c.pages(ctx, resource, options, func(ctx context.Context, options metav1.ListOptions) (string, error) {
		// The dynamic client would decode each object four times.
		result := c.rest.Get().AbsPath(pathOf(resource.GroupVersion())).
			NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
			SetHeader("Accept", "application/json").Do(ctx)
		if err := result.Error(); err != nil {
			return "", err
		}
		data, _ := result.Raw() // its error is the one above, with less detail
		parsed, err := schemas.ParseJSON(data)
		list, _ := parsed.(schemas.Map)
		kind, isList := strings.CutSuffix(list.Text("kind"), "List")
		if _, listed := list["items"]; err != nil || !isList && !listed {
			return "", cmp.Or(err, errors.New("the answer is not a list"))
		}
		for _, item := range list.Items("items") {
			if item["kind"] == nil { // a list of a built-in kind leaves these out of its items
				item["apiVersion"], item["kind"] = list["apiVersion"], schemas.String(kind)
			}
			visit(&liveObject{Object: item})
		}
		return list.Text("metadata", "continue"), nil
	})
}

func pathOf(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

// pages calls read for each page of a list. read returns the next page's token, or "" after the last page.
func (c *client) pages(
	ctx context.Context, resource schema.GroupVersionResource, options metav1.ListOptions,
	read func(context.Context, metav1.ListOptions) (next string, err error),
) error {
	options.Limit = pageSize
	for {
		var next string
		err := retryRead(ctx, func() (err error) {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			next, err = read(ctx, options)
			return err
		})
		if err != nil {
			return fmt.Errorf("listing %s at %s: %w", resource.GroupResource(), c.endpoint, err)
		}
		if options.Continue = next; next == "" {
			return nil
		}
	}
}

// retryRead tries a read up to three times while it fails with a transient error. It does not retry a timeout.
func retryRead(ctx context.Context, read func() error) error {
	for attempt := 1; ; attempt++ {
		err := read()
		if attempt == 3 || !transient(err) || errors.Is(err, context.DeadlineExceeded) ||
			gax.Sleep(ctx, time.Duration(attempt)*200*time.Millisecond) != nil {
			return err
		}
	}
}

// transient reports whether the same request may work later.
func transient(err error) bool {
	if err == nil || errors.Is(err, context.Canceled) {
		return false
	}
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		switch status := refusal.Status(); status.Code {
		case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable,
			http.StatusGatewayTimeout:
			return true
		case http.StatusInternalServerError:
			// A manifest that does not fit its schema gets a 500 too.
			return !strings.Contains(status.Message, "failed to create typed patch object")
		case http.StatusForbidden:
			// A new namespace gets its service account and its quota's status a moment later.
			return strings.Contains(status.Message, "error looking up service account") ||
				strings.Contains(status.Message, "status unknown for quota")
		}
		return false
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF)
}

// backoff returns the pause before the next try. It grows with the time since start, up to two seconds.
func backoff(start time.Time) time.Duration {
	return min(50*time.Millisecond+time.Since(start)/4, 2*time.Second)
}
