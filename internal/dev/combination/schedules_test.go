package combination

import (
	"slices"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// longestReminder is short enough to end within an outage, and long enough for one to begin in it.
const longestReminder = 1500 * time.Millisecond

// everyKill is a draw that chance would seldom give.
func everyKill() draw {
	d := draw{setup: newSetup(queueTypeNamed("inbox"), bus.Quorum, 3), load: load{jobs: 30, keys: 4, bytes: 100}}
	d.name, d.schedules = "every-kill", true
	for _, name := range []string{"SIGKILL", "database kill", "broker kill"} {
		i := slices.IndexFunc(faultTypes, func(f faultType) bool { return f.name == name })
		d.faults = append(d.faults, fault{faultType: faultTypes[i], times: 1, everyone: true})
	}
	return d
}

// fillDiary has half the jobs schedule a reminder, and some cancel a recent job's, which may be just about to leave.
func (s *stage) fillDiary(j *service.Job, id int32) {
	const recent = 20
	if n := len(s.cancellable); n > 0 && s.random.IntN(4) == 0 {
		i := n - 1 - s.random.IntN(min(n, recent))
		j.Cancels, s.cancellable = s.cancellable[i], slices.Delete(s.cancellable, i, i+1)
	}
	if s.random.IntN(2) == 0 {
		j.Remind = time.Now().Add(time.Duration(s.random.Int64N(int64(longestReminder))))
		s.cancellable = append(s.cancellable, id)
	}
}

// outlastSchedules waits for a tick and a reminder that come after all others. So a cancelled one has had its chance.
func (s *stage) outlastSchedules() {
	last := time.Now()
	s.ticksOwedAfter = last
	for _, j := range s.jobs {
		if j.Remind.After(last) {
			last = j.Remind
		}
	}
	s.send(service.Job{Key: "last", Remind: last.Add(time.Millisecond)})
	s.settle()
	s.await(func() bool {
		s.readTicks()
		return s.ticksGoOn()
	})
	cancelled := s.cancelledInTime()
	s.t.Logf("%d reminders came, %d were cancelled in time, and the cron job ran %d times", len(s.reminders), len(cancelled), len(s.ticks))
}

func (s *stage) readTicks() {
	var err error
	s.ticks, err = service.ReadTicks(s.dir)
	must(s.t, err)
}

func (h *history) ticksGoOn() bool {
	return slices.ContainsFunc(h.ticks, func(t service.Tick) bool { return t.Time.After(h.ticksOwedAfter) })
}

// cancelledInTime holds the jobs whose reminder a committed Cancel has claimed to stop.
func (h *history) cancelledInTime() map[int32]bool {
	cancelled := map[int32]bool{}
	for _, job := range h.cancellers {
		cancelled[h.jobs[job-1].Cancels] = true
	}
	return cancelled
}

// remindersDue returns the jobs whose reminder has yet to arrive.
func (h *history) remindersDue() (ids []int32) {
	settled := h.cancelledInTime()
	for _, r := range h.reminders {
		settled[r.job] = true
	}
	for _, j := range h.jobs {
		if !j.Remind.IsZero() && !settled[j.ID] && !h.isParked(j.ID) {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

func checkRemindersCome(h *history, report reporter) {
	for _, id := range h.remindersDue() {
		report(id, "scheduled a reminder that never came, and no Cancel was in time")
	}
}

func checkReminders(h *history, report reporter) {
	cancelled, ids := h.cancelledInTime(), map[int32]string{}
	for _, r := range h.reminders {
		due := h.jobs[r.job-1].Remind
		switch first, again := ids[r.job]; {
		case cancelled[r.job]:
			report(r.job, "had its reminder cancelled in time, and it came")
		case h.isParked(r.job):
			report(r.job, "was rolled back, and its reminder came")
		case r.arrived.Before(due):
			report(r.job, "had its reminder come %v early", due.Sub(r.arrived))
		case r.stamp.Sub(due).Abs() > time.Millisecond:
			report(r.job, "had a reminder that was due at %v, and stamped %v", due, r.stamp)
		case again && first != r.messageID:
			report(r.job, "had reminders with the ids %q and %q", first, r.messageID)
		}
		ids[r.job] = r.messageID
	}
}

// checkTicks allows gaps: of the ticks that pass in an outage or a stall, only the latest runs.
func checkTicks(h *history, report reporter) {
	if !h.schedules {
		return
	}
	ids, repeated := map[int64]string{}, map[int64]bool{}
	for _, t := range h.ticks {
		switch first, again := ids[t.Time.Unix()]; {
		case t.Time.Nanosecond() != 0:
			report(0, "a tick is stamped %v, which is no whole second", t.Time)
		case t.Ran.Before(t.Time):
			report(0, "the tick of %v ran %v early", t.Time, t.Time.Sub(t.Ran))
		case again && first != t.MessageID:
			report(0, "the tick of %v has the ids %q and %q", t.Time, first, t.MessageID)
		case again:
			repeated[t.Time.Unix()] = true
		}
		ids[t.Time.Unix()] = t.MessageID
	}
	// A disruption may repeat the tick that is being sent and the one that is running. A stall of the machine can cost a relay its claim.
	if most := 2*len(disruptionsIn(h)) + 1; len(repeated) > most {
		report(0, "%d ticks ran more than once, want at most %d", len(repeated), most)
	}
	if !h.ticksGoOn() {
		report(0, "no tick came after %v", h.ticksOwedAfter)
	}
}
