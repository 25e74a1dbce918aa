package pgtest

import "syscall"

// childAttributes makes the server end with this process, even after a panic or a timeout.
// In a group of its own, it gets no Ctrl-C before its users have stopped.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT, Setpgid: true}
}
