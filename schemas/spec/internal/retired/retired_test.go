package retired

import "testing"

func TestLookup(t *testing.T) {
	for _, c := range []struct{ where, name, want string }{
		{"cluster", "psp", PodSecurityPolicy.Why + "; " + PodSecurityPolicy.Successor},
		{
			"cluster", "Enable-Pod-Priority",
			"pod priority is always on; remove it, and declare PriorityClasses in a manifest",
		},
		{"instance", "psp", ""},
		{"cluster", "pod", ""},
	} {
		if feature, ok := Lookup(c.where, c.name); ok != (c.want != "") || ok && feature.Advice() != c.want {
			t.Errorf("%s in %s gives %+v", c.name, c.where, feature)
		}
	}
}
