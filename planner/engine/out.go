package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/state"
)

// CheckOut refuses an --out that would replace a device, state, or a file that the spec reads. Call it after the spec
// has been loaded, which tells what those files are.
func (s *Session) CheckOut(given string) error {
	if given == "" {
		return nil
	}
	path := Path(s.Spec.Dir, given)
	refuse := func(why string) error { return fmt.Errorf("--out: %s %s: name another file", given, why) }
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return refuse("is not a regular file")
	}
	if slices.ContainsFunc([]string{".hcl", ".tfvars", ".tfvars.json"}, func(end string) bool {
		return strings.HasSuffix(strings.ToLower(path), end)
	}) {
		return refuse("would be taken for part of a spec")
	}
	inputs := slices.Clone(s.diagnostics.Read)
	for _, v := range s.Spec.Vars {
		inputs = append(inputs, Path(s.Spec.Dir, v.File))
	}
	stateDir := ""
	if s.spec != nil {
		inputs, stateDir = append(inputs, s.spec.Cluster.Kubeconfig), s.spec.State.Dir
	}
	if slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, path) }) {
		return refuse("is read by the spec")
	}
	// filepath.Dir and filepath.Abs would drop "link/.." before the link is followed.
	cwd, _ := os.Getwd() // without it, a relative path is judged as it is
	folder, _ := filepath.Split(Path(cwd, path))
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	} else {
		folder = filepath.Clean(folder)
	}
	if _, err := os.Stat(filepath.Join(folder, "state.json")); err == nil && stateDir == "" {
		stateDir = folder // the spec did not load, so assume that this is its state
	}
	// Refuse all of .slipway/PROJECT/CLUSTER, for any cluster. A state with its own path may share its folder, so
	// refuse only its files there.
	parts := strings.Split(filepath.ToSlash(folder), "/")
	if at := slices.Index(parts, ".slipway"); at >= 0 && len(parts) > at+2 ||
		slices.ContainsFunc(state.Folder(stateDir).Files(), func(file string) bool {
			return sameFile(file, folder) ||
				sameFile(filepath.Dir(file), folder) && filepath.Base(file) == filepath.Base(path)
		}) {
		return refuse("is where state is kept")
	}
	return nil
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

// Path returns where a path from the command line leads, if the command runs in dir. It keeps each "..", since the
// part before may be a link.
func Path(dir, path string) string {
	if dir == "" || dir == "." || filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + path
}
