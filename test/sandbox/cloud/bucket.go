package cloud

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	bucketList  = "/storage/v1/b"
	bucketsPath = bucketList + "/"
	uploadsPath = "/upload" + bucketsPath
	maxUpload   = 1 << 30
)

type bucket struct {
	bucketSettings
	project, created, updated string
	metageneration            long
	// made says that it was made through the API, and not provided by CreateBucket.
	made       bool
	policy     policy
	blobs      map[string]*blob
	written    map[string]time.Time // when each name was last made, replaced or deleted
	generation long                 // the last one given out
}

func newBucket(project string, settings bucketSettings) *bucket {
	now := storageTime(time.Now())
	return &bucket{
		bucketSettings: settings, project: project, created: now, updated: now, metageneration: 1,
		policy: policy{Version: 1, Etag: "CAE="}, blobs: map[string]*blob{}, written: map[string]time.Time{},
	}
}

var (
	bucketPattern = regexp.MustCompile(`^[a-z0-9][-a-z0-9_.]{1,61}[a-z0-9]$`)
	reservedNames = regexp.MustCompile(`^goog|g[o0]{2}g[l1]e`)
)

func isBucketName(name string) bool {
	_, err := netip.ParseAddr(name)
	return err != nil && bucketPattern.MatchString(name) && !reservedNames.MatchString(name)
}

