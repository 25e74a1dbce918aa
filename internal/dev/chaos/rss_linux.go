package chaos

import (
	"fmt"
	"log"
	"os"
	"strings"
)

// peakRSS is in bytes. It avoids getrusage, which on Linux counts the memory
// of the parent at the fork too.
func peakRSS() int64 {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		log.Fatal(err)
	}
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(value, &kib); err != nil {
		log.Fatal(err)
	}
	return kib << 10
}
