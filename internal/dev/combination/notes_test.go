package combination

import (
	"fmt"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// outboxRules hold for released instances too, as long as no fault strikes a handler.
var outboxRules = []rule{nothingLost, trueCauses, noCrashes, oneEffect, noAttemptLost}

// outboxStage has an inbox queue on RabbitMQ, and fills the outbox with notes.
type outboxStage struct {
	upgrade
	written map[string]int // how many notes each key has
}

// newOutboxStage returns once one instance of the program is healthy.
func newOutboxStage(t *testing.T, program string) outboxStage {
	d := draw{setup: newSetup(queueTypeNamed("inbox"), bus.Quorum, 1), load: load{jobs: 20, keys: 4, bytes: 1000, work: 10 * time.Millisecond}}
	r := newRabbit(t, rabbittest.Shared(t), d.setup, program)
	s := outboxStage{upgrade{newStage(t, r, sharedPostgres, d), r}, map[string]int{}}
	s.awaitHealth()
	return s
}

// add starts one more instance, and returns it once it is healthy.
func (s outboxStage) add(program string) *member {
	s.rabbit.program = program
	s.join()
	s.awaitReady()
	s.awaitHealth()
	return s.members[len(s.members)-1]
}

// writeNotes has an instance commit so many notes, spread over enough keys to fill every lane.
func (s outboxStage) writeNotes(m *member, count int) {
	const keys = 20
	notes := make([]service.Note, count)
	for i := range notes {
		notes[i] = s.nextNote(fmt.Sprint("note-", i%keys))
	}
	must(s.t, m.process().writeNotes(notes...))
}

func (s outboxStage) nextNote(key string) service.Note {
	s.written[key]++
	return service.Note{Key: key, Number: s.written[key]}
}

// notesArrived returns how many notes of each key have arrived. It ends the test if one has
// overtaken another, which a duplicate cannot do.
func (s outboxStage) notesArrived() map[string]int {
	arrived := map[string]int{}
	for _, n := range s.notes {
		if n.Number > arrived[n.Key]+1 {
			s.t.Fatalf("note %d of the key %q arrived before note %d", n.Number, n.Key, arrived[n.Key]+1)
		}
		arrived[n.Key] = max(arrived[n.Key], n.Number)
	}
	return arrived
}

// awaitNotes waits for every note, apart from those of one key that may be stuck.
func (s outboxStage) awaitNotes(stuckKey string) {
	s.t.Helper()
	s.require("every note to arrive", func() bool {
		arrived := s.notesArrived()
		for key, count := range s.written {
			if key != stuckKey && arrived[key] < count {
				return false
			}
		}
		return true
	})
}

// require is await for what no rule would report.
func (s outboxStage) require(what string, done func() bool) {
	s.t.Helper()
	if !s.await(done) {
		s.logLastWords()
		s.t.Fatalf("waited in vain for %s.\n%s", what, s.story(0))
	}
}

// conclude stops the service and judges it, once its outbox is empty.
func (s outboxStage) conclude() {
	s.t.Helper()
	s.awaitNotes("")
	s.require("an empty outbox", func() bool { return s.database.outboxRows() == 0 })
	s.finish()
	s.judge(outboxRules)
}
