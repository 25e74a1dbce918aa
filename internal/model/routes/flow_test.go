package routes_test

import (
	"testing"
	"time"

	"github.com/nijn/nijn/internal/model/routes"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func TestTheAckTimeoutAllowsForTheHandlersTimeouts(t *testing.T) {
	type two struct {
		_ listener.Queue         `queue:"q"`
		_ listener.Topic[Placed] `method:"First" timeout:"1s"`
		_ listener.Topic[Placed] `method:"Second"`
		both[Placed]
	}
	const long = 2*time.Hour + 10*time.Minute
	for settings, want := range map[string]map[string]time.Duration{
		"concurrency=1":          {}, // one handler has no timeout, and may rely on the broker's
		"timeout=1s":             {"q": 30 * time.Minute, "q.quarantine": 30 * time.Minute},
		"timeout=1h":             {"q": long, "q.quarantine": long},
		"timeout=1h kind=stream": {"q": long, "q.retry": long, "q.quarantine": long},
		"timeout=1h ack=false":   {},
	} {
		got := map[string]time.Duration{}
		for _, q := range describe(t, routes.Options{Declared: set("q", settings)}, listener.Of[two]()).Queues[0].Topology.Queues {
			if q.AckTimeout > 0 {
				got[q.Name] = q.AckTimeout
			}
		}
		equal(t, "ack timeouts with "+settings, got, want)
	}
}

func TestABreakerNeedsToSeeOtherKeys(t *testing.T) {
	type keyed struct {
		publisher.DomainTask `queue:"q"`
		ID                   int
	}
	type worker struct {
		_ listener.Task[keyed]
		on[keyed]
	}
	eachDeclaredHasOneMistake(t, []declaredCase{
		{"fixed prefetch", defs(listener.Of[worker]()), set("q", "breaker=5,1m partition=ID prefetch=40"), "no other key to try"},
	})
}
