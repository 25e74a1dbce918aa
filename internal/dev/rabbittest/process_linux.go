package rabbittest

import "syscall"

// childAttributes ties the child to this process, so that a test that panics
// or times out leaves no broker behind. Its own process group keeps Ctrl-C
// from reaching it before its owner has finished with it.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
