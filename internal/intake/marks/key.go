package marks

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/nijn/nijn/bus"
)

// Key is the same for each delivery of one message, and for a driver's copy of
// it. A retry has another, and so has what an operator sends back.
type Key string

// KeyOf reads all of the body, since not every sender gives an id.
func KeyOf(m *bus.Message) Key {
	attempts, _ := m.Headers.Int(bus.HeaderAttempts)
	parkedAt, _ := m.Headers.Int(bus.HeaderParkedAt)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %d %d %d ", m.ID, m.Name, m.CorrelationID, m.Time().UnixNano(), attempts, parkedAt)
	sum.Write(m.Body)
	return Key(base64.RawURLEncoding.EncodeToString(sum.Sum(nil)[:12]))
}

// program is a checksum of the running executable, or empty if that cannot be read.
var program = sync.OnceValue(func() string {
	path, _ := os.Executable()
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return strconv.FormatUint(uint64(sum.Sum32()), 16)
})
