package cloud

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// cryptoKey is a symmetric Cloud KMS key with one version. Like a key ring, it can never be deleted.
type cryptoKey struct {
	Name    string `json:"name"`
	Purpose string `json:"purpose"`

	policy   policy
	material [32]byte
}

// keyRing holds keys by their id.
type keyRing map[string]*cryptoKey

var (
	kmsIDPattern = regexp.MustCompile(`^[-\w]{1,63}$`)
	kmsPath      = regexp.MustCompile(`^(locations/[-a-z0-9]+/keyRings)(?:/([^/]+)/cryptoKeys(?:/([^/]+))?)?$`)
)

// serveKMS serves Cloud KMS. path is what follows the project, and verb what follows the colon.
func (r *call) serveKMS(path, verb string) any {
	match := kmsPath.FindStringSubmatch(path)
	if match == nil {
		return r.unknown()
	}
	root := "projects/" + r.project.id + "/"
	switch action := r.method + " " + verb; {
	case action == "POST " && match[2] == "":
		r.authorize("cloudkms.keyRings.create", nil)
		r.decode(&struct{}{})
		name := path + "/" + r.newKMSID("keyRingId")
		if r.project.keyRings[name] != nil {
			r.fail(http.StatusConflict, "", "KeyRing %s already exists.", root+name)
		} else if r.err == nil {
			r.project.keyRings[name] = keyRing{}
		}
		return map[string]string{"name": root + name}
	case action == "POST " && match[3] == "":
		r.authorize("cloudkms.cryptoKeys.create", nil)
		key, id := &cryptoKey{policy: policy{Etag: newEtag()}}, r.newKMSID("cryptoKeyId")
		ring := r.project.keyRings[match[1]+"/"+match[2]]
		r.decode(key)
		r.require(key.Purpose == "ENCRYPT_DECRYPT", "The sandbox has only keys with the purpose ENCRYPT_DECRYPT.")
		key.Name = root + path + "/" + id
		_, _ = rand.Read(key.material[:]) // it never fails
		switch {
		case ring == nil:
			r.fail(http.StatusNotFound, "", "KeyRing %s not found.", root+match[1]+"/"+match[2])
		case ring[id] != nil:
			r.fail(http.StatusConflict, "", "CryptoKey %s already exists.", key.Name)
		case r.err == nil:
			ring[id] = key
		}
		return key
	case action == "GET getIamPolicy" && match[3] != "":
		const param = "options.requestedPolicyVersion"
		r.accept(param)
		version, err := strconv.Atoi(cmp.Or(r.query.Get(param), "0"))
		r.require(err == nil, "Invalid value at '%s'.", param)
		return r.findKey(path, "cryptoKeys.getIamPolicy").policy.read(r, version)
	case action == "POST setIamPolicy" && match[3] != "":
		r.accept()
		return r.findKey(path, "cryptoKeys.setIamPolicy").policy.write(r)
	}
	return r.unknown()
}

func (r *call) newKMSID(param string) string {
	r.accept(param)
	r.require(kmsIDPattern.MatchString(r.query.Get(param)), "%s must match %s.", param, kmsIDPattern)
	return r.query.Get(param)
}

func (r *call) findKey(path, permission string) *cryptoKey {
	ring, id, _ := strings.Cut(path, "/cryptoKeys/")
	key, ok := r.project.keyRings[ring][id]
	if !ok {
		key = &cryptoKey{}
	}
	if r.authorize("cloudkms."+permission, &key.policy); !ok {
		r.fail(http.StatusNotFound, "", "CryptoKey projects/%s/%s not found.", r.project.id, path)
	}
	return key
}

// UseKey returns a Cloud KMS key's material, if the instance may encrypt and decrypt with it.
func (c *Cloud) UseKey(as Instance, name string) (material [32]byte, err error) {
	parts := strings.SplitN(name, "/", 3)
	if len(parts) != 3 || parts[0] != "projects" {
		return material, fmt.Errorf("%q is not a Cloud KMS key", name)
	}
	err = c.as(as, func(r *call) {
		r.project = c.projectNamed(parts[1])
		r.findKey(parts[2], "cryptoKeyVersions.useToDecrypt")
		if key := r.findKey(parts[2], "cryptoKeyVersions.useToEncrypt"); r.err == nil {
			material = key.material
		}
	})
	return material, err
}

func (p *project) keyGrants() (lines []string) {
	for _, ring := range p.keyRings {
		for _, key := range ring {
			lines = append(lines, key.policy.grants(key.Name)...)
		}
	}
	return lines
}
