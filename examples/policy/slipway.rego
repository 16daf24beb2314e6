# Run with: conftest test --policy examples/policy plan.json
package main

import rego.v1

# Slipway's risks have stable codes.
deny contains message if {
	some risk in input.slipway.risks
	risk.code in {"blocked", "data-loss", "cluster-admin"}
	message := sprintf("%s %s", [risk.address, risk.text])
}

warn contains message if {
	some risk in input.slipway.risks
	risk.code in {"api-down", "internet-ingress", "public-service"}
	message := sprintf("%s %s", [risk.address, risk.text])
}

# The rest is Terraform's plan format.
deny contains message if {
	some resource in input.resource_changes
	resource.type == "gce_firewall"
	resource.change.actions != ["no-op"]
	rule := resource.change.after
	some range in rule.source_ranges
	endswith(range, "/0")
	some traffic in rule.allow
	reaches_ssh(traffic)
	message := sprintf("%s opens SSH to the internet", [resource.address])
}

reaches_ssh(traffic) if {
	traffic.protocol in {"tcp", "all"}
	some ports in object.get(traffic, "ports", ["0-65535"])
	ends := [to_number(port) | some port in split(ports, "-")]
	min(ends) <= 22
	max(ends) >= 22
}
