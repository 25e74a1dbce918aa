package combination

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

func TestTheScheduleRulesTellRightFromWrong(t *testing.T) {
	due := time.Unix(100, 0)
	onTime, tick := reminder{1, "x", due, due}, service.Tick{Time: due, Ran: due, MessageID: "a"}
	next := service.Tick{Time: due.Add(time.Second), Ran: due.Add(time.Second), MessageID: "n"}
	const outage = "dbkill 0; dbback 0;"
	for _, tc := range []struct {
		name, script string
		change       func(*history)
		want         string
	}{
		{"all is well", "", func(*history) {}, ""},
		{"lost", "", func(h *history) { h.reminders = nil }, "scheduled is lost"},
		{"cancelled", "", func(h *history) { h.reminders, h.cancellers = nil, []int32{2} }, ""},
		{"cancelled and sent", "", func(h *history) { h.cancellers = []int32{2} }, "early or cancelled"},
		{"early", "", func(h *history) { h.reminders[0].arrived = due.Add(-time.Microsecond) }, "early or cancelled"},
		{"stamped when it left", "", func(h *history) { h.reminders[0].stamp = due.Add(time.Second) }, "early or cancelled"},
		{"sent twice", outage, func(h *history) { h.reminders = append(h.reminders, onTime) }, ""},
		{"under two ids", outage, func(h *history) { h.reminders = append(h.reminders, reminder{1, "y", due, due}) }, "early or cancelled"},
		{"rolled back and sent", strings.Repeat("began 1 1; failed 1 1;", 3), func(h *history) {
			h.jobs[0].Fails, h.parked, h.followUps = 3, []parking{{job: 1, cause: service.ErrOnPurpose.Error()}}, h.followUps[1:]
			delete(h.effects, 1)
		}, "early or cancelled"},

		{"a tick twice", outage, func(h *history) { h.ticks = append(h.ticks, tick) }, ""},
		{"each tick twice", "", func(h *history) { h.ticks = append(h.ticks, tick, next, next) }, "tick"},
		{"a tick under two ids", outage, func(h *history) { h.ticks = append(h.ticks, service.Tick{Time: due, Ran: due, MessageID: "b"}) }, "tick"},
		{"an early tick", "", func(h *history) { h.ticks[0].Ran = due.Add(-time.Microsecond) }, "tick"},
		{"a tick off the second", "", func(h *history) { h.ticks[0].Time = due.Add(-time.Millisecond) }, "tick"},
		{"the ticks end", "", func(h *history) { h.ticksOwedAfter = due }, "tick"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := scripted(t, "inbox", []service.Job{{Remind: due}, {Cancels: 1}}, tc.script+"run 1 1; run 1 2")
			h.effects, h.followUps = map[int32][]int32{1: {1}, 2: {1}}, []followUp{{1, "f"}, {2, "g"}}
			h.schedules, h.reminders, h.ticks = true, []reminder{onTime}, []service.Tick{tick}
			tc.change(h)
			wantBroken(t, h, tc.want)
		})
	}
}

func TestTheFlowRulesTellRightFromWrong(t *testing.T) {
	const (
		putOff = "began 1 1; putoff 1 1;"
		step   = time.Second / drawnRate
	)
	unripe, many := []service.Job{{Ripe: time.Unix(1, 0)}}, make([]service.Job, 20)
	var runMany string
	for i := range many {
		runMany += fmt.Sprintf("run 1 %d;", i+1)
	}
	for _, tc := range []struct {
		name   string
		jobs   []service.Job
		script string
		gap    time.Duration // between records
		want   string
	}{
		{"at the rate", many, runMany, step / 2, ""},
		{"at twice the rate", many, runMany, step / 4, "rate"},
		{"later", unripe, putOff + "run 1 1", service.PutOffFor, ""},
		{"too soon", unripe, putOff + "run 1 1", service.PutOffFor - 1, "Later"},
		{"too soon after a reset", unripe, putOff + "cut 0; back 0; run 1 1", step, ""},
		{"later uses an attempt", unripe, putOff + "run 1 1 1 2", service.PutOffFor, "attempt"},
		{"another instance takes over", nil, "paused 1; publishing 0 1; run 2 1; resuming 1", step, ""},
		{"after the pause", nil, "paused 1; publishing 0 1; resuming 1; run 1 1", step, ""},
		{"in the pause", nil, "paused 1; publishing 0 1; run 1 1; resuming 1", step, "pause"},
		{"held back", nil, "paused 1; publishing 0 1; heldback 1; resuming 1; run 1 1", step, "pause"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := scripted(t, "one-worker", tc.jobs, tc.script)
			if h.settings.Rate = "drawn"; tc.jobs == nil {
				h.jobs = []service.Job{{ID: 1}}
			}
			for i := range h.records {
				h.records[i].At = int64(i) * int64(tc.gap)
			}
			wantBroken(t, h, tc.want)
		})
	}
}

func TestTheDefaultSeedsDrawEveryFeature(t *testing.T) {
	var drawn []string
	for i := range uint64(defaultDraws) {
		drawn = append(drawn, newDraw(defaultSeed+i, faultTypes).withFeatures().features...)
	}
	for _, f := range features {
		if !slices.Contains(drawn, f.name) {
			t.Errorf("no default seed draws %q; change defaultSeed or defaultDraws", f.name)
		}
	}
}
