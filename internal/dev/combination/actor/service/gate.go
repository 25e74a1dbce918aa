package service

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// OpenGate lets the jobs with that [Job.Gate] finish, in every instance.
//
// A gate lets a test strike while a handler is sure to be running, however slow
// the machine is. It is a file, so that it stays open for later processes.
func OpenGate(dir string, gate int) error { return os.WriteFile(gatePath(dir, gate), nil, 0o600) }

func gatePath(dir string, gate int) string { return filepath.Join(dir, "gate-"+strconv.Itoa(gate)) }

// isOpen is true for gate 0, which is none.
func isOpen(dir string, gate int) bool {
	if gate == 0 {
		return true
	}
	_, err := os.Stat(gatePath(dir, gate))
	return err == nil
}

func awaitGate(ctx context.Context, dir string, gate int) error {
	for !isOpen(dir, gate) {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
