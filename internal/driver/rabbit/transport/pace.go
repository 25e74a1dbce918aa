package transport

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
)

// A full queue refuses a request only by way of a confirm, and confirms make
// calls dearer. So they are left out where that cost tells and a refusal is
// least likely: in a fast run of calls, to a queue that keeps up and has never refused.

const (
	// A fast run is so many replies, each so soon after the last.
	fastRun, fastGap = 100, 50 * time.Millisecond
	maxPaces         = 1024
)

// pace is how one queue has dealt with a client's calls.
type pace struct {
	mu        sync.Mutex
	waiting   int // calls under way
	proven    int // the most that were under way when one was confirmed, in this run
	run       int
	lastReply time.Time
	refused   bool
}

// begin notes a call. It returns how many are under way with it, and whether it needs a confirm.
func (p *pace) begin(now time.Time) (waiting int, confirm bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting++
	if now.Sub(p.lastReply) > fastGap {
		p.run, p.proven = 0, 0
	}
	return p.waiting, p.refused || p.run < fastRun || p.waiting > p.proven
}

// end takes what begin returned, and the call's error.
func (p *pace) end(now time.Time, waiting int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting--
	// A caller that gets its reply another way cancels the call.
	if err == nil || errors.Is(err, context.Canceled) {
		p.run, p.proven, p.lastReply = p.run+1, max(p.proven, waiting), now
		return
	}
	p.run, p.proven = 0, 0
	p.refused = p.refused || errors.As(err, new(*bus.RefusedError))
}

// paces has a pace for each address that is called.
type paces struct {
	mu sync.Mutex
	of map[[2]string]*pace
}

func (ps *paces) get(request *bus.Message) *pace {
	address := [2]string{request.Exchange, request.RoutingKey}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.of[address]
	if p == nil {
		if ps.of == nil || len(ps.of) == maxPaces {
			ps.of = map[[2]string]*pace{}
		}
		p = new(pace)
		ps.of[address] = p
	}
	return p
}
