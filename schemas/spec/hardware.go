package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// Accelerator is the GPUs of each of a pool's machines.
type Accelerator struct {
	Type  string
	Count int64
}

// The names that device plugins and the autoscaler look for.
const (
	acceleratorLabel = "cloud.google.com/gke-accelerator"
	spotLabel        = "cloud.google.com/gke-spot"
	gpuResource      = "nvidia.com/gpu"
)

func acceleratorSchema() *schema {
	gpu := upTo(maxName, matching(`nvidia(-[a-z0-9]+)+`, "a type of GPU", "write it like nvidia-tesla-t4"))
	return &schema{name: "accelerator", single: true, doc: "the GPUs of each machine", attributes: []attribute{
		{name: "type", typ: cty.String, required: true, rule: gpu, doc: `the type, such as "nvidia-tesla-t4"`},
		{name: "count", typ: cty.Number, def: cty.NumberIntVal(1), rule: oneOf("1", "2", "4", "8", "16"), doc: "1, 2, 4, 8 or 16"},
	}}
}

func inSeries(machineType string, series ...string) bool {
	first, _, _ := strings.Cut(machineType, "-")
	return slices.Contains(series, first)
}

// equip reads a pool's hardware, and gives its Nodes the labels and the taint that tell of it.
func (l *loader) equip(b *body, pool *NodePool) {
	pool.Spot, pool.LocalSSDs = b.flag("spot"), b.number("local_ssds")
	labels := map[string]string{}
	if pool.Spot {
		labels[spotLabel] = "true"
	}
	for _, gpu := range b.nested["accelerator"] {
		pool.Accelerator = &Accelerator{Type: gpu.text("type"), Count: gpu.number("count")}
		labels[acceleratorLabel] = pool.Accelerator.Type
		if !slices.ContainsFunc(pool.Taints, func(t Taint) bool { return t.Key == gpuResource }) {
			pool.Taints = append(pool.Taints, Taint{gpuResource, "present", "NoSchedule"})
		}
	}
	if len(labels) > 0 {
		maps.Copy(labels, pool.Labels)
		pool.Labels = labels
	}

	machine := pool.MachineType
	switch builtIn := inSeries(machine, "a2", "a3", "a4", "a4x", "g2", "g4"); {
	case machine == "":
	case builtIn && !b.set("accelerator"):
		l.errorf(b.at("machine_type"), "%s machines come with GPUs", machine).fix("add an accelerator block with their type and count")
	case pool.Accelerator != nil && !builtIn && !inSeries(machine, "n1", "custom"):
		l.errorf(b.at("accelerator"), "%s machines cannot have GPUs", machine).
			fix("set machine_type to one such as n1-standard-8, or to one that comes with GPUs, such as g2-standard-8")
	case pool.LocalSSDs > 0 && inSeries(machine, "e2", "f1", "g1", "n4", "n4a", "n4d", "t2a", "t2d"):
		l.errorf(b.at("local_ssds"), "%s machines cannot have local SSDs", machine).fix("set machine_type to one such as n2-standard-4")
	}
}
