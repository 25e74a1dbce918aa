package rabbitmq

import (
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
)

// naturalGap is the offset that the broker takes for itself at the start of a segment.
const naturalGap = 1

// progress is what a reader has settled of a stream. It outlives a session, so
// that what is settled during an outage does not come again.
type progress struct {
	end  int64 // where history ends
	used int64 // an earlier reader has had the offsets below this

	mu     sync.Mutex
	head   int64   // the first offset that has not been read
	open   []int64 // the unsettled offsets below head, ascending
	begins time.Time
}

// take notes that the message at offset has been read. It is not wanted if it is settled already.
func (p *progress) take(offset int64, m *bus.Message) (wanted, again bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if offset < p.head {
		_, wanted = slices.BinarySearch(p.open, offset)
		return wanted, true
	}
	if offset > p.head+naturalGap {
		p.begins = m.Time() // retention has overtaken the reader
	}
	p.head, p.open = offset+1, append(p.open, offset)
	return true, offset < p.used
}

func (p *progress) settle(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i, found := slices.BinarySearch(p.open, offset); found {
		// The oldest tend to finish first, so the front is the short side to shift.
		copy(p.open[1:], p.open[:i])
		p.open = p.open[1:]
	}
}

// skipTo gives up the offsets below oldest, which the stream no longer has.
func (p *progress) skipTo(oldest int64, begins time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	gone, _ := slices.BinarySearch(p.open, oldest)
	if gone > 0 || oldest > p.head+naturalGap {
		p.begins = begins
	}
	p.head, p.open = max(p.head, oldest), p.open[gone:]
}

// reachEnd notes that there is no more history to read.
func (p *progress) reachEnd() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.end > p.head+naturalGap {
		p.begins = time.Now() // retention has taken all the rest
	}
	p.head = max(p.head, p.end)
}

// place returns the first offset that is not settled, and the first that has not been read.
func (p *progress) place() (next, head int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) > 0 {
		return p.open[0], p.head
	}
	return p.head, p.head
}

func (p *progress) history() bus.History {
	p.mu.Lock()
	defer p.mu.Unlock()
	unsettled, _ := slices.BinarySearch(p.open, p.end)
	return bus.History{Left: int64(unsettled) + max(0, p.end-p.head), Begins: p.begins}
}
