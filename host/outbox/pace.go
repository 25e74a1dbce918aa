package outbox

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

// No database tells the relay of a commit without slowing the writer. But the
// process knows when it has written a row. So the relay looks for that row until
// it has had it: at short intervals first, and at longer ones as the transaction
// grows old, since it may have rolled back.

const (
	// The interval is this part of the transaction's age, within the next two bounds.
	ageParts             = 16
	lookSoon, lookLatest = 500 * time.Microsecond, 50 * time.Millisecond
	expectFor            = 30 * time.Second
	maxExpected          = 64
	// While writes come thick and fast, the relay rests between passes, so that each takes many rows.
	restPerWrite, maxRest = 500 * time.Microsecond, 50 * time.Millisecond
)

// pace says when the relay looks for rows. It is safe for concurrent use.
type pace struct {
	wake chan struct{}

	mu       sync.Mutex
	expected []expectation // the youngest last
	writes   int           // since the last rest
}

type expectation struct {
	messageID string
	since     time.Time
}

// expect notes a row of a transaction that the user has yet to commit.
func (p *pace) expect(messageID string) {
	p.mu.Lock()
	p.expected = append(p.expected[max(len(p.expected)-maxExpected, 0):], expectation{messageID, time.Now()})
	p.mu.Unlock()
	p.noteWrite()
}

// noteWrite has the relay look soon.
func (p *pace) noteWrite() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writes++
	wait.Signal(p.wake)
}

// found ends the expectation of these rows.
func (p *pace) found(rows []*row) {
	ids := make(map[string]bool, len(rows))
	for _, r := range rows {
		ids[r.message.ID] = true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expected = slices.DeleteFunc(p.expected, func(e expectation) bool { return ids[e.messageID] })
}

// await returns when there may be rows, and after idle at the latest.
func (p *pace) await(ctx context.Context, idle time.Duration) {
	p.mu.Lock()
	if n := len(p.expected); n > 0 {
		if age := time.Since(p.expected[n-1].since); age < expectFor {
			idle = min(max(age/ageParts, lookSoon), lookLatest)
		}
	}
	p.mu.Unlock()
	select {
	case <-p.wake:
	case <-time.After(idle):
	case <-ctx.Done():
	}
}

// rest takes no time unless there have been several writes since the last.
func (p *pace) rest(ctx context.Context) {
	p.mu.Lock()
	others := p.writes - 1
	p.writes = 0
	p.mu.Unlock()
	if others > 0 {
		wait.For(ctx, min(time.Duration(others)*restPerWrite, maxRest))
	}
}
