package marks

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
)

// A process that cannot reach the broker leaves its record in a temporary file.
// Any other reader of the queue that shares the folder then stores it in its place, so that neither
// a long outage nor a stop during one looks like a death.

// undeliveredFile is named in hex, since a process's id comes from the broker.
func undeliveredFile(process string) string {
	return filepath.Join(os.TempDir(), "nijn-marks-"+hex.EncodeToString([]byte(process)))
}

// leaveUndelivered replaces the file in one step, so that no reader sees a part of it.
func leaveUndelivered(process string, entry []byte) error {
	name := undeliveredFile(process)
	if err := os.WriteFile(name+".new", entry, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

// readUndelivered returns the entries that the ledger's processes have left here, by process.
func readUndelivered(l ledger) map[string][]byte {
	entries := map[string][]byte{}
	for process, r := range l.Records {
		if r.isWithdrawn() {
			continue
		}
		if entry, err := os.ReadFile(undeliveredFile(process)); err == nil {
			entries[process] = entry
		}
	}
	return entries
}

// removeDelivered spares a file that has a newer entry by now.
func removeDelivered(entries map[string][]byte) {
	for process, delivered := range entries {
		if entry, _ := os.ReadFile(undeliveredFile(process)); bytes.Equal(entry, delivered) {
			removeUndelivered(process)
		}
	}
}

func removeUndelivered(process string) {
	_ = os.Remove(undeliveredFile(process)) // another may have done so, and an old entry does no harm
}
