package gce

import (
	"maps"
	"strings"

	"github.com/slipway-dev/slipway/schemas/node"
)

// foreignKey matches the label or metadata keys that others write. Such a key is ours only if our attributes have it.
type foreignKey func(key string, ours map[string]string) bool

var (
	// googleLabel matches the labels of Google's own services.
	googleLabel foreignKey = func(key string, _ map[string]string) bool { return strings.HasPrefix(key, "goog-") }
	// foreignMetadata matches a request to the agent, and the SSH keys that `gcloud compute ssh` adds. On a cluster's
	// node, such SSH keys are drift instead.
	foreignMetadata foreignKey = func(key string, ours map[string]string) bool {
		_, runsPods := ours[node.EnvKey]
		return key == node.RequestKey || key == node.LogsKey || key == "ssh-keys" && !runsPods
	}
)

func (foreign foreignKey) theirs(key string, ours map[string]string) bool {
	_, claimed := ours[key]
	return foreign(key, ours) && !claimed
}

// hide returns a live map without the keys of others.
func (foreign foreignKey) hide(live, known map[string]string) map[string]string {
	shown := maps.Clone(live)
	maps.DeleteFunc(shown, func(key, _ string) bool { return foreign.theirs(key, known) })
	return shown
}

// merge returns what is wanted, with the keys of others as they are.
func (foreign foreignKey) merge(live, before, want map[string]string) map[string]string {
	merged := map[string]string{}
	for key, value := range live {
		if foreign.theirs(key, before) {
			merged[key] = value
		}
	}
	maps.Copy(merged, want)
	return merged
}

// dropped reports whether a key that we wrote is still live, but no longer wanted. hide would conceal that difference.
func (foreign foreignKey) dropped(live, before, want map[string]string) bool {
	for key := range live {
		if foreign.theirs(key, want) && !foreign.theirs(key, before) {
			return true
		}
	}
	return false
}
