//go:build !linux

package pgtest

import "syscall"

// childAttributes has no death signal to give here. Ctrl-C still reaches the server.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
