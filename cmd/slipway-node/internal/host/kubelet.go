package host

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway-dev/slipway/schemas/node"
)

func unitFile(name string) string { return "/etc/systemd/system/" + name + ".service" }

// writeUnit enables nothing, so that after a reboot nothing starts before the etcd disk and the packet rules are there.
// The description must be the usual one, by which node-problem-detector counts a service's restarts.
func (l *Linux) writeUnit(name, description, command string, settings ...string) error {
	return l.root.Write(unitFile(name), fmt.Appendf(nil,
		"[Unit]\nDescription=%s\nStartLimitIntervalSec=0\n[Service]\nExecStart=%s\nRestart=always\nRestartSec=2\n%s\n",
		description, command, strings.Join(settings, "\n")), 0o644)
}

func (l *Linux) writeKubeletUnit(nodeName string) error {
	if err := l.makeDir(node.ManifestsDir); err != nil { // or a worker's kubelet complains every second
		return err
	}
	return l.writeUnit("kubelet", "Kubernetes kubelet", strings.Join([]string{
		l.find("kubelet"), "--hostname-override=" + nodeName, "--config=" + kubeletDir + "/config.yaml",
		"--kubeconfig=" + node.KubernetesDir + "/kubelet.conf",
		"--bootstrap-kubeconfig=" + node.KubernetesDir + "/bootstrap-kubelet.conf", "$KUBELET_KUBEADM_ARGS",
	}, " "), "EnvironmentFile=-"+kubeletDir+"/kubeadm-flags.env")
}

// Kubelet implements Host.
func (l *Linux) Kubelet(ctx context.Context, action Action) error {
	// This zeroes the count of restarts, which may be of a fault that has been mended.
	_ = l.run(ctx, "systemctl", "reset-failed", "kubelet") // it fails for a unit that is not loaded
	return l.run(ctx, "systemctl", string(action), "kubelet")
}

// Journal implements Host.
func (l *Linux) Journal(ctx context.Context, unit string, lines int) (string, error) {
	return l.output(ctx, "journalctl", "--unit", unit, "--lines", strconv.Itoa(lines),
		"--output", "short-iso", "--quiet")
}

var restartCount = regexp.MustCompile(`NRestarts=(\d+)`)

// KubeletCrash implements Host. It takes three exits in a row for a crash loop.
func (l *Linux) KubeletCrash(ctx context.Context) ([]string, error) {
	state, err := l.output(ctx, "systemctl", "show", "kubelet", "--property=NRestarts,SubState")
	count := restartCount.FindStringSubmatch(state)
	if err != nil || count == nil || !strings.Contains(state, "SubState=auto-restart") {
		return nil, err
	}
	if restarts, _ := strconv.Atoi(count[1]); restarts < 2 {
		return nil, nil
	}
	journal, err := l.output(ctx, "journalctl", "-b", "-t", "kubelet", "-n", "500", "-o", "cat", "-q")
	if lines := tellingLines(journal); len(lines) > 0 || err != nil {
		return lines, err
	}
	return []string{"the kubelet logged nothing"}, nil
}

var (
	klogHeader = regexp.MustCompile(`^[IWEF]\d{4} [^\]]*\] `)
	complaint  = regexp.MustCompile(`^([EF]\d{4} |(?i:error|panic|fatal))`)
)

// tellingLines returns the last errors of a log, each once. Of a log without any, it returns the end.
func tellingLines(journal string) []string {
	var all, complaints []string
	for line := range strings.FieldsFuncSeq(journal, func(r rune) bool { return r == '\n' }) {
		text := klogHeader.ReplaceAllString(line, "")
		all = append(all, text)
		if complaint.MatchString(line) {
			complaints = append(slices.DeleteFunc(complaints, func(seen string) bool { return seen == text }), text)
		}
	}
	if len(complaints) == 0 {
		return last(all, 5)
	}
	return last(complaints, 5)
}
