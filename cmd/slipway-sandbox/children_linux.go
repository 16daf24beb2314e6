package main

import (
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// adoptOrphans makes this process the parent of whatever the command leaves running, and returns a function that ends
// those.
func adoptOrphans() (end func()) {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // if the kernel refuses, there are none to end
	return func() {
		// When a child is killed, this process inherits its children, so repeat until there are none.
		for again := true; again; {
			again = false
			for _, pid := range children() {
				if syscall.Kill(pid, syscall.SIGKILL) == nil {
					_, _ = syscall.Wait4(pid, nil, 0, nil)
					again = true
				}
			}
		}
	}
}

func children() (pids []int) {
	parent := "\nPPid:\t" + strconv.Itoa(os.Getpid()) + "\n"
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		status, err := os.ReadFile("/proc/" + entry.Name() + "/status")
		if err == nil && strings.Contains(string(status), parent) {
			pids = append(pids, pid)
		}
	}
	return pids
}
