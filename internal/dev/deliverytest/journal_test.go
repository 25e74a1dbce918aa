package deliverytest

import (
	"context"
	"slices"
	"sync"

	"github.com/nijn/nijn/listener"
)

// run is one call of a handler.
type run struct {
	n       int
	by      *instance
	attempt int    // not known of a child process
	queue   string // likewise
	early   bool   // it began before its key's predecessor had succeeded
	doubled bool   // it began while the same instance was running the same item
}

// journal records what the handlers of all of a test's instances do.
type journal struct {
	mu        sync.Mutex
	runs      []run
	running   map[slot]int
	successes map[int]int // by the item's number
}

type slot struct {
	n  int
	by *instance
}

func newJournal() *journal { return &journal{running: map[slot]int{}, successes: map[int]int{}} }

// record returns h, with each of its runs written down.
func (j *journal) record(by *instance, h handler) handler {
	return func(ctx context.Context, it item) error {
		j.begin(by, it, listener.Delivery(ctx))
		err := h(ctx, it)
		j.end(by, it, err)
		return err
	}
}

func (j *journal) begin(by *instance, it item, info listener.Info) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.running[slot{it.N, by}]++
	j.runs = append(j.runs, run{
		n: it.N, by: by, attempt: info.Attempt, queue: info.Queue,
		early:   it.After != 0 && j.successes[it.After] == 0,
		doubled: j.running[slot{it.N, by}] > 1,
	})
}

func (j *journal) end(by *instance, it item, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.running[slot{it.N, by}]--
	if err == nil {
		j.successes[it.N]++
	}
}

// find returns the runs that pass all the filters, in the order in which they began.
func (j *journal) find(filters ...filter) (found []run) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range j.runs {
		if !slices.ContainsFunc(filters, func(passes filter) bool { return !passes(r) }) {
			found = append(found, r)
		}
	}
	return found
}

// succeeded returns how often the item numbered n has been handled.
func (j *journal) succeeded(n int) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.successes[n]
}

// handled returns how many different items have been handled.
func (j *journal) handled() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.successes)
}

type filter func(run) bool

func of(n int) filter { return func(r run) bool { return r.n == n } }

func by(in *instance) filter { return func(r run) bool { return r.by == in } }
