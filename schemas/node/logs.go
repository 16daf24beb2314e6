package node

import "fmt"

// LogsPrefix is the folder of the cluster's bucket in which a machine answers a LogRequest, under the request's ID.
// Workers can write there, and cannot read.
const LogsPrefix = "logs/"

// MaxLog is the most bytes of a log that a machine sends.
const MaxLog = 4 << 20

// BootUnit is the agent's own log.
const BootUnit = "boot"

// The units whose logs can be asked for: those of every machine, and the static pods of the control plane.
var (
	Services = []string{BootUnit, "kubelet", "containerd"}
	Pods     = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
)

// LogRequest asks for the last lines of a unit's log. It has a key of its own, so that it never gets in an apply's way.
type LogRequest struct {
	ID, Unit string
	Lines    int
}

// String returns the value of the metadata key LogsKey.
func (r LogRequest) String() string { return fmt.Sprint(r.ID, " ", r.Unit, " ", r.Lines) }

// ParseLogRequest reads what LogRequest.String writes, and reports whether there is a request.
func ParseLogRequest(text string) (r LogRequest, ok bool) {
	_, err := fmt.Sscan(text, &r.ID, &r.Unit, &r.Lines)
	return r, err == nil && r.Lines > 0
}
