// Package blueprint turns a Spec into the resources that make it real. It does no I/O.
package blueprint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/slipway-dev/slipway/planner/blueprint/internal/boot"
	"github.com/slipway-dev/slipway/schemas"
	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/spec"
)

// ControlPlane is the resource whose record says how to reach the cluster.
var ControlPlane = schemas.Address{Type: kinds.ControlPlaneKind.Type, Name: "main"}

// generatedPrefix starts the name of a generated resource whose type users can declare too. No label holds a dot, so
// the two never collide.
const generatedPrefix = "cluster."

type builder struct {
	spec.Spec
	records   []schemas.Record
	letGo     []schemas.Record
	resources []*schemas.Resource
	byAddress map[schemas.Address]*schemas.Resource
	blocks    map[string]spec.Block
	// phases and rotationRisks describe the rotations of the keys that have been added.
	phases        map[string]kinds.Phase
	rotationRisks []schemas.Risk
	diags         hcl.Diagnostics
	notes         []string
	// continues says that a chart or an identity needs another plan.
	continues bool

	// These are set as their resources are added, for the resources that follow.
	identityPool                       ref
	vpc, subnetwork, router            ref
	controlPlaneAccount, workerAccount ref
	ca                                 ref
	boot                               boot.Cluster
}

// Build returns the resources and outputs that a spec asks for. The records say which zones and sizes were chosen
// before, and how far an upgrade, a rotation or a restore has come. letGo are state's records of what it no longer
// manages.
func Build(s *spec.Spec, records []schemas.Record, letGo ...schemas.Record) (*schemas.Desired, hcl.Diagnostics) {
	b := &builder{
		Spec:      *s,
		records:   records,
		letGo:     letGo,
		phases:    map[string]kinds.Phase{},
		blocks:    map[string]spec.Block{},
		byAddress: map[schemas.Address]*schemas.Resource{},
	}
	b.Formulas = schemas.Formulas{}
	maps.Copy(b.Formulas, s.Formulas)

	b.keepExistingSizes()
	b.keepExistingImages()
	b.fitDiskTypes()
	b.reserveForKubelets()
	b.applyAddonNeeds()
	if b.Network.Used {
		b.network()
	}
	if b.ControlPlane != nil {
		b.controlPlane()
		b.nodeGrants()
	}
	for _, pool := range b.NodePools {
		b.nodePool(pool)
	}
	for _, instance := range b.Instances {
		b.instance(instance)
	}
	b.iapRule()
	for _, firewall := range b.Firewalls {
		b.firewall(firewall)
	}
	for _, certificate := range b.Certificates {
		b.userCertificate(certificate)
	}
	b.kubernetesObjects()
	continues := b.recordRotations() || b.movingToAttestedJoins() || b.continues
	for _, block := range b.blocks {
		b.checkLifecycle(block)
	}

	desired := &schemas.Desired{Continues: continues, Guards: b.Guards, Notes: b.notes, Project: b.Cluster.Project}
	for _, resource := range b.resources {
		resource.Attrs = b.Formulas.Link(resource.Attrs).(schemas.Map)
		desired.Resources = append(desired.Resources, *resource)
	}
	for _, output := range b.Outputs {
		output.Value = b.Formulas.Link(output.Value)
		desired.Outputs = append(desired.Outputs, output)
	}
	return desired, b.diags
}

// ref is a resource that has been added.
type ref struct{ *schemas.Resource }

func (r ref) id() string { return r.attr(schemas.IDAttr) }

func (r ref) attr(name string) string {
	return schemas.Ref{Address: r.Address, Attr: name}.Placeholder()
}

// after adds dependencies that no attribute implies.
func (r ref) after(addresses ...schemas.Address) ref {
	r.DependsOn = append(r.DependsOn, addresses...)
	return r
}

// in adds the resource to a group, which others can depend on as a whole.
func (r ref) in(group schemas.Address) ref {
	r.Groups = append(r.Groups, group)
	return r
}

func (b *builder) add(block spec.Block, name, key string, config schemas.Config) ref {
	resource := &schemas.Resource{
		Address: schemas.Address{Type: kinds.Of(config).Type, Name: name, Key: key, Module: block.Module},
		Attrs:   schemas.Encode(config),
		Place:   schemas.Place{Block: block.Path(), BlockKey: block.Key},
		Range:   block.Range,
	}
	if block.Type != "cluster" { // whose resources serve, or wait for, the blocks of every module
		resource.Groups = block.Home.Groups()
	}
	for _, path := range block.DependsOn {
		resource.DependsOn = append(resource.DependsOn, schemas.Group(path))
	}
	applyLifecycle(block, resource, config)
	b.blocks[block.Path()] = block
	if other := b.byAddress[resource.Address]; other != nil {
		b.fail(block,
			fmt.Sprintf("%s is declared twice, by %s and by %s", resource.Address, other.Block, resource.Block),
			"keep one of the two; if they are kinds of different API groups, put them in different blocks")
		return ref{resource}
	}
	b.byAddress[resource.Address] = resource
	b.resources = append(b.resources, resource)
	return ref{resource}
}

func (b *builder) fail(block spec.Block, summary, fix string) {
	b.diags = append(b.diags,
		&hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fix, Subject: &block.Range})
}

// define sets an attribute of a block, such as instance.x.internal_ip, that the spec may already refer to.
func (b *builder) define(block spec.Block, attr, text string) {
	b.Formulas.Define(block.Symbol(attr), text)
}

// machine returns what all of the cluster's machines have in common.
func (b *builder) machine(m spec.Machine, tags ...string) kinds.Machine {
	return kinds.Machine{
		MachineType: m.MachineType, Image: b.image(m.Image), BootDiskType: m.DiskType, BootDiskGB: m.DiskSizeGB,
		Subnetwork: b.subnetwork.id(), SecureBoot: true, Tags: append(slices.Clone(tags), m.Tag), Labels: b.labels(),
	}
}

// labels returns the labels of machines and disks, which let a bill be split by cluster.
func (b *builder) labels() map[string]string {
	return map[string]string{"slipway-cluster": b.Cluster.Name}
}

// image returns the image that a source is pinned to. Machines with the same source share one pin.
func (b *builder) image(source string) string {
	parts := strings.SplitN(source, "/", 5) // projects/P/global/images/REST
	key := parts[1] + "/" + parts[4]
	address := schemas.Address{Type: kinds.ImageKind.Type, Name: "pinned", Key: key}
	if pinned := b.byAddress[address]; pinned != nil {
		return ref{pinned}.attr("image")
	}
	return b.add(b.Cluster.Block, "pinned", key, kinds.Image{Source: source}).attr("image")
}
