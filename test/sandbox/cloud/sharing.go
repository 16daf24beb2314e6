package cloud

// serveSharing answers the two calls that set up a shared VPC.
func (r *call) serveSharing(verb string) any {
	if verb != "enableXpnHost" && verb != "enableXpnResource" {
		return r.unknown()
	}
	r.accept("requestId")
	r.authorize("compute.organizations."+verb, nil)
	host := r.project
	return r.operate(verb, "projects/"+host.id, func() {
		if verb == "enableXpnHost" {
			r.noBody()
			r.require(host.host == "", "A service project cannot be a shared VPC host.")
			r.onSuccess(func() { host.sharing = true })
			return
		}
		var sent struct {
			Resource struct {
				ID   string `json:"id"`
				Type string `json:"type"`
			} `json:"xpnResource"`
		}
		r.decode(&sent)
		r.check(sent.Resource.Type == "PROJECT" && sent.Resource.ID != "", "xpnResource", sent.Resource.ID,
			"Must be the id of a PROJECT.")
		r.require(host.sharing, "The project '%s' is not a shared VPC host.", host.id)
		service := r.projectNamed(sent.Resource.ID)
		r.require(!service.sharing && (service.host == "" || service.host == host.id),
			"The project '%s' is a host, or has another.", service.id)
		r.onSuccess(func() { service.host = host.id })
	})
}
