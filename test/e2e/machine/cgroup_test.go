//go:build e2e && (full || vm || conformance)

package machine

import "os"

// allowCgroupV1 returns what a spec needs to boot Kubernetes 1.35 or later on this host.
func allowCgroupV1() string {
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		return ""
	}
	return `nodes {
  kubelet_config          = { failCgroupV1 = false }
  ignore_preflight_errors = ["SystemVerification"]
}`
}
