package transport

import (
	"context"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
)

func TestOnlyAFastRunGoesUnconfirmed(t *testing.T) {
	var now time.Time
	call := func(p *pace, err error) (confirmed bool) {
		now = now.Add(time.Millisecond)
		waiting, confirmed := p.begin(now)
		p.end(now, waiting, err)
		return confirmed
	}
	run := func(p *pace, err error) {
		for range fastRun {
			call(p, err)
		}
	}
	for _, tc := range []struct {
		name      string
		then      func(*pace)
		confirmed bool
	}{
		{"the run goes on", func(*pace) {}, false},
		{"replies that come another way", func(p *pace) { run(p, context.Canceled) }, false},
		{"a pause", func(*pace) { now = now.Add(fastGap) }, true},
		{"more at once than before", func(p *pace) { p.begin(now) }, true},
		{"a timeout", func(p *pace) { call(p, context.DeadlineExceeded) }, true},
		{"a new run after a timeout", func(p *pace) { call(p, context.DeadlineExceeded); run(p, nil) }, false},
		{"a new run after a refusal", func(p *pace) { call(p, &bus.RefusedError{}); run(p, nil) }, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := new(pace)
			for i := range fastRun {
				if !call(p, nil) {
					t.Fatalf("call %d has no confirm", i+1)
				}
			}
			if tc.then(p); call(p, nil) != tc.confirmed {
				t.Errorf("the next call is confirmed: %v, want %v", !tc.confirmed, tc.confirmed)
			}
		})
	}
}
