package deliverytest

import (
	"fmt"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
)

// poll reports whether holds came true in time.
func (r *rig) poll(holds func() bool) bool {
	for deadline := time.Now().Add(r.patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// await waits until something holds. It ends the test early if a message is parked meanwhile.
func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	looked, wronglyParked := time.Now(), false
	inTime := r.poll(func() bool {
		if time.Since(looked) > time.Second {
			looked, wronglyParked = time.Now(), len(r.broker.parked()) > r.parkedOnPurpose
		}
		return wronglyParked || holds()
	})
	if !inTime || wronglyParked {
		r.expectNothingParked()
		r.t.Fatalf("gave up, with %d of %d items handled, waiting until %s", r.handled(), r.items.count, what)
	}
}

// awaitRuns waits until n runs that pass the filters have begun, and returns them.
func (r *rig) awaitRuns(n int, filters ...filter) []run {
	r.t.Helper()
	r.await(fmt.Sprint(n, " of the expected runs have begun"), func() bool { return len(r.find(filters...)) >= n })
	return r.find(filters...)
}

// awaitHandled waits until n different items have succeeded, for as long as there is progress.
func (r *rig) awaitHandled(n int) {
	r.t.Helper()
	for done := r.handled(); done < n; done = r.handled() {
		r.await(fmt.Sprint(n, " are handled"), func() bool { return r.handled() > done })
	}
}

// awaitAll waits until every item has succeeded, and none is parked.
func (r *rig) awaitAll() {
	r.t.Helper()
	r.awaitHandled(r.items.count)
	r.expectNothingParked()
}

// awaitParked returns the next message to be parked, whose cause is to contain the given text.
func (r *rig) awaitParked(cause string) bus.Message {
	r.t.Helper()
	r.parkedOnPurpose++
	r.await("a message is parked", func() bool { return len(r.broker.parked()) >= r.parkedOnPurpose })
	m := r.broker.parked()[r.parkedOnPurpose-1]
	if !strings.Contains(causeOf(m), cause) {
		r.t.Errorf("%.60s is parked with the cause %q, want it to contain %q", m.Body, causeOf(m), cause)
	}
	return m
}

func causeOf(m bus.Message) string { return fmt.Sprintf("%s", m.Headers["nijn-error"]) }

func (r *rig) expectNothingParked() {
	r.t.Helper()
	if parked := r.broker.parked(); len(parked) > r.parkedOnPurpose {
		wrong := parked[r.parkedOnPurpose:]
		r.t.Errorf("%d messages are parked, want none; %.60s has the cause %q", len(wrong), wrong[0].Body, causeOf(wrong[0]))
	}
}

// expectNoRun fails the test if a run is as the complaint describes.
func (r *rig) expectNoRun(complaint string, wrong filter) {
	r.t.Helper()
	if found := r.find(wrong); len(found) > 0 {
		r.t.Errorf("%d runs %s, want none; the first is of item %d", len(found), complaint, found[0].n)
	}
}

// expectNoSuspect looks at the instances in this process.
func (r *rig) expectNoSuspect() {
	r.t.Helper()
	if len(r.log.Lines("runs alone")) > 0 {
		r.t.Error("a healthy message has run alone")
	}
}

func (r *rig) expectOrder() {
	r.t.Helper()
	r.expectNoRun("began before their predecessor had succeeded", func(r run) bool { return r.early })
}

func (r *rig) expectNoOverlap() {
	r.t.Helper()
	r.expectNoRun("began while the same instance was running the same item", func(r run) bool { return r.doubled })
}

func (r *rig) expectFirstAttemptsOnly() {
	r.t.Helper()
	r.expectNoRun("were counted as a later attempt", func(r run) bool { return r.attempt > 1 })
}

func (r *rig) expectNoRepeats() {
	r.t.Helper()
	var repeated []int
	for n := 1; n <= r.items.count; n++ {
		if r.succeeded(n) > 1 {
			repeated = append(repeated, n)
		}
	}
	if len(repeated) > 0 {
		r.t.Errorf("%d items were handled more than once, want none; the first is %d", len(repeated), repeated[0])
	}
}

// expectAcknowledged stops the last instance, which is to leave the work queue empty.
func (r *rig) expectAcknowledged(last *instance) {
	r.t.Helper()
	hosttest.Must(r.t, last.stop())
	r.await("the queue is empty", func() bool { return r.broker.waiting() == 0 })
	r.expectNothingParked()
}
