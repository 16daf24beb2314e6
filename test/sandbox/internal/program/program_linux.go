package program

import "syscall"

// A process group of its own keeps Ctrl-C from a server, which the interrupted command may still need.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
