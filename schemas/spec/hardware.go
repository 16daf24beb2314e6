package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/slipway-dev/slipway/schemas/kinds"
	"github.com/slipway-dev/slipway/schemas/lang"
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

func acceleratorSchema() *lang.Schema {
	gpu := upTo(maxName, matching(`nvidia(-[a-z0-9]+)+`, "a type of GPU", "write it like nvidia-tesla-t4"))
	return &lang.Schema{
		Name: "accelerator", Single: true, Doc: "the GPUs of each machine", Attributes: []lang.Attribute{
			{Name: "type", Type: cty.String, Required: true, Rule: gpu, Doc: `the type, such as "nvidia-tesla-t4"`},
			{Name: "count", Type: cty.Number, Default: cty.NumberIntVal(1), Rule: oneOf("1", "2", "4", "8", "16"),
				Doc: "1, 2, 4, 8 or 16"},
		},
	}
}

// readHardware reads a pool's GPUs, SSDs and Spot setting, and adds the matching labels and taint.
func readHardware(b *lang.Block, pool *NodePool) {
	pool.Spot, pool.LocalSSDs = b.Bool("spot"), b.Int("local_ssds")
	labels := map[string]string{}
	if pool.Spot {
		labels[spotLabel] = "true"
	}
	for _, gpu := range b.Nested("accelerator") {
		pool.Accelerator = &Accelerator{Type: gpu.Text("type"), Count: gpu.Int("count")}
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
	switch series := kinds.SeriesOf(machine); {
	case !series.Known():
	case series.GPUs != nil && !b.Has("accelerator"):
		b.Errorf(b.At("machine_type"), "%s machines come with GPUs", machine).
			Fix("add an accelerator block with their count, and the type %q", series.GPUs[0])
	case series.GPUs != nil && pool.Accelerator != nil && !b.Failed &&
		!slices.Contains(series.GPUs, pool.Accelerator.Type):
		b.Errorf(b.At("accelerator"), "%s machines have no %s", machine, pool.Accelerator.Type).
			Fix("set type to %q", series.GPUs[0])
	case pool.Accelerator != nil && series.GPUs == nil && !series.TakesGPUs:
		b.Errorf(b.At("accelerator"), "%s machines cannot have GPUs", machine).
			Fix("set machine_type to one such as n1-standard-8, or to one that comes with GPUs, such as g2-standard-8")
	case pool.LocalSSDs > 0 && series.NoLocalSSDs:
		b.Errorf(b.At("local_ssds"), "%s machines cannot have local SSDs", machine).
			Fix("set machine_type to one such as n2-standard-4")
	case pool.LocalSSDs > 0 && series.BundledSSDs && !strings.HasSuffix(machine, "lssd"):
		b.Errorf(b.At("local_ssds"), "%s machines cannot have local SSDs", machine).
			Fix("choose a machine type that ends in -lssd, and set local_ssds to as many as it comes with")
	}
}
