package spec_test

import (
	"strings"
	"testing"
)

func TestWhatASeriesCannotTakeHasAPlaceAndAFix(t *testing.T) {
	pool := func(machineType, line string) string {
		return "node_pool \"a\" {\nsize = 1\nmachine_type = \"" + machineType + "\"\n" + line + "\n}\n"
	}
	for _, m := range []mistake{
		{pool("n4-standard-4", `disk_type = »"pd-ssd"`), "cannot attach pd-ssd", `"hyperdisk-balanced"`},
		{pool("c4-standard-4", `disk_type = »"pd-extreme"`), "cannot attach", `"hyperdisk-balanced"`},
		{pool("c3-standard-4", `disk_type = »"pd-standard"`), "cannot attach", `"pd-balanced"`},
		{`instance "a" { disk_type = »"hyperdisk-balanced" }`, "e2-small machines cannot attach", `"pd-balanced"`},
		{pool("t2a-standard-4", `image = »"debian-cloud/debian-12"`), "ARM64", "debian-cloud/debian-12-arm64"},
		{pool("c4a-standard-4", `image = »"cos-cloud/cos-125-lts"`), "ARM64", "cos-cloud/cos-arm64-125-lts"},
		{pool("n2-standard-4", `image = »"cos-cloud/cos-arm64-125-lts"`), "X86_64", "cos-cloud/cos-125-lts"},
		{
			"instance \"a\" {\nmachine_type = \"a4x-highgpu-4g\"\nimage = »\"debian-cloud/debian-13-arm64\"\n}",
			"Debian does not run", "remove image",
		},
		{`instance "a" { disk_type = »"hyperdisk-balanced-high-availability" }`, "cannot attach", `"pd-balanced"`},
		{`instance "a" { disk_type = »"pd-extreme" }`, "cannot attach", `"pd-balanced"`},
		{pool("c4-standard-4", `disk_type = »"hyperdisk-extreme"`), "cannot boot", `"hyperdisk-balanced"`},
		{pool("c3-standard-4", `local_ssds = »1`), "cannot have local SSDs", "-lssd"},
		{pool("g2-standard-4", `»accelerator { type = "nvidia-tesla-t4" }`), "have no nvidia-tesla-t4", `"nvidia-l4"`},
		{`instance "a" { machine_type = »"c3-standard-192-metal" }`, "Shielded VM", "without -metal"},
		{
			pool("n4-standard-4", "") + `addon "pd_csi_driver" { disk_type = »"pd-ssd" }`, "no pool's machines",
			`"hyperdisk-balanced"`,
		},
	} {
		m.check(t, base)
	}
}

func TestAnUnknownSeriesPasses(t *testing.T) {
	s := load(t, `
instance "a" {
  machine_type = "x9-standard-4"
  disk_type    = "pd-standard"
  image        = "debian-cloud/debian-13-arm64"
}`)
	same(t, s.Instances[0].DiskType, "pd-standard")
}

func TestTheNATNeedsPortsForEveryMachine(t *testing.T) {
	// With the control plane and a surge of one, 250 workers use up one address.
	const workers = "node_pool \"a\" { size = 250 }\n"
	load(t, workers+`network { nat_address_count = 1 }`)
	load(t, workers+"instance \"a\" {}\nnetwork {\nnat_address_count = 1\nnat_min_ports = 128\n}")
	for _, m := range []mistake{
		{workers + "instance \"a\" {}\nnetwork { nat_address_count = »1 }", "ports for 252 machines", "2 addresses"},
		{workers + "network {\nnat_min_ports = 1024\nnat_addresses = »[\"a\"]\n}", "may need 252", "4 addresses"},
		{"network {\nnat = false\nnat_min_ports = »64\n}", "makes no NAT", "remove"},
		{`network { nat_min_ports = »100 }`, "not allowed", ""},
	} {
		m.check(t, base)
	}
}

func TestWhatFitsOneArchitectureIsRefusedForTheOther(t *testing.T) {
	const arm = `machine_type = "t2a-standard-4"`
	mistake{"»" + planeWith(arm), "no image for Arm", "1.34 or newer"}.check(t, clusterOf("1.33.4"))
	pinned := planeWith(`downloads { checksums = { runc = "` + strings.Repeat("a", 64) + `" } }`)
	mistake{pinned + "»node_pool \"a\" {\nsize = 1\n" + arm + "\n}", "only one architecture", "remove the checksums"}.
		check(t, clusterOf("1.37.2"))
}
