package chaos

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/rabbittest"
)

const memoryLimit = 100_000_000

func TestBacklogDrainsInBoundedMemory(t *testing.T) {
	// In both forms the bodies alone are over the limit.
	events, padding := 15_000, 8000
	if *long {
		events, padding = 1_000_000, 64
	}
	s, direct := newStage(t), route{urls: rabbittest.URL(t)}
	declarer := s.start("service", direct)
	declarer.Signal(syscall.SIGTERM)
	declarer.Wait()

	s.start("filler", direct, "-events", fmt.Sprint(events), "-padding", fmt.Sprint(padding))
	s.awaitCount("confirms", func() int { return s.count[confirmed] }, events)
	if s.unhandled != events {
		t.Fatalf("the backlog is %d events, want %d", s.unhandled, events)
	}

	began := time.Now()
	service := s.start("service", direct)
	s.awaitCount("handled events", func() int { return events - s.unhandled }, events)
	peak := s.vitals(service).peakRSS
	t.Logf("%d events drained in %v, with %d duplicates and a peak RSS of %.1f MB",
		events, time.Since(began).Round(time.Millisecond), s.duplicates, float64(peak)/1e6)
	if peak >= memoryLimit {
		t.Errorf("the service's peak RSS is %d bytes, want under %d", peak, memoryLimit)
	}
}
