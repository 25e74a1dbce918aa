package marks

import (
	"encoding/hex"
	"os"
	"path/filepath"
)

// A process that cannot reach the broker leaves its record in a temporary file.
// Any other process on that machine then stores it in its place, so that neither
// a long outage nor a stop during one looks like a death.

// undeliveredFile is named in hex, since a process's id comes from the broker.
func undeliveredFile(process string) string {
	return filepath.Join(os.TempDir(), "nijn-marks-"+hex.EncodeToString([]byte(process)))
}

func leaveUndelivered(process string, entry []byte) error {
	return os.WriteFile(undeliveredFile(process), entry, 0o600)
}

// readUndelivered returns the entries that the ledger's processes have left here, and whose they are.
func readUndelivered(l ledger) (entries [][]byte, processes []string) {
	for process, r := range l.Records {
		if r.isWithdrawn() {
			continue
		}
		if entry, err := os.ReadFile(undeliveredFile(process)); err == nil {
			entries, processes = append(entries, entry), append(processes, process)
		}
	}
	return entries, processes
}

func removeUndelivered(processes ...string) {
	for _, process := range processes {
		_ = os.Remove(undeliveredFile(process)) // another may have done so, and an old entry does no harm
	}
}
