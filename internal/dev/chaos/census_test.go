package chaos

import (
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/internal/sidequeue"
)

// heapAllowance covers buffers that have grown, and what the runtime keeps of
// ended goroutines. In the long form it is about 10 bytes an event.
const heapAllowance = 1 << 20

// census counts what could leak.
type census struct {
	survivors           []vitals
	channels, consumers int
}

func (r *run) census() census {
	var c census
	for _, row := range r.list("list_channels", "consumer_count") {
		c.channels++
		c.consumers += number(r.t, row[0])
	}
	for _, a := range []*actor{r.caller, r.services[0]} {
		c.survivors = append(c.survivors, r.vitals(a))
	}
	return c
}

func (c census) backAt(start census) bool {
	return c.channels == start.channels && c.consumers == start.consumers &&
		slices.EqualFunc(c.survivors, start.survivors, func(now, then vitals) bool {
			return now.goroutines <= then.goroutines && now.heap <= then.heap+heapAllowance
		})
}

func (r *run) checkLeaks(start census) {
	var end census
	if !r.eventually(func() bool { end = r.census(); return end.backAt(start) }) {
		r.t.Error("goroutines, heap, channels or consumers are not back at their starting counts")
	}
	r.t.Logf("broker: channels %d -> %d, consumers %d -> %d", start.channels, end.channels, start.consumers, end.consumers)
	for i, name := range []string{"caller", "service"} {
		then, now := start.survivors[i], end.survivors[i]
		r.t.Logf("%s: goroutines %d -> %d, heap %d -> %d KiB", name, then.goroutines, now.goroutines, then.heap>>10, now.heap>>10)
	}
}

// queued counts the messages in the error queues, and in all the others but the marks, which keep an entry.
func (r *run) queued() (parked, waiting int) {
	for _, row := range r.list("list_queues", "name", "messages") {
		if n := number(r.t, row[1]); strings.HasSuffix(row[0], ".error") {
			parked += n
		} else if !strings.HasSuffix(row[0], sidequeue.Marks("")) {
			waiting += n
		}
	}
	return parked, waiting
}

// leader returns the node that leads the events' queue, once all nodes hold a copy.
func (r *run) leader() (leader *rabbittest.Node) {
	r.await("the queue to have a leader, and a member on each node", func() bool {
		for _, row := range r.list("list_queues", "name", "leader", "online") {
			i := slices.IndexFunc(r.nodes, func(n *rabbittest.Node) bool { return n.Name() == row[1] })
			if row[0] == "events" && i >= 0 && strings.Count(row[2], "@") == len(r.nodes) {
				leader = r.nodes[i]
			}
		}
		return leader != nil
	})
	return leader
}

func (r *run) list(args ...string) (rows [][]string) {
	r.t.Helper()
	out, err := r.nodes[0].Ctl(r.t.Context(), append(args, "--silent")...)
	must(r.t, err)
	for line := range strings.Lines(out) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows
}
