package program

import "syscall"

// attributes puts a server in its own process group, so that Ctrl-C does not kill it while the interrupted command
// still needs it.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
