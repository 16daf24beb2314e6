package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	crm "google.golang.org/api/cloudresourcemanager/v1"
)

// roles has the predefined roles that let an identity read, and change, each service's objects. The key is the first
// part of a call's method, or its first two. A kind of another service adds its entry in its own init.
var roles = map[string]rolePair{
	"compute":         {"compute.viewer", "compute.admin"},
	"iam":             {"iam.serviceAccountViewer", "iam.serviceAccountAdmin"},
	"resourcemanager": {"browser", "resourcemanager.projectIamAdmin"},
	"orgpolicy":       {"orgpolicy.policyViewer", "orgpolicy.policyViewer"},
	"secretmanager":   {"secretmanager.viewer", "secretmanager.admin"},
	"cloudkms":        {"iam.securityReviewer", "cloudkms.admin"}, // cloudkms.viewer cannot read a key's policy
	"objects":         {"storage.objectViewer", "storage.objectUser"},
	"storage":         {"storage.admin", "storage.admin"},
}

type rolePair struct{ read, write string }

// grantCommand returns the command that lets an identity make a call that Google denied, or "" if none is known.
func (c call) grantCommand(denial error) string {
	service, rest, _ := strings.Cut(c.method, ".")
	collection, _, _ := strings.Cut(rest, ".")
	pair := cmp.Or(roles[service+"."+collection], roles[service])
	role, verb := pair.write, c.method[strings.LastIndex(c.method, ".")+1:]
	switch {
	case strings.Contains(denial.Error(), "serviceusage.services.use"),
		strings.Contains(denial.Error(), "USER_PROJECT_DENIED"):
		// The refusal comes from the credentials' quota project, which need not be the object's project.
		return "gcloud projects add-iam-policy-binding QUOTA_PROJECT --member=user:EMAIL " +
			"--role=roles/serviceusage.serviceUsageConsumer"
	case pair == rolePair{}:
		return ""
	case strings.Contains(denial.Error(), "iam.serviceAccounts.actAs"):
		role = "iam.serviceAccountUser"
	case strings.HasPrefix(verb, "get"), strings.HasPrefix(verb, "list"), verb == "aggregatedList":
		role = pair.read
	}
	if object, ok := strings.CutPrefix(c.target, "gs://"); ok {
		bucket, _, _ := strings.Cut(object, "/")
		return fmt.Sprintf("gcloud storage buckets add-iam-policy-binding gs://%s --member=user:EMAIL --role=roles/%s",
			bucket, role)
	}
	return fmt.Sprintf("gcloud projects add-iam-policy-binding %s --member=user:EMAIL --role=roles/%s",
		projectOf(c.target), role)
}

// explain adds what to do about the call's failure, where that is known.
func (c call) explain(err error) error {
	if api, disabled := disabledAPI(toRefusal(err)); disabled {
		return fmt.Errorf("%w; run `gcloud services enable %s --project %s`", toRefusal(err), api.Service, api.Project)
	}
	if command := c.grantCommand(err); command != "" && classify(err) == denied {
		return fmt.Errorf("%w, as with `%s`", explain(err), command)
	}
	return explain(err)
}

// MayMakeBucket fails if Google says that this identity may not make a bucket in a project. If Google does not
// answer, the attempt will tell.
func (p *Provider) MayMakeBucket(ctx context.Context, project string) error {
	const permission = "storage.buckets.create"
	c := call{"resourcemanager.projects.testIamPermissions", "projects/" + project}
	held, err := fetch(ctx, p, c, func() (*crm.TestIamPermissionsResponse, error) {
		request := &crm.TestIamPermissionsRequest{Permissions: []string{permission}}
		return p.resourceManager.Projects.TestIamPermissions(project, request).Context(ctx).Do()
	})
	if err != nil || slices.Contains(held.Permissions, permission) {
		return nil //nolint:nilerr // only a clear refusal stops an apply
	}
	lacking := errors.New("the cluster needs a bucket of its own, and this identity lacks " + permission)
	return fmt.Errorf("%w; grant it, as with `%s`", lacking, call{permission, c.target}.grantCommand(lacking))
}