// CreateBucket makes an empty Cloud Storage bucket. With no project, it counts as in the project of whoever uses it.
func (c *Cloud) CreateBucket(project, name string) error {
	if !isBucketName(name) {
		return fmt.Errorf(
			"%q is not a bucket name: use 3 to 63 lowercase letters, digits, hyphens, underscores and dots", name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.buckets[name] != nil {
		return fmt.Errorf("bucket %q exists already", name)
	}
	settings := bucketSettings{Name: name, Location: "US", StorageClass: "STANDARD"}
	settings.Access.Uniform.Enabled, settings.Access.Prevention = true, "inherited"
	c.buckets[name] = newBucket(project, settings)
	return nil
}

// authorize checks a permission on an object or, with no name, on the bucket. Listing is a permission on the bucket.
func (b *bucket) authorize(r *call, permission, object string) {
	own, resource := b.policy, b.resource()
	if !b.made { // its policy leaves them out, as it may have no project to name
		own.Bindings = slices.Concat(own.Bindings, legacyBindings(r.project.id, true))
	}
	if object != "" {
		resource += "/objects/" + object
	}
	if r.caller != nil && r.caller.pool != nil && !b.Access.Uniform.Enabled {
		r.fail(http.StatusPreconditionFailed, "",
			"The type of token used for this request requires that Uniform Bucket Level Access be enabled.")
	}
	r.authorizeOn(resource, permission, &own)
}

func storageTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func isStorage(path string) bool {
	return path == bucketList || strings.HasPrefix(path, bucketsPath) || strings.HasPrefix(path, uploadsPath)
}

func bodyLimit(req *http.Request) int {
	if strings.HasPrefix(req.URL.Path, uploadsPath) {
		return maxUpload
	}
	return maxBody
}

// answerStorage serves Cloud Storage. It is separate from the other APIs, since its bodies are not JSON and its headers
// matter.
func (c *Cloud) answerStorage(
	req *http.Request, body []byte, fault Fault, header http.Header,
) (status int, reply []byte) {
	r := &call{
		Cloud: c, method: req.Method, url: req.URL.Path, query: req.URL.Query(), body: body, fault: fault,
		caller: principalOf(req),
	}
	media := r.method == http.MethodGet && r.query.Get("alt") == "media"
	var answer any
	c.locked(func() {
		r.require(len(body) <= bodyLimit(req), "Request payload size exceeds the limit: %d bytes.", bodyLimit(req))
		if r.authenticate(req.Header.Get("Authorization")); r.err == nil {
			answer = r.serveStorage(req)
		}
		if !media {
			reply = encode(answer)
		}
	})
	header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	switch {
	case r.err != nil && media:
		header.Set("Content-Type", "text/html; charset=UTF-8")
		return r.err.status, []byte(r.err.message)
	case r.err != nil:
		return r.err.status, r.err.render(r.url)
	case answer == nil:
		return http.StatusNoContent, nil
	case media:
		o := answer.(*blob) // only an object's get accepts alt=media
		header.Set("Content-Type", o.ContentType)
		header.Set("Content-Length", o.Size.String())
		header.Set("X-Goog-Generation", o.Generation.String())
		header.Set("X-Goog-Hash", "crc32c="+o.CRC32C+",md5="+o.MD5)
		return http.StatusOK, o.data
	}
	return http.StatusOK, reply
}

func (r *call) serveStorage(req *http.Request) any {
	if r.url == bucketList {
		return r.serveBuckets()
	}
	// An object's name is one segment, so its slashes must be escaped.
	rest, upload := strings.CutPrefix(req.URL.EscapedPath(), "/upload")
	parts := strings.Split(strings.TrimPrefix(rest, bucketsPath), "/")
	b := r.buckets[parts[0]]
	if b == nil {
		r.fail(http.StatusNotFound, "", "The specified bucket does not exist.")
		return nil
	}
	r.project = &project{id: "_"}
	if b.project != "" {
		r.project = r.projectNamed(b.project)
	} else if r.caller != nil && strings.HasSuffix(r.caller.Email, accountDomain) {
		_, domain, _ := strings.Cut(strings.TrimSuffix(r.caller.Email, accountDomain), "@")
		r.project = r.projectNamed(domain)
	}
	name := ""
	if len(parts) == 3 && parts[2] != "" {
		name, _ = url.PathUnescape(parts[2]) // EscapedPath is well formed
		parts[2] = "*"
	}
	shape := r.method + " /" + strings.Join(parts[1:], "/")
	if upload {
		shape += " upload"
	}
	switch shape {
	case "GET /":
		r.accept()
		b.authorize(r, "storage.buckets.get", "")
		return b.describe()
	case "PATCH /":
		return b.patch(r)
	case "DELETE /":
		b.delete(r)
		return nil
	case "GET /iam":
		const param = "optionsRequestedPolicyVersion"
		r.accept(param)
		b.authorize(r, "storage.buckets.getIamPolicy", "")
		version, err := strconv.Atoi(cmp.Or(r.query.Get(param), "0"))
		r.require(err == nil, "Invalid value at '%s'.", param)
		r.require(version == 3 || b.policy.Version < 3,
			"The requested policy version (%d) cannot be less than the existing policy version (3).", max(version, 1))
		return b.show(b.policy.read(r, version))
	case "PUT /iam":
		return b.setPolicy(r)
	case "GET /o":
		return b.list(r)
	case "POST /o upload":
		return b.insert(r, req.Header.Get("Content-Type"))
	case "GET /o/*":
		if r.query.Get("alt") == "media" {
			r.query.Del("alt")
		}
		return b.find(r, name, "get")
	case "DELETE /o/*":
		b.find(r, name, "delete")
		if b.limitWriteRate(r, name); r.err == nil {
			delete(b.blobs, name)
		}
		return nil
	}
	return r.unknown()
}

type bucketPolicy struct {
	Kind       string    `json:"kind"`
	ResourceID string    `json:"resourceId"`
	Version    int       `json:"version"`
	Etag       string    `json:"etag"`
	Bindings   []binding `json:"bindings,omitempty"`
}

func (b *bucket) resource() string { return "projects/_/buckets/" + b.Name }

func (b *bucket) show(p policy) bucketPolicy {
	return bucketPolicy{"storage#policy", b.resource(), p.Version, p.Etag, p.Bindings}
}

// setPolicy takes the policy as the whole body, and answers a stale etag with 412, unlike the other APIs.
func (b *bucket) setPolicy(r *call) bucketPolicy {
	r.accept()
	b.authorize(r, "storage.buckets.setIamPolicy", "")
	var sent bucketPolicy
	r.decode(&sent)
	r.requirePrecondition(sent.Etag == "" || sent.Etag == b.policy.Etag)
	for _, granted := range sent.Bindings {
		r.require(strings.HasPrefix(granted.Role, "roles/storage.") || !strings.HasPrefix(granted.Role, "roles/"),
			"Role %s is not supported for this resource.", granted.Role)
		r.require(!granted.conditional() || b.Access.Uniform.Enabled,
			"To set IAM conditions in this bucket, enable uniform bucket-level access.")
		public := slices.Contains(granted.Members, "allUsers") ||
			slices.Contains(granted.Members, "allAuthenticatedUsers")
		if public && b.Access.Prevention == "enforced" {
			r.fail(http.StatusPreconditionFailed, "", "The member bindings allUsers and allAuthenticatedUsers are not "+
				"allowed since public access prevention is enforced.")
		}
	}
	r.body = encode(map[string]policy{"policy": {Version: sent.Version, Etag: sent.Etag, Bindings: sent.Bindings}})
	return b.show(b.policy.write(r))
}

func (r *call) requirePrecondition(holds bool) {
	if !holds {
		r.fail(http.StatusPreconditionFailed, "", "At least one of the pre-conditions you specified did not hold.")
	}
}
