package combination

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

// rule is one promise. Its number is that in the package's comment.
type rule struct {
	name  string
	check func(*history, reporter)
}

// reporter takes a breach of a rule. The job is 0 if no single one is to blame.
type reporter func(job int32, format string, args ...any)

var (
	trueCauses    = rule{"1, only the guilty are parked", checkParked}
	noCrashes     = rule{"1, a process dies only when it is killed", checkDeaths}
	nothingLost   = rule{"5, nothing is lost", checkLost}
	oneEffect     = rule{"6, a job takes effect once", checkEffects}
	noAttemptLost = rule{"6, only a failure uses an attempt", checkAttempts}

	rules = []rule{
		trueCauses,
		noCrashes,
		{"1, a killer is stopped", checkKillers},
		{"1, a returned message is not run alone", checkHeldUp},
		{"2, order", checkOrder},
		{"2, a chain's steps", checkSteps},
		{"2, a key's follow-ups", checkFollowUpOrder},
		{"3, one run at a time", checkOverlap},
		{"4, bounded memory", checkMemory},
		nothingLost,
		{"5, nothing is repeated without cause", checkRepeats},
		oneEffect,
		noAttemptLost,
		{"7, nothing scheduled is lost", checkRemindersCome},
		{"7, nothing is sent that is early or cancelled", checkReminders},
		{"7, each tick has one id", checkTicks},
		{"8, the rate holds", checkRate},
		{"8, Later waits", checkLater},
		{"8, a pause stops one instance", checkPauses},
	}
)

const (
	// mostDeaths is how many processes one message may kill.
	mostDeaths   = 5
	causeOfDeath = "process died"
)

func checkParked(h *history, report reporter) {
	for _, p := range h.parked {
		j, forDeath := h.jobs[p.job-1], strings.Contains(p.cause, causeOfDeath)
		switch {
		case forDeath && len(h.places(j.ID, service.Killing)) > 0:
		case forDeath && killedDuring(h, j.ID) >= 2:
			// Nobody can tell a job that was running at each SIGKILL from a killer.
		case j.Fails < h.attempts() || !strings.Contains(p.cause, service.ErrOnPurpose.Error()):
			report(j.ID, "was parked for %q", p.cause)
		case len(h.places(j.ID, service.Failed)) < h.attempts():
			report(j.ID, "was parked before it had failed %d times", h.attempts())
		}
	}
}

// killedDuring counts the test's own SIGKILLs that struck a run of the job.
func killedDuring(h *history, job int32) (n int) {
	for _, process := range h.openRuns(job) {
		if h.find(service.SendingKill, process) >= 0 {
			n++
		}
	}
	return n
}

func checkDeaths(h *history, report reporter) {
	killed := map[int32]bool{}
	for _, r := range h.records {
		switch {
		case r.Event == service.Killing || r.Event == service.SendingKill:
			killed[r.Process] = true
		case r.Event == service.Died && !killed[r.Process]:
			report(0, "process %d ended by itself", r.Process)
		}
	}
}

// checkKillers counts them together: of two that run side by side, either may be the first to kill.
// And one may be excused for a death that the other explains, which costs one more.
func checkKillers(h *history, report reporter) {
	var deaths, killers int
	var last service.Job
	for _, j := range h.jobs {
		if j.Kills {
			deaths, killers, last = deaths+len(h.places(j.ID, service.Killing)), killers+1, j
		}
	}
	if most := killers*(mostDeaths+1) - 1; killers > 0 && deaths > most && !h.settings.PerInstance {
		report(last.ID, "and the other killers, %d in all, killed %d processes, want at most %d", killers, deaths, most)
	}
}

func checkHeldUp(h *history, report reporter) {
	for _, r := range h.records {
		if r.Event == service.HeldUp {
			report(r.Job, "did not run beside slow jobs that had come back, though no process had died")
		}
	}
}

// checkOrder looks only at each job's first run, since a duplicate may come after later jobs.
func checkOrder(h *history, report reporter) {
	byKey := h.settings.Partition != ""
	if !byKey && !keepsWholeOrder(h) {
		return
	}
	latest := map[string]int32{}
	for _, j := range h.jobs {
		if !byKey {
			j.Key = ""
		}
		before, runs := latest[j.Key], h.places(j.ID, service.Began)
		latest[j.Key] = j.ID
		if before != 0 && len(runs) > 0 && !wasOver(h, before, runs[0]) {
			report(j.ID, "began before job %d was handled or parked", before)
		}
	}
}

func keepsWholeOrder(h *history) bool {
	oneReader := h.instances == 1 || h.settings.Kind == bus.Stream
	return h.settings.Ordered || oneReader && h.workers() == 1 && h.listener == service.Single && h.allHealthy()
}

// wasOver reports whether a job had been handled or parked by a place.
func wasOver(h *history, job int32, place int) bool {
	if finished := h.finished(job, anyProcess); finished >= 0 && finished < place {
		return true
	}
	return slices.ContainsFunc(h.parked, func(p parking) bool { return p.job == job && p.at <= h.records[place].At })
}

func checkSteps(h *history, report reporter) {
	passed := map[int32]int32{}
	for _, r := range h.records {
		switch {
		case r.Event == service.Succeeded:
			passed[r.Job] = max(passed[r.Job], r.Step)
		case r.Event == service.Began && r.Step > passed[r.Job]+1:
			report(r.Job, "began step %d before it had passed the one before", r.Step)
		}
	}
}

// checkOverlap allows two processes to run a job at once: one may have lost its connection.
func checkOverlap(h *history, report reporter) {
	type run struct{ process, job int32 }
	running := map[run]int{}
	for _, r := range h.records {
		key := run{r.Process, r.Job}
		switch {
		case r.Event == service.Began:
			if running[key]++; running[key] == 2 {
				report(r.Job, "ran twice at once in process %d", r.Process)
			}
		case endsRun(r.Event):
			running[key]--
		}
	}
}

// mostMiB bounds the heap while jobs have 1 MiB each. It allows 40 waiting jobs for
// "about 32 MiB", whose buffers are a quarter larger than they are, and the program
// itself. A job in a worker's hands is there both as bytes and decoded.
func (s setup) mostMiB() int32 { return int32(56 + 3*s.workers()*max(s.settings.Batch, 1)) }

func checkMemory(h *history, report reporter) {
	for _, place := range h.places(0, service.Weighed) {
		if r := h.records[place]; r.MiB > h.mostMiB() {
			report(0, "process %d kept %d MiB, want at most %d", r.Process, r.MiB, h.mostMiB())
		}
	}
}

func checkLost(h *history, report reporter) {
	for _, id := range h.unfinished(h.survivors) {
		report(id, "was neither handled nor parked")
	}
}

// breach is one way in which a history broke a rule.
type breach struct {
	job  int32
	text string
}

func (r rule) breaches(h *history) (found []breach) {
	r.check(h, func(job int32, format string, args ...any) {
		text := fmt.Sprintf(format, args...)
		if job != 0 {
			text = fmt.Sprintf("job %d %s", job, text)
		}
		found = append(found, breach{job, text})
	})
	return found
}
