package combination

import (
	"strconv"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
)

func TestTheRulesTellRightFromWrong(t *testing.T) {
	const (
		died      = "the process died"
		onPurpose = "failing on purpose"
	)
	var (
		one     = []service.Job{{}}
		sameKey = []service.Job{{Key: "a"}, {Key: "a"}}
		twoKeys = []service.Job{{Key: "a"}, {Key: "b"}}
		failing = []service.Job{{Fails: 3}}
		killer  = []service.Job{{Kills: true}}
	)
	for _, tc := range []struct {
		name, queue string
		jobs        []service.Job
		script      string // see scripted
		cause       string // if set, job 1 was parked for it
		want        string // part of the one broken rule's name
	}{
		{"healthy and parked", "ordered", one, "run 1 1", died, "guilty"},
		{"parked after two SIGKILLs", "ordered", one, "began 1 1; sigkill 1; died 1; began 2 1; sigkill 2; died 2", died, ""},
		{"parked after its attempts", "ordered", failing, strings.Repeat("began 1 1; failed 1 1;", 3), onPurpose, ""},
		{"parked too soon", "ordered", failing, "began 1 1; failed 1 1", onPurpose, "guilty"},
		{"parked for a false cause", "ordered", failing, strings.Repeat("began 1 1; failed 1 1;", 3), died, "guilty"},
		{"five deaths", "ordered", killer, strings.Repeat("killing 1 1; died 1;", 5), died, ""},
		{"six deaths", "ordered", killer, strings.Repeat("killing 1 1; died 1;", 6), died, "killer"},
		{"a crash", "ordered", one, "run 1 1; died 1", "", "dies only"},
		{"run alone", "many-workers", one, "heldup 0 1; run 1 1", "", "alone"},

		{"a key overtakes itself", "partition", sameKey, "began 1 1; run 1 2; succeeded 1 1", "", "order"},
		{"another key overtakes", "partition", twoKeys, "run 1 2; run 1 1", "", ""},
		{"one worker out of order", "one-worker", twoKeys, "run 1 2; run 1 1", "", "order"},
		{"one worker and a retry", "one-worker", []service.Job{{Fails: 1}, {}}, "began 1 1; failed 1 1; run 1 2; run 1 1", "", ""},
		{"behind a parked job", "ordered", append(killer, one...), "killing 1 1; died 1; run 2 2", died, ""},
		{"a late duplicate", "ordered", twoKeys, "run 1 1; run 1 2; cut 0; back 0; run 1 1", "", ""},
		{"a step too soon", "chain", one, "began 1 1 2; succeeded 1 1 2", "", "steps"},

		{"twice at once", "many-workers", one, "began 1 1; cut 0; back 0; run 1 1", "", "one run"},
		{"at once in two processes", "many-workers", one, "began 1 1; cut 0; back 0; run 2 1", "", ""},

		{"heavy", "one-worker", nil, "heavy 1", "", "memory"},

		{"lost", "ordered", one, "began 1 1", "", "lost"},
		{"half a chain", "chain", one, "run 1 1", "", "lost"},
		{"one instance misses out", "per-instance", one, "run 1 1", "", "lost"},
		{"each instance has a go", "per-instance", one, "run 1 1; run 2 1", "", ""},
		{"repeated by a clean stop", "stream", one, "run 1 1; stopping 1; stopped 1; run 2 1", "", "repeated"},
		{"repeated by an overdue stop", "stream", twoKeys, "run 1 1; began 1 2; stopping 1; overdue 1; run 2 1; run 2 2", "", ""},
		{"repeated by a stop that failed while idle", "stream", one, "run 1 1; stopping 1; overdue 1; run 2 1", "", "repeated"},
		{"handled by two at once", "stream", one, "began 1 1; run 2 1; succeeded 1 1", "", "repeated"},
		{"repeated before the reset", "stream", one, "run 1 1; run 1 1; cut 0; back 0", "", "repeated"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := scripted(t, tc.queue, tc.jobs, tc.script)
			if tc.cause != "" {
				h.parked = []parking{{job: 1, cause: tc.cause}}
			}
			wantBroken(t, h, tc.want)
		})
	}
}

