package agent

import "testing"

func TestOnlyALineThatEndsAProgramIsItsError(t *testing.T) {
	for line, want := range map[string]bool{
		"Error: unknown flag: --nope": true,
		`E1231 14:21:18.611977 1 run.go:72] "command failed" err="context deadline exceeded"`:    true,
		`F1231 14:21:18.611977 1 hooks.go:204] PostStartHook "rbac/bootstrap-roles" failed`:      true,
		"E1231 14:27:04.012469 1 controller.go:131] Unable to remove endpoints: StorageError: x": false,
	} {
		if isError(line) != want {
			t.Errorf("want %t for %s", want, line)
		}
	}
}
