package gce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	crm "google.golang.org/api/cloudresourcemanager/v1"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// grantCommand returns the command that lets an identity make a call that Google denied, or "" if none is known.
func (c call) grantCommand(denial error) string {
	needs := kinds.RequirementOf(c.method)
	role, verb := needs.Operator, c.method[strings.LastIndex(c.method, ".")+1:]
	switch {
	case strings.Contains(denial.Error(), kinds.UseQuota), strings.Contains(denial.Error(), "USER_PROJECT_DENIED"):
		// The refusal comes from the credentials' quota project, which need not be the object's project.
		return "gcloud projects add-iam-policy-binding QUOTA_PROJECT --member=user:EMAIL --role=roles/" +
			kinds.RequirementOf(kinds.UseQuota).Operator
	case role == "":
		return ""
	case strings.Contains(denial.Error(), kinds.ActAs):
		role = kinds.RequirementOf(kinds.ActAs).Operator
	case strings.HasPrefix(verb, "get"), strings.HasPrefix(verb, "list"), verb == "aggregatedList":
		role = cmp.Or(needs.Reader, role)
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

// skipIfDenied lets a reader plan who lacks only the role to see one kind.
func skipIfDenied(q schemas.Query, method string, err error) (schemas.Observation, error) {
	if IsDenied(err) && !q.Recover {
		return schemas.Observation{Skipped: "this identity lacks roles/" + kinds.RequirementOf(method).Reader}, nil
	}
	return schemas.Observation{}, err
}

// May fails if Google says that this identity lacks a permission on a project. If Google does not answer, the attempt
// will tell.
func (p *Provider) May(ctx context.Context, project string, permissions []string) (lacking error) {
	request := &crm.TestIamPermissionsRequest{Permissions: permissions}
	c := call{"resourcemanager.projects.testIamPermissions", "projects/" + project}
	held, err := fetch(ctx, p, c, func() (*crm.TestIamPermissionsResponse, error) {
		return p.resourceManager.Projects.TestIamPermissions(project, request).Context(ctx).Do()
	})
	for _, permission := range permissions {
		if err == nil && !slices.Contains(held.Permissions, permission) {
			lacks := errors.New("this identity lacks " + permission)
			lacking = errors.Join(lacking,
				fmt.Errorf("%w; grant it, as with `%s`", lacks, call{permission, c.target}.grantCommand(lacks)))
		}
	}
	return lacking
}
