package deliverytest

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/nijn/nijn/internal/dev/hosttest"
)

func TestMain(m *testing.M) {
	if orders := os.Getenv(childVariable); orders != "" {
		if err := serveAsChild(orders); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	// These tests mostly wait, so more can run at once than there are cores. The command line still wins.
	if err := flag.Set("test.parallel", "10"); err != nil {
		panic(err)
	}
	os.Exit(hosttest.Main(m))
}
