package deliverytest

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
)

const (
	// killer is the number of the item that kills its process.
	killer    = 5
	maxDeaths = 5
)

var dieOfKiller = only(killer, func(context.Context, item) error { return errFatal })

// outliveKiller restarts a child at each death, until the killer is parked and
// the other items are handled. It returns the child that survives.
func outliveKiller(r *rig, s service) *instance {
	r.t.Helper()
	r.declare(s)
	for deaths := 0; deaths <= maxDeaths; deaths++ {
		in := r.startChild(s, dieOfKiller)
		if !r.poll(func() bool { return in.hasExited() || len(r.broker.parked()) > 0 }) {
			r.t.Fatalf("after %d deaths, the process neither dies nor parks the killer:\n%s", deaths, in.process.Output())
		}
		if in.hasExited() {
			continue
		}
		var parked item
		hosttest.Must(r.t, json.Unmarshal(r.awaitParked("process died").Body, &parked))
		hosttest.Equal(r.t, "the parked item", parked.N, killer)
		r.awaitHandled(r.items.count - 1)
		r.expectNothingParked()
		return in
	}
	r.t.Fatalf("the killer has run %d times and is not parked, want at most %d deaths", len(r.find(of(killer))), maxDeaths)
	return nil
}

func TestAKillerInTheAuditLogIsParked(t *testing.T) {
	r, s := onRabbit(t), service{Replay: true}
	// Another service keeps the log. The events are older than the work queue, so they are in the log alone.
	keeper, err := hostbuilder.New().WithAuditLog().WithURL(r.rabbit.url).WithLogger(r.log.Logger).Start()
	hosttest.Must(t, err)
	hosttest.Must(t, keeper.Close())
	r.send(s, r.items.spread(10, 1)...)
	hosttest.Must(t, outliveKiller(r, s).stop())

	later := r.startChild(s, dieOfKiller)
	r.awaitParked("process died")
	r.awaitRuns(r.items.count-1, by(later))
	hosttest.Equal(t, "runs of the killer at a later start", len(r.find(of(killer), by(later))), 0)
}

func TestAKillerInAStreamIsParked(t *testing.T) {
	r := onRabbit(t)
	// A first reader leaves a saved place, from which the others go on.
	first := r.start(stream, succeed)
	r.send(stream, r.items.next(0))
	r.awaitAll()
	hosttest.Must(t, first.stop())
	r.send(stream, r.items.spread(10, 1)...)
	outliveKiller(r, stream)
}

func TestAMessageThatKillsAsItsPartitionKeyIsReadIsParked(t *testing.T) {
	r := onRabbit(t)
	r.declare(partitioned)
	items := r.items.spread(10, 10)
	items[killer-1].Bomb = true
	r.send(partitioned, items...)
	outliveKiller(r, partitioned)
}
