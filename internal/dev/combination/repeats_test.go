package combination

import (
	"slices"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// checkRepeats allows a step that has succeeded to run again only if the job
// had been published by the end of a disruption that began before the repeat.
func checkRepeats(h *history, report reporter) {
	type step struct{ job, number, process int32 }
	disruptions, passed := disruptionsIn(h), map[step]bool{}
	for place, r := range h.records {
		key := step{r.Job, r.Step, anyProcess}
		if h.settings.PerInstance {
			key.process = r.Process
		}
		// A second success shows two runs that overlapped, in different processes.
		again := passed[key] && (r.Event == service.Began || r.Event == service.Succeeded)
		if r.Event == service.Succeeded {
			passed[key] = true
		}
		if !again {
			continue
		}
		if !h.mayRepeat(disruptions, r.Job, place) {
			report(r.Job, "succeeded, and ran again in process %d", r.Process)
		}
	}
}

func (h *history) mayRepeat(disruptions []span, job int32, place int) bool {
	return slices.ContainsFunc(disruptions, func(d span) bool { return h.published(job) < d.to && d.from < place })
}

// span is a stretch of a history, by its places.
type span struct{ from, to int }

// disruptionsIn returns when acknowledgements or commits could be lost: during each death, overdue
// stop, lost connection, and kill of the broker or the database. A clean stop is none of those.
func disruptionsIn(h *history) (spans []span) {
	began := map[int32]int{} // by process, or 0 for the network and the servers
	for place, r := range h.records {
		switch r.Event {
		case service.Killing, service.SendingKill, service.Stopping, service.Disconnecting, service.KillingBroker, service.KillingDatabase, service.Flooding:
			began[r.Process] = place
		case service.Died, service.Reconnected, service.BrokerBack, service.DatabaseBack:
			spans = append(spans, span{began[r.Process], place})
		case service.StoppedOverdue:
			if outlasted(h, h.records[began[r.Process]]) {
				spans = append(spans, span{began[r.Process], place})
			}
		case service.FloodOver:
			// A consumer gives back by closing its channel, so another instance may get what it is running.
			if h.instances > 1 {
				spans = append(spans, span{began[r.Process], place})
			}
		}
	}
	return spans
}

// outlasted reports whether a handler was still running at a stop's timeout.
// If none was, the stop had no reason to fail, and is judged as a clean one.
func outlasted(h *history, stopping service.Record) bool {
	running := 0
	for _, r := range h.records {
		switch {
		case r.Process != stopping.Process:
		case r.Event == service.Began:
			running++
		case endsRun(r.Event) && r.At < stopping.At+int64(service.ShutdownTimeout):
			running--
		}
	}
	return running > 0
}
