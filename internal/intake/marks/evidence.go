package marks

import (
	"slices"
	"time"
)

const (
	// aloneAfter is how many processes die with a message in hand before it runs alone.
	aloneAfter = 2
	// lethalAfter is how many then die with it running alone before it is parked.
	lethalAfter = 2
)

// Finding is what the marks of other processes say of one message.
type Finding struct {
	// Deaths counts the processes that died with it in hand, and Strikes those that had it running alone.
	Deaths, Strikes int
	// Handled names the handlers that had succeeded when a process stopped cleanly, or left a note.
	Handled []string
	// NotBefore, if set, is the time until which a process has put it off.
	NotBefore time.Time
}

// addNotes keeps, of each message, the furthest that any process has got.
func addNotes(findings map[Key]Finding, records map[string]record) {
	for key, f := range findings {
		for _, r := range records {
			n := r.Notes[key]
			if len(n.Handled) > len(f.Handled) {
				f.Handled = n.Handled
			}
			if n.NotBefore.After(f.NotBefore) {
				f.NotBefore = n.NotBefore
			}
		}
		findings[key] = f
	}
}

// Suspect reports whether the message is to run alone, or is lethal.
func (f Finding) Suspect() bool { return f.Deaths >= aloneAfter || f.Strikes > 0 }

// Lethal reports whether the message is to be parked without being run.
func (f Finding) Lethal() bool { return f.Strikes >= lethalAfter }

// weigh returns the findings on keys, and the processes whose marks made any of them a suspect.
func weigh(others map[string]record, program string, keys []Key) (map[Key]Finding, []string) {
	findings, struck := make(map[Key]Finding, len(keys)), map[Key]bool{}
	for _, key := range keys {
		findings[key] = Finding{}
	}
	for _, r := range others {
		if r.Program == program && r.Alone != "" {
			struck[r.Alone] = true
		}
	}
	// A message that has killed on its own explains each death that it was at.
	// For its neighbours, all of those together count as one.
	blamed, excused := map[string][]Key{}, map[Key]bool{}
	for process, r := range others {
		for key, handled := range r.Handled {
			if f, ok := findings[key]; ok && len(handled) > len(f.Handled) {
				f.Handled = handled
				findings[key] = f
			}
		}
		if r.Program != program {
			continue
		}
		explained := slices.ContainsFunc(r.InHand, func(key Key) bool { return struck[key] })
		for _, key := range r.InHand {
			f, asked := findings[key]
			if !asked || explained && !struck[key] && excused[key] {
				continue
			}
			if f.Deaths++; r.Alone == key {
				f.Strikes++
			}
			findings[key], blamed[process], excused[key] = f, append(blamed[process], key), excused[key] || explained
		}
	}
	var witnesses []string
	for process, keys := range blamed {
		if slices.ContainsFunc(keys, func(key Key) bool { return findings[key].Suspect() }) {
			witnesses = append(witnesses, process)
		}
	}
	return findings, witnesses
}
