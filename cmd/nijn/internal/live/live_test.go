package live

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli/clitest"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

// connect points the tool, and any host, at an empty vhost.
func connect(t *testing.T, prefix string) bus.Bus {
	t.Setenv("NIJN_URL", rabbittest.URL(t))
	t.Setenv("NIJN_PREFIX", prefix)
	b, err := hostbuilder.New().Connect(t.Context())
	hosttest.Must(t, err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func nijn(t *testing.T, args ...string) clitest.Result {
	t.Helper()
	return clitest.Run(t, Commands, args...)
}

func declare(t *testing.T, b bus.Bus, queues ...string) {
	for _, name := range queues {
		hosttest.Must(t, b.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: name, Kind: bus.Quorum}}}))
	}
}

// park stores n messages, each parked earlier than the one before it.
func park(t *testing.T, b bus.Bus, queue string, n int, extra bus.Headers) {
	msgs := make([]bus.Message, n)
	for i := range msgs {
		headers := bus.Headers{bus.HeaderQueue: queue, bus.HeaderParkedAt: int64(1e18) - int64(i), bus.HeaderError: fmt.Sprintf("order %d failed", i)}
		for name, value := range extra {
			headers[name] = value
		}
		msgs[i] = bus.Message{RoutingKey: queue + ".error", ID: fmt.Sprint("m", i), Name: []string{"Even", "Odd"}[i%2], Headers: headers, Body: []byte("\x1b[2J\u202e\xff")}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	hosttest.Must(t, b.Publish(ctx, msgs...))
}

func list(t *testing.T, queue string) (l listing) {
	t.Helper()
	hosttest.Must(t, json.Unmarshal([]byte(nijn(t, "errors", "list", queue, "--json", "--limit=0").Expect(t, 0).Out), &l))
	return l
}

func TestWrongCommandLinesExitWith2(t *testing.T) {
	for line, want := range map[string]string{
		"errors":                             "add one of",
		"errors lst":                         "unknown command",
		"errors drop q":                      "--yes",
		"errors drop q --yes --text=":        "--text is empty",
		"errors list q --from=yesterday":     "write an age",
		"errors list q --from=1h --until=2h": "swap them",
		"publish a.b Name {":                 "not JSON",
		"send q Name --timeout=0s":           "1ms to 24h",
		"replay":                             "from",
	} {
		t.Run(line, func(t *testing.T) { nijn(t, strings.Fields(line)...).Expect(t, 2, want) })
	}
}

func TestOnlyYesAgrees(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, " YES\r\n": true, "\n": false, "no\n": false, "": false} {
		hosttest.Equal(t, "agrees to "+answer, agrees(t.Context(), strings.NewReader(answer)), want)
	}
}

func TestDoctorNamesTheFix(t *testing.T) {
	connect(t, "")
	nijn(t, "doctor").Expect(t, 0, "ok    round trip")
	nijn(t, "doctor", "nowhere").Expect(t, 1, "start the service")
	t.Setenv("NIJN_PREFX", "a")
	t.Setenv("NIJN_COMMAND_TIMEOUT", "soon")
	nijn(t, "doctor").Expect(t, 1, "FAIL  NIJN_PREFX", "FAIL  settings", "NIJN_COMMAND_TIMEOUT")
}
