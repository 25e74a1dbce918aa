package combination

import (
	"slices"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// followUpIDs returns, by job, the message ids under which its follow-up has arrived.
func (h *history) followUpIDs() map[int32][]string {
	ids := map[int32][]string{}
	for _, f := range h.followUps {
		if !slices.Contains(ids[f.job], f.messageID) {
			ids[f.job] = append(ids[f.job], f.messageID)
		}
	}
	return ids
}

// followUpsDue counts the jobs that are not parked, and whose follow-up has yet to arrive.
func (h *history) followUpsDue() (n int) {
	if !h.hasInbox() {
		return 0
	}
	ids := h.followUpIDs()
	for _, j := range h.jobs {
		if len(ids[j.ID]) == 0 && !h.isParked(j.ID) {
			n++
		}
	}
	return n
}

func checkEffects(h *history, report reporter) {
	if !h.hasInbox() {
		return
	}
	ids := h.followUpIDs()
	for _, j := range h.jobs {
		want := 1
		if h.isParked(j.ID) {
			want = 0
		}
		if rows := len(h.effects[j.ID]); rows != want || len(ids[j.ID]) != want {
			report(j.ID, "has %d effect rows and follow-ups with the ids %q, want %d of each", rows, ids[j.ID], want)
		}
	}
}

// checkAttempts lets only a failure on purpose use an attempt, so an outage of the database may not, nor may Later.
func checkAttempts(h *history, report reporter) {
	if !h.hasInbox() && !h.anyPutOff() {
		return
	}
	failures := map[int32]int32{}
	for _, r := range h.records {
		switch {
		case r.Event == service.Failed:
			failures[r.Job]++
		case r.Event == service.Began && r.Attempt > failures[r.Job]+1:
			report(r.Job, "began attempt %d after %d failures", r.Attempt, failures[r.Job])
		}
	}
}

// checkFollowUpOrder is for partitioned queues, where the jobs of a key commit one after the other.
// It looks only at each first arrival, since the relay may send a row again.
func checkFollowUpOrder(h *history, report reporter) {
	if h.settings.Partition == "" {
		return
	}
	arrived, latest := map[int32]bool{}, map[string]int32{}
	for _, f := range h.followUps {
		key := h.jobs[f.job-1].Key
		if !arrived[f.job] && f.job < latest[key] {
			report(f.job, "had its follow-up arrive after that of job %d", latest[key])
		}
		arrived[f.job], latest[key] = true, max(latest[key], f.job)
	}
}
