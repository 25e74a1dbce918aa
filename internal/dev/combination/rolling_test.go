package combination

import (
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// upgradeRules are those that hold while released instances take part. Those promise no more.
var upgradeRules = []rule{nothingLost, trueCauses, noCrashes, oneEffect}

// upgrade is a stage that starts with instances of the released commit.
type upgrade struct {
	*stage
	rabbit *rabbit
}

// deploy makes each later instance run the working tree's code.
func (u upgrade) deploy() { u.rabbit.program = currentActor(u.t) }

func TestUpgradeFromTheRelease(t *testing.T) {
	node, old := rabbittest.Shared(t), releasedActor(t)
	currentActor(t) // built now, and not while a retry's delay runs out
	var all []subtest
	for _, scene := range []struct {
		name      string
		instances int
		play      func(upgrade)
	}{
		{"side-by-side", 2, replaceOneByOne},
		{"quarantined", 1, inheritQuarantine},
		{"retrying", 1, inheritRetriesAndPosition},
	} {
		for _, queue := range queueTypes {
			if queue.settings.PerInstance && scene.instances == 1 {
				continue // it leaves nothing behind
			}
			d := draw{setup: newSetup(queue, bus.Quorum, scene.instances), load: load{jobs: 30, keys: 4, bytes: 1000, work: 10 * time.Millisecond}}
			all = append(all, subtest{scene.name + "-" + queue.name, func(t *testing.T) {
				r := newRabbit(t, node, d.setup, old)
				u := upgrade{newStage(t, r, sharedPostgres, d), r}
				scene.play(u)
				u.judge(upgradeRules)
			}})
		}
	}
	runAll(t, *together, all)
}

// replaceOneByOne starts each new instance before it stops an old one, as a rolling deploy does.
func replaceOneByOne(u upgrade) {
	once := fault{times: 1}
	u.deploy()
	for _, old := range u.members {
		u.publishWave()
		u.join()
		u.awaitReady()
		publishFailing(u.stage, once)
		u.pause(100 * time.Millisecond)
		u.publishWave()
		u.stop(old)
	}
	u.finish()
}

// inheritQuarantine interrupts the same jobs twice. The second released instance
// takes them for suspects, and leaves them so.
func inheritQuarantine(u upgrade) {
	gate := u.newGate()
	slow := u.publishSlow(gate, false)
	isRunning := func() bool { return u.runner(slow[0]) != 0 || u.runner(slow[1]) != 0 }
	u.await(isRunning)
	u.replace(u.kill, u.members...)
	u.await(isRunning)
	u.stop(u.members...)

	// Streams and ordered queues leave their suspects in place.
	if u.settings.Kind != bus.Stream && !u.settings.Ordered && !u.await(func() bool { return u.rabbit.waiting(".quarantine") > 0 }) {
		u.t.Error("the release left nothing in quarantine, so this proves nothing")
	}
	u.openGate(gate)
	u.deploy()
	u.join()
	u.finish()
}

// inheritRetriesAndPosition stops the release while a job waits for its last attempt.
func inheritRetriesAndPosition(u upgrade) {
	u.publishWave()
	u.settle()
	handled := u.jobs

	failing := u.publish(service.Job{Key: "failing", Fails: u.attempts() - 1})
	u.await(func() bool { return len(u.places(failing, service.Failed)) >= u.attempts()-1 })
	u.stop(u.members...)
	u.publishWave()
	u.deploy()
	u.join()
	u.finish()

	for _, j := range handled {
		if len(u.places(j.ID, service.Began)) > int(u.listener.Steps()) {
			u.t.Fatalf("job %d ran again, though the release had handled it:\n%s", j.ID, u.story(j.ID))
		}
	}
}
