// Package fingerprint recognises a message that comes again.
package fingerprint

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
)

// Of is the same for a message, its redelivery and its renewed copy. It does not
// rest on the id alone, which other clients may leave out or use twice.
func Of(m *bus.Message) string {
	attempts, _ := m.Headers.Int(bus.HeaderAttempts)
	parkedAt, _ := m.Headers.Int(bus.HeaderParkedAt)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %d %d %d ", m.ID, m.Name, m.Key(), m.CorrelationID, m.Time().UnixNano(), attempts, parkedAt)
	// A message that is put off keeps its count of attempts, so only this tells the copy from the original.
	if at, putOff := m.Headers.Int(bus.HeaderPutOffAt); putOff {
		fmt.Fprintf(sum, "%d ", at)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		// The others are the broker's and nijn's, and change on the way.
		if !strings.HasPrefix(name, "x-") && !strings.HasPrefix(name, "nijn-") && name != "CC" && name != "BCC" {
			value := m.Headers[name]
			if at, ok := value.(time.Time); ok {
				value = at.Unix() // whatever the process's zone
			}
			fmt.Fprintf(sum, "%q %v ", name, value)
		}
	}
	sum.Write(m.Body)
	return base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:12])
}
