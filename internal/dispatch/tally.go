package dispatch

import (
	"sync"
	"time"
)

// tally counts messages that are dropped on purpose, and reports the first at
// once and then a sum each second, so that a million do not flood the log.
type tally struct {
	report func(summary)

	mu      sync.Mutex
	pending summary
	timer   *time.Timer // set while reports are held back
}

type summary struct {
	count, total int
	worst        time.Duration // how far past its limit the latest one was
}

func (t *tally) add(late time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending = summary{t.pending.count + 1, t.pending.total + 1, max(t.pending.worst, late)}
	if t.timer == nil {
		t.reportLocked()
		t.timer = time.AfterFunc(time.Second, t.flush)
	}
}

func (t *tally) flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
	t.reportLocked()
}

func (t *tally) reportLocked() {
	if t.pending.count > 0 {
		t.report(t.pending)
		t.pending = summary{total: t.pending.total}
	}
}
