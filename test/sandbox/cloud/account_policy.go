package cloud

import (
	"cmp"
	"strconv"
)

// serveAccountPolicy serves the policy that says who may use an account. Even the read is a POST.
func (r *call) serveAccountPolicy(name, verb string) any {
	const param = "options.requestedPolicyVersion"
	switch r.method + " " + verb {
	case "POST getIamPolicy":
		r.accept(param)
	case "POST setIamPolicy":
		r.accept()
	default:
		return r.unknown()
	}
	version, err := strconv.Atoi(cmp.Or(r.query.Get(param), "0"))
	r.require(err == nil, "Invalid value at '%s'.", param)
	a := r.visibleAccount(name)
	r.authorize("iam.serviceAccounts."+verb, new(valueOf(a).policy))
	if a == nil || a.ProjectID != r.project.id {
		r.noAccount(name)
		return nil
	}
	if verb == "getIamPolicy" {
		return a.policy.read(r, version)
	}
	return a.policy.write(r)
}