func TestTheInboxRulesTellRightFromWrong(t *testing.T) {
	const outage = "dbkill 0; dbback 0;"
	type rows = map[int32][]int32
	var (
		one      = []service.Job{{}}
		sameKey  = []service.Job{{Key: "a"}, {Key: "a"}}
		failing  = []service.Job{{Fails: 3}}
		failures = strings.Repeat("began 1 1; failed 1 1;", 3)
		oneRow   = rows{1: {1}}
		twoRows  = rows{1: {1}, 2: {1}}
		first    = followUp{1, "x"}
		second   = followUp{2, "y"}
	)
	for _, tc := range []struct {
		name      string
		jobs      []service.Job
		script    string
		parked    bool
		effects   rows
		followUps []followUp
		want      string
	}{
		{"once", one, "run 1 1", false, oneRow, []followUp{first}, ""},
		{"no row", one, "run 1 1", false, nil, []followUp{first}, "effect"},
		{"two rows", one, "run 1 1; cut 0; back 0; run 2 1", false, rows{1: {1, 2}}, []followUp{first}, "effect"},
		{"no follow-up", one, "run 1 1", false, oneRow, nil, "effect"},
		{"a follow-up sent twice", one, "run 1 1", false, oneRow, []followUp{first, first}, ""},
		{"follow-ups with two ids", one, "run 1 1", false, oneRow, []followUp{first, {1, "z"}}, "effect"},
		{"parked with nothing", failing, failures, true, nil, nil, ""},
		{"parked with a row", failing, failures, true, oneRow, nil, "effect"},
		{"parked with a follow-up", failing, failures, true, nil, []followUp{first}, "effect"},

		{"rolled back by an outage", one, "run 1 1;" + outage + "run 1 1", false, oneRow, []followUp{first}, ""},
		{"rolled back for no reason", one, "run 1 1; run 1 1", false, oneRow, []followUp{first}, "repeated"},
		{"an outage uses an attempt", one, outage + "run 1 1 1 2", false, oneRow, []followUp{first}, "attempt"},
		{"a failure uses an attempt", []service.Job{{Fails: 1}}, "began 1 1; failed 1 1; run 1 1 1 2", false, oneRow, []followUp{first}, ""},

		{"overtaken after a rollback", sameKey, "run 1 1;" + outage + "run 1 2; run 1 1", false, twoRows, []followUp{first, second}, "order"},
		{"follow-ups change places", sameKey, "run 1 1; run 1 2", false, twoRows, []followUp{second, first}, "follow-ups"},
		{"a late duplicate of a follow-up", sameKey, "run 1 1; run 1 2", false, twoRows, []followUp{first, second, first}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := scripted(t, "partitioned-inbox", tc.jobs, tc.script)
			h.effects, h.followUps = tc.effects, tc.followUps
			if tc.parked {
				h.parked = []parking{{job: 1, cause: service.ErrOnPurpose.Error()}}
			}
			wantBroken(t, h, tc.want)
		})
	}
}

// wantBroken takes part of the name of the one rule that the history should break, or "" for none.
func wantBroken(t *testing.T, h *history, want string) {
	t.Helper()
	var broken []string
	for _, r := range rules {
		if len(r.breaches(h)) > 0 {
			broken = append(broken, r.name)
		}
	}
	if want == "" && len(broken) > 0 || want != "" && (len(broken) != 1 || !strings.Contains(broken[0], want)) {
		t.Errorf("broke the rules %q, want %q:\n%s", broken, want, h.story(1))
	}
}

var scriptWords = map[string][]service.Event{
	"run": {service.Began, service.Succeeded}, "began": {service.Began}, "succeeded": {service.Succeeded},
	"failed": {service.Failed}, "killing": {service.Killing}, "sigkill": {service.SendingKill}, "died": {service.Died},
	"stopping": {service.Stopping}, "stopped": {service.Stopped}, "overdue": {service.StoppedOverdue},
	"cut": {service.Disconnecting}, "back": {service.Reconnected}, "heldup": {service.HeldUp}, "heavy": {service.Weighed},
	"dbkill": {service.KillingDatabase}, "dbback": {service.DatabaseBack}, "publishing": {service.Publishing},
	"putoff": {service.PutOff}, "paused": {service.Paused}, "resuming": {service.Resuming}, "heldback": {service.HeldBack},
}

// scripted makes a history in which processes 1 and 2 are ready, the jobs are
// published, and then each "word process [job [step [attempt]]]" of the script happens.
func scripted(t *testing.T, queue string, jobs []service.Job, script string) *history {
	h := &history{setup: newSetup(queueTypeNamed(queue), bus.Quorum, 1), survivors: []int32{1, 2}}
	h.add(service.Record{Event: service.Ready, Process: 1}, service.Record{Event: service.Ready, Process: 2})
	for i, j := range jobs {
		j.ID = int32(i + 1)
		h.jobs = append(h.jobs, j)
		h.add(service.Record{Event: service.Publishing, Job: j.ID})
	}
	for line := range strings.SplitSeq(strings.TrimSuffix(script, ";"), ";") {
		words := strings.Fields(line)
		numbers := [4]int32{2: 1, 3: 1}
		for i, word := range words[1:] {
			n, err := strconv.ParseInt(word, 10, 32)
			must(t, err)
			numbers[i] = int32(n)
		}
		for _, e := range scriptWords[words[0]] {
			h.add(service.Record{Event: e, Process: numbers[0], Job: numbers[1], Step: numbers[2], Attempt: numbers[3], MiB: 100})
		}
	}
	return h
}

func TestASeedGivesOneDraw(t *testing.T) {
	for seed := range uint64(100) {
		if a, b := newDraw(seed, faultTypes), newDraw(seed, faultTypes); a.String() != b.String() {
			t.Errorf("got first\n%v\nand then\n%v", a, b)
		}
	}
}

// The seeds that run by default are few, so a new row must not push an old one out of them unseen.
func TestTheDefaultSeedsDrawEveryFault(t *testing.T) {
	for broker, types := range map[string][]faultType{"RabbitMQ": faultTypes, "the test bus": testbusFaultTypes()} {
		drawn := map[string]bool{}
		for i := range uint64(defaultDraws) {
			for _, f := range newDraw(defaultSeed+i, types).faults {
				drawn[f.name] = true
			}
		}
		for _, f := range types {
			if !drawn[f.name] {
				t.Errorf("no default seed draws %q on %s; change defaultSeed or defaultDraws", f.name, broker)
			}
		}
	}
}
