package gce

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"google.golang.org/api/secretmanager/v1"
)

func checksum(payload []byte) int64 {
	return int64(crc32.Checksum(payload, crc32.MakeTable(crc32.Castagnoli)))
}

// AddSecretVersion stores a payload in the secret projects/P/secrets/S, and returns the ID of the new version.
// The call takes no request id, so after a failure it checks whether the version was added anyway.
func (p *Provider) AddSecretVersion(ctx context.Context, secretID string, payload []byte) (version string, err error) {
	request := &secretmanager.AddSecretVersionRequest{Payload: &secretmanager.SecretPayload{
		Data: base64.StdEncoding.EncodeToString(payload), DataCrc32c: checksum(payload),
		ForceSendFields: []string{"DataCrc32c"},
	}}
	sent := false
	return fetch(ctx, p, call{"secretmanager.versions.add", secretID}, func() (string, error) {
		if sent {
			if version, err := p.latestIfHolds(ctx, secretID, payload); version != "" || IsTransient(err) {
				return version, err
			}
		}
		sent = true
		added, err := p.secretManager.Projects.Secrets.AddVersion(secretID, request).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		return secretID + "/versions/" + nameOf(added.Name), nil // the answer has the project's number
	})
}

// latestIfHolds returns a secret's newest version if that holds the payload.
func (p *Provider) latestIfHolds(ctx context.Context, secretID string, payload []byte) (string, error) {
	latest, err := p.secretManager.Projects.Secrets.Versions.Access(secretID + "/versions/latest").Context(ctx).Do()
	if err != nil || latest.Payload == nil || latest.Payload.Data != base64.StdEncoding.EncodeToString(payload) {
		return "", err
	}
	return secretID + "/versions/" + nameOf(latest.Name), nil
}

// AccessSecret returns the payload of a version.
func (p *Provider) AccessSecret(ctx context.Context, version string) ([]byte, error) {
	return fetch(ctx, p, call{"secretmanager.versions.access", version}, func() ([]byte, error) {
		answer, err := p.secretManager.Projects.Secrets.Versions.Access(version).Context(ctx).Do()
		if err != nil {
			return nil, err
		}
		if answer.Payload != nil {
			payload, err := base64.StdEncoding.DecodeString(answer.Payload.Data)
			if err == nil && checksum(payload) == answer.Payload.DataCrc32c {
				return payload, nil
			}
		}
		return nil, retryable{errors.New("the payload does not match its checksum")}
	})
}

func (p *Provider) secretVersion(ctx context.Context, version string) (*secretmanager.SecretVersion, error) {
	return fetch(ctx, p, call{"secretmanager.versions.get", version}, func() (*secretmanager.SecretVersion, error) {
		return p.secretManager.Projects.Secrets.Versions.Get(version).Context(ctx).Do()
	})
}

// LatestSecretVersion returns the ID of a secret's newest version, or "" if it has none.
func (p *Provider) LatestSecretVersion(ctx context.Context, secretID string) (string, error) {
	live, err := p.secretVersion(ctx, secretID+"/versions/latest")
	if classify(err) == notFound {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return secretID + "/versions/" + nameOf(live.Name), nil
}

// SecretVersionMade returns when a version was added, or the zero time if SecretVersionExists says that it is gone.
func (p *Provider) SecretVersionMade(ctx context.Context, version string) (time.Time, error) {
	if exists, err := p.SecretVersionExists(ctx, version); !exists {
		return time.Time{}, err
	}
	live, err := p.secretVersion(ctx, version)
	if err != nil {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339, live.CreateTime)
}

// SecretVersionExists reports whether a version is there and enabled, without reading its payload. A disabled
// version is an error, since treating it as lost would replace a key that can be enabled again.
func (p *Provider) SecretVersionExists(ctx context.Context, version string) (bool, error) {
	live, err := p.secretVersion(ctx, version)
	switch {
	case classify(err) == notFound:
		return false, nil
	case err != nil:
		return false, err
	case live.State == "ENABLED", live.State == "DESTROYED":
		return live.State == "ENABLED", nil
	}
	secret, number, _ := strings.Cut(version, "/versions/")
	return false, fmt.Errorf("%s is disabled: enable it with "+
		"`gcloud secrets versions enable %s --secret %s --project %s`",
		version, number, nameOf(secret), projectOf(version))
}
