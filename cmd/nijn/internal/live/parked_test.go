package live

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/driver/rabbit/admin"
	"github.com/nijn/nijn/internal/driver/rabbit/transport"
)

func administer(t *testing.T, b bus.Bus) *admin.Admin {
	a, err := admin.New(transport.Config{Settings: b.Settings(), URLs: []string{os.Getenv("NIJN_URL")}, Logger: slog.New(slog.DiscardHandler)})
	hosttest.Must(t, err)
	return a
}

func waiting(t *testing.T, b bus.Bus, queue string) int {
	a := administer(t, b)
	defer a.Close()
	n, _, err := a.Count(t.Context(), queue)
	hosttest.Must(t, err)
	return n
}

func TestLookingChangesNothing(t *testing.T) {
	b := connect(t, "Shop")
	declare(t, b, "q.error")
	park(t, b, "q", 50, nil)
	first := list(t, "q")
	hosttest.Equal(t, "matched, causes and first id", []any{first.Matched, first.Causes, first.Messages[0].ID}, []any{50, 2, "m49"})
	for range 22 { // past the broker's default delivery limit
		hosttest.Equal(t, "a later list", list(t, "q"), first)
	}
	nijn(t, "errors", "show", "q", "m3").Expect(t, 0, `\x1b[2J\u202e\xff`, "order 3 failed")
	nijn(t, "errors", "show", "q", "m50").Expect(t, 1, "no parked message")
	nijn(t, "errors", "list", "other").Expect(t, 1, "NIJN_PREFIX")

	nijn(t, "errors", "drop", "q", "--name=Odd", "--yes").Expect(t, 0, "Dropped 25.")
	nijn(t, "errors", "list", "q", "--name=Even").Expect(t, 0, "25 of 25")
}

func TestAnotherReaderIsReported(t *testing.T) {
	b := connect(t, "")
	declare(t, b, "q.error")
	park(t, b, "q", 3, nil)
	a := administer(t, b)
	defer a.Close()
	other, err := a.Browse(t.Context(), "q.error")
	hosttest.Must(t, err)
	hosttest.Must(t, other.Each(t.Context(), func(*bus.Message, admin.Loan) error { return nil }))
	nijn(t, "errors", "list", "q").Expect(t, 1, "another reader")
}

func TestRetryFindsTheWayBackOrSaysWhyNot(t *testing.T) {
	b := connect(t, "Shop")
	declare(t, b, "s", "s.position", "s.error", "i.error", "c", "c.error")
	park(t, b, "s", 1, nil)
	nijn(t, "errors", "retry", "s").Expect(t, 1, "has no retry queue")
	declare(t, b, "s.retry")
	nijn(t, "errors", "retry", "s").Expect(t, 0, "Retried 1.")
	hosttest.Equal(t, "in s and s.retry", []int{waiting(t, b, "s"), waiting(t, b, "s.retry")}, []int{0, 1})

	park(t, b, "i", 1, bus.Headers{bus.HeaderQueue: "i.abcdefghijkl"})
	nijn(t, "errors", "retry", "i").Expect(t, 1, `"i.abcdefghijkl" is gone`)
	hosttest.Equal(t, "still parked", list(t, "i").Parked, 1)

	park(t, b, "c", 1, bus.Headers{bus.HeaderDeadline: int64(1), bus.HeaderHandled: "A.B"})
	nijn(t, "errors", "retry", "c").Expect(t, 1, "--ignore-deadline")
	nijn(t, "errors", "retry", "c", "--ignore-deadline").Expect(t, 0, "Retried 1.")
	read(t, b, "c", func(m *bus.Message) {
		h := m.Headers
		hosttest.Equal(t, "headers", []any{h[bus.HeaderDeadline], h[bus.HeaderHandled], h[bus.HeaderParkedAt]}, []any{nil, "A.B", int64(1e18)})
	})
}

func read(t *testing.T, b bus.Bus, queue string, visit func(*bus.Message)) {
	a := administer(t, b)
	defer a.Close()
	r, err := a.Browse(t.Context(), queue)
	hosttest.Must(t, err)
	hosttest.Must(t, r.Each(t.Context(), func(m *bus.Message, _ admin.Loan) error { visit(m); return nil }))
	hosttest.Must(t, r.Close(t.Context()))
}

func TestAKilledRetryLosesNothing(t *testing.T) {
	const n = 10_000
	program := proctest.Build(t, "github.com/nijn/nijn/cmd/nijn")
	b := connect(t, "")
	declare(t, b, "q", "q.error")
	park(t, b, "q", n, nil)
	p := proctest.Start(t, program, []string{"NIJN_URL=" + os.Getenv("NIJN_URL")}, "errors", "retry", "q")
	hosttest.Eventually(t, "the retry is under way", func() bool { return waiting(t, b, "q") > retryBatch })
	p.Signal(os.Kill)
	if p.Wait(); strings.Contains(p.Output(), "Retried") {
		t.Fatal("the retry ended before the kill")
	}
	hosttest.Eventually(t, "a second retry ends well", func() bool { return nijn(t, "errors", "retry", "q").Code == 0 })
	ids := map[string]bool{}
	read(t, b, "q", func(m *bus.Message) { ids[m.ID] = true })
	hosttest.Equal(t, "distinct retried, and still parked", []int{len(ids), list(t, "q").Parked}, []int{n, 0})
}

// Taking back this many keeps a quorum queue so busy that the broker reports it as empty.
func TestABusyQueueIsNotTakenForEmpty(t *testing.T) {
	const n = 40_000
	b := connect(t, "")
	declare(t, b, "q.error")
	park(t, b, "q", n, nil)
	for range 2 {
		hosttest.Equal(t, "parked", list(t, "q").Matched, n)
	}
}
