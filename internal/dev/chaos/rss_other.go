//go:build !linux

package chaos

import (
	"log"
	"syscall"
)

// peakRSS is in bytes, as macOS gives it.
func peakRSS() int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return usage.Maxrss
}
