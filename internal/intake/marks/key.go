package marks

import (
	"hash/crc32"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/driver/fingerprint"
)

// Key is the same for each delivery of one message, and for a driver's copy of
// it. A retry has another, and so has what an operator sends back.
type Key string

// KeyOf reads all of the body.
func KeyOf(m *bus.Message) Key { return Key(fingerprint.Of(m)) }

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
