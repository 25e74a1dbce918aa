//go:build !linux

package rabbittest

import "syscall"

// childAttributes leaves the child in our process group. With no death signal
// here, that is what lets Ctrl-C end it.
func childAttributes() *syscall.SysProcAttr { return nil }
