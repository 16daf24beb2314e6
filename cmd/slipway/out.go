package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/state"
)

// checkOut keeps a slip of the hand from replacing a device, state, or a file that the spec is made of. It knows the
// more of these the more of the spec has been read.
func (w *workspace) checkOut(path string) error {
	if path == "" {
		return nil
	}
	refuse := func(why string) error { return fmt.Errorf("--out: %s %s: name another file", path, why) }
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return refuse("is not a regular file")
	}
	if slices.ContainsFunc([]string{".hcl", ".tfvars", ".tfvars.json"}, func(end string) bool { return strings.HasSuffix(strings.ToLower(path), end) }) {
		return refuse("would be taken for part of a spec")
	}
	inputs := slices.Clone(w.diagnostics.Read)
	for _, v := range w.vars {
		inputs = append(inputs, v.File)
	}
	stateDir := ""
	if w.spec != nil {
		inputs, stateDir = append(inputs, w.spec.Cluster.Kubeconfig), w.spec.State.Dir
	}
	if slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, path) }) {
		return refuse("is read by the spec")
	}
	folder, _ := filepath.Abs(filepath.Dir(path)) // a folder that cannot be found fails the write
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		folder = resolved
	}
	if _, err := os.Stat(filepath.Join(folder, "state.json")); err == nil && stateDir == "" {
		stateDir = folder // the spec is too broken to say
	}
	// Any cluster's state counts, and its history. A state with a path of its own may share its folder with other files.
	parts := strings.Split(filepath.ToSlash(folder), "/")
	if at := slices.Index(parts, ".slipway"); at >= 0 && len(parts) > at+2 || slices.ContainsFunc(state.Folder(stateDir).Files(), func(file string) bool {
		return sameFile(file, folder) || sameFile(filepath.Dir(file), folder) && filepath.Base(file) == filepath.Base(path)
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
