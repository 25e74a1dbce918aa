package transport

import (
	"os"
	"testing"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }
