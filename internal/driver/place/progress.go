package place

import (
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
)

// naturalGap is the offset that the broker takes for itself at the start of a segment.
const naturalGap = 1

// Progress is what a reader has settled of a stream. It outlives a connection,
// so that an outage repeats nothing. Its methods are safe for concurrent use.
type Progress struct {
	end  int64 // where history ends
	used int64 // an earlier reader may have had the offsets below this

	mu     sync.Mutex
	head   int64   // the first offset that has not been read
	open   []int64 // the unsettled offsets below head, ascending
	begins time.Time
}

// Begin returns the progress of a reader that begins at head, in a stream that
// now ends at end. An earlier reader may have left the offsets below used
// unsettled. begins is as in [bus.History].
func Begin(head, used, end int64, begins time.Time) *Progress {
	return &Progress{end: end, head: head, used: min(used, end), begins: begins}
}

// Resume returns the progress of a reader that goes on from a saved place.
// The one before it may have got up to beyond offsets further than it saved.
func Resume(saved Place, beyond, end int64) *Progress {
	p := &Progress{end: end, head: saved.Next, used: min(saved.Head+beyond, end)}
	if len(saved.Open) > 0 {
		p.head = saved.Head
	}
	for _, run := range saved.Open {
		for offset := max(run[0], saved.Next); offset < min(run[1], saved.Head, end); offset++ {
			p.open = append(p.open, offset)
		}
	}
	return p
}

// End is the offset at which history ends.
func (p *Progress) End() int64 { return p.end }

// Take notes that the message at offset has been read. It is not wanted if it is settled already.
func (p *Progress) Take(offset int64, m *bus.Message) (wanted, again bool) {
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

// Settle notes that the message at offset is not to come again.
func (p *Progress) Settle(offset int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i, found := slices.BinarySearch(p.open, offset); found {
		// The oldest tend to finish first, so the front is the short side to shift.
		copy(p.open[1:], p.open[:i])
		p.open = p.open[1:]
	}
}

// SkipTo gives up the offsets below oldest, which the stream no longer has.
func (p *Progress) SkipTo(oldest int64, begins time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	gone, _ := slices.BinarySearch(p.open, oldest)
	if gone > 0 || oldest > p.head+naturalGap {
		p.begins = begins
	}
	p.head, p.open = max(p.head, oldest), p.open[gone:]
}

// ReachEnd notes that there is no more history to read.
func (p *Progress) ReachEnd() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.end > p.head+naturalGap {
		p.begins = time.Now() // retention has taken all the rest
	}
	p.head = max(p.head, p.end)
}

// Place returns where the reader is.
func (p *Progress) Place() Place {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := Place{Next: p.head, Head: p.head}
	for i, offset := range p.open {
		if i > 0 && offset == p.open[i-1]+1 {
			at.Open[len(at.Open)-1][1]++
		} else {
			at.Open = append(at.Open, [2]int64{offset, offset + 1})
		}
	}
	if len(p.open) > 0 {
		at.Next = p.open[0]
	}
	return at
}

// History is [bus.Consumer.History].
func (p *Progress) History() bus.History {
	p.mu.Lock()
	defer p.mu.Unlock()
	unsettled, _ := slices.BinarySearch(p.open, p.end)
	return bus.History{Left: int64(unsettled) + max(0, p.end-p.head), Begins: p.begins}
}
