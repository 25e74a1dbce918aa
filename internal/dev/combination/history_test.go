package combination

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// history is all that the rules may look at. A place is an index in its records.
type history struct {
	setup
	jobs      []service.Job
	records   []service.Record
	parked    []parking
	survivors []int32 // the processes that ran until the end
	// With the inbox, effects has the process of each row, by job. It is read when the history is judged.
	effects map[int32][]int32
	arrivals
	// With schedules, ticks holds the cron job's runs. One of them has to be later than ticksOwedAfter.
	ticks          []service.Tick
	ticksOwedAfter time.Time

	byJob map[int32][]int // places; those of records with no job are under 0
}

// parking is a message in the error queue.
type parking struct {
	job   int32
	cause string
	at    int64
}

func readParking(t *testing.T, body []byte, headers bus.Headers) parking {
	var j service.Job
	must(t, json.Unmarshal(body, &j))
	cause, _ := headers.Text(bus.HeaderError)
	at, _ := headers.Int(bus.HeaderParkedAt)
	return parking{j.ID, cause, at}
}

const anyProcess = 0

func (h *history) add(records ...service.Record) {
	if h.byJob == nil {
		h.byJob = map[int32][]int{}
	}
	for _, r := range records {
		h.byJob[r.Job] = append(h.byJob[r.Job], len(h.records))
		h.records = append(h.records, r)
	}
}

// places returns where an event happened to a job, or with job 0 to no job.
func (h *history) places(job int32, e service.Event) (found []int) {
	for _, place := range h.byJob[job] {
		if h.records[place].Event == e {
			found = append(found, place)
		}
	}
	return found
}

// find returns the place of an event that happens to a process once, or -1.
func (h *history) find(e service.Event, process int32) int {
	for _, place := range h.places(0, e) {
		if h.records[place].Process == process {
			return place
		}
	}
	return -1
}

func (h *history) count(e service.Event) (n int) {
	for _, r := range h.records {
		if r.Event == e {
			n++
		}
	}
	return n
}

func (h *history) published(job int32) int { return h.byJob[job][0] }

// finished returns the place where a job first passed its last step, or -1.
// With the inbox, only the run that committed counts: the last in the process that wrote the effect.
func (h *history) finished(job, process int32) int {
	successes := h.places(job, service.Succeeded)
	if writers := h.effects[job]; len(writers) == 1 && process == anyProcess {
		process = writers[0]
		slices.Reverse(successes)
	}
	for _, place := range successes {
		if r := h.records[place]; r.Step == h.listener.Steps() && (process == anyProcess || process == r.Process) {
			return place
		}
	}
	return -1
}

func (h *history) isDone(job, process int32) bool { return h.finished(job, process) >= 0 }

func (h *history) isParked(job int32) bool {
	return slices.ContainsFunc(h.parked, func(p parking) bool { return p.job == job })
}

// allHealthy reports whether no job fails, kills or is put off.
func (h *history) allHealthy() bool {
	return !h.anyPutOff() && !slices.ContainsFunc(h.jobs, func(j service.Job) bool { return j.Fails > 0 || j.Kills || j.Needs != 0 })
}

// unfinished returns the jobs that are neither handled nor parked, given the processes that are running.
func (h *history) unfinished(running []int32) (ids []int32) {
	for _, j := range h.jobs {
		if h.isParked(j.ID) {
			continue
		}
		missing := !h.isDone(j.ID, anyProcess)
		if h.settings.PerInstance {
			missing = slices.ContainsFunc(running, func(p int32) bool { return h.isOwed(j.ID, p) && !h.isDone(j.ID, p) })
		}
		if missing {
			ids = append(ids, j.ID)
		}
	}
	return ids
}

// isOwed reports whether a queue per instance has to give a job to its process.
// It gets nothing from before its start, and does not outlive the broker.
func (h *history) isOwed(job, process int32) bool {
	ready, published := h.find(service.Ready, process), h.published(job)
	return ready >= 0 && ready < published && h.find(service.BrokerBack, 0) < published
}

// openRuns returns the processes that began a job and recorded no end of it, the latest last.
func (h *history) openRuns(job int32) (processes []int32) {
	for _, place := range h.byJob[job] {
		r := h.records[place]
		if r.Event == service.Began {
			processes = append(processes, r.Process)
		} else if i := slices.Index(processes, r.Process); i >= 0 && endsRun(r.Event) {
			processes = slices.Delete(processes, i, i+1)
		}
	}
	return processes
}

func endsRun(e service.Event) bool {
	return e == service.Succeeded || e == service.Failed || e == service.Cancelled || e == service.PutOff
}

// runner returns the living process that last began a job and still runs it, or 0.
func (h *history) runner(job int32) int32 {
	for _, p := range slices.Backward(h.openRuns(job)) {
		if h.find(service.Stopping, p) < 0 && h.find(service.Died, p) < 0 {
			return p
		}
	}
	return 0
}

// lastToBegin returns the process that last began any job from a place on, or 0.
func (h *history) lastToBegin(from int) int32 {
	for _, r := range slices.Backward(h.records[from:]) {
		if r.Event == service.Began {
			return r.Process
		}
	}
	return 0
}
