package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
)

// openedPorts says which ports a Kubernetes object opens beyond the cluster's own network, if any.
func openedPorts(manifest schemas.Map) string {
	spec := manifest.Map("spec")
	var ports []string
	how, externalIPs := describer(spec).get("type"), describer(spec).get("externalIPs")
	external := how == "NodePort" || how == "LoadBalancer" || spec["externalIPs"] != nil
	if manifest.Text("kind") == "Service" && external {
		for _, port := range spec.Items("ports") {
			ports = append(ports, describer(port).get("port")+prefixed(":", describer(port).get("nodePort")))
		}
		return joinPhrases(how, externalIPs) + " on port " + strings.Join(ports, ", ")
	}
	pods := []schemas.Map{spec, spec.Map("template", "spec"), spec.Map("jobTemplate", "spec", "template", "spec")}
	for _, pod := range pods {
		for _, container := range append(pod.Items("initContainers"), pod.Items("containers")...) {
			for _, port := range container.Items("ports") {
				if pod.Bool("hostNetwork") {
					ports = append(ports, describer(port).get("containerPort"))
				} else if port["hostPort"] != nil {
					ports = append(ports, describer(port).get("hostPort"))
				}
			}
		}
	}
	return prefixed("host port ", strings.Join(ports, ", "))
}

// casualties lists the other objects that a deletion takes with it. Those that controllers made are only counted.
func (p *printer) casualties(casualties []schemas.Casualty) {
	made := map[string]int{}
	for _, c := range casualties {
		switch {
		case c.Data:
			p.prose(detailIndent, summaryIndent, red.of("- "), plain.of(c.ID),
				alarm.of("  goes with it, and holds data"))
		case c.Origin == schemas.Foreign:
			p.prose(detailIndent, summaryIndent, red.of("- "), plain.of(c.ID),
				alarm.of("  goes with it, and is not Slipway's"))
		case c.Origin == schemas.Derived && !p.Verbose:
			made[kinds.ParseIdentity(c.ID).Kind]++
		case c.Origin == schemas.Derived || p.Verbose:
			p.prose(detailIndent, summaryIndent, red.of("- "), plain.of(c.ID), faint.of("  goes with it"))
		}
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(made)) {
		counts = append(counts, fmt.Sprint(made[kind], " ", kind))
	}
	if counts != nil {
		p.prose(detailIndent, summaryIndent, red.of("- "), plain.of(joinPhrases(counts...)),
			faint.of("  that controllers made for it"))
	}
}
