package combination

import (
	"slices"
	"time"

	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// checkRate pours each start of a process into a bucket that drains at the rate. A start is
// recorded some time after it was let through, so all that the workers hold may come at once.
func checkRate(h *history, report reporter) {
	if h.settings.Rate == "" {
		return
	}
	room := float64(2 * (h.workers() + 1) * max(h.settings.Batch, 1))
	level, last := map[int32]float64{}, map[int32]int64{}
	for _, r := range h.records {
		if r.Event != service.Began || r.Step != 1 {
			continue
		}
		at := max(r.At, last[r.Process]) // records are stamped before they take their place
		level[r.Process] = max(0, level[r.Process]-time.Duration(at-last[r.Process]).Seconds()*drawnRate) + 1
		if last[r.Process] = at; level[r.Process] > room {
			report(r.Job, "began in process %d, which was %.0f starts ahead of its rate", r.Process, level[r.Process])
		}
	}
}

// checkLater lets a job come back early only if a disruption may have lost the verdict.
func checkLater(h *history, report reporter) {
	disruptions := disruptionsIn(h)
	for _, j := range h.jobs {
		for _, place := range h.places(j.ID, service.PutOff) {
			off := h.records[place]
			for _, again := range h.places(j.ID, service.Began) {
				r := h.records[again]
				if again < place || h.settings.PerInstance && r.Process != off.Process || h.mayRepeat(disruptions, j.ID, again) {
					continue
				}
				if waited := time.Duration(r.At - off.At); waited < service.PutOffFor {
					report(j.ID, "was put off for %v, and began again after %v", service.PutOffFor, waited)
				}
			}
		}
	}
}

// checkPauses looks only at jobs that were published during a pause, since others may have been on their way to a worker.
func checkPauses(h *history, report reporter) {
	pausedAt := map[int32]int{}
	for place, r := range h.records {
		switch since, paused := pausedAt[r.Process]; {
		case r.Event == service.Paused:
			pausedAt[r.Process] = place
		case r.Event == service.Resuming:
			delete(pausedAt, r.Process)
		case r.Event == service.Began && paused && h.published(r.Job) > since:
			report(r.Job, "began in process %d, which was paused", r.Process)
		case r.Event == service.HeldBack:
			report(0, "the others did not finish the jobs while process %d was paused", r.Process)
		}
	}
}

func (h *history) anyPutOff() bool {
	return slices.ContainsFunc(h.jobs, func(j service.Job) bool { return !j.Ripe.IsZero() })
}
