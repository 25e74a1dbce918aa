// Package fingerprint recognises a message that comes again.
package fingerprint

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	"github.com/nijn/nijn/bus"
)

// Of is the same for a message, its redelivery and its renewed copy. It does not
// rest on the id alone, which other clients may leave out or use twice.
func Of(m *bus.Message) string {
	attempts, _ := m.Headers.Int(bus.HeaderAttempts)
	parkedAt, _ := m.Headers.Int(bus.HeaderParkedAt)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %d %d %d ", m.ID, m.Name, m.Key(), m.CorrelationID, m.Time().UnixNano(), attempts, parkedAt)
	sum.Write(m.Body)
	return base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:12])
}
