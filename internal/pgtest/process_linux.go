package pgtest

import "syscall"

// childAttributes makes the server end with this process, even after a panic or a timeout.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
}
