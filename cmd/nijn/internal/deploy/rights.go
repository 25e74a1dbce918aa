package deploy

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/contract"
	"github.com/nijn/nijn/internal/model/description"
	"github.com/nijn/nijn/internal/sidequeue"
)

const (
	// defaultExchange is the name under which the broker checks the exchange "".
	defaultExchange = "amq.default"
	// The random parts of names, as the host and the driver make them.
	instanceID = `[a-z2-7]{12}`
	replyID    = `[A-Z2-7]{26}`
)

// right is a set of regular expressions, each for one whole name.
type right map[string]bool

func (r right) pattern() string {
	if len(r) == 0 {
		return "^$"
	}
	return "^(" + strings.Join(slices.Sorted(maps.Keys(r)), "|") + ")$"
}

func grant(expression string, to ...right) {
	for _, r := range to {
		r[expression] = true
	}
}

type rights struct {
	service
	configure, write, read right
}

func rightsOf(s service) rights {
	r := rights{s, right{}, right{}, right{}}
	for _, e := range s.Topology.Exchanges {
		grant(r.name(e.Name), r.configure)
	}
	for _, q := range s.Topology.Queues {
		r.declare(q)
	}
	for _, q := range s.Consumes {
		r.consume(q)
	}
	for _, m := range s.Sends {
		r.send(m)
	}
	if s.Replays {
		grant(r.name(s.auditLog()), r.read)
		r.reachQueues() // a reader marks the end of the stream
	}
	return r
}

func (r rights) name(logical string) string {
	return strings.ReplaceAll(regexp.QuoteMeta(r.names.Full(logical)), regexp.QuoteMeta(description.Instance), instanceID)
}

// direct is the exchange that reaches a queue by its name.
func (r rights) direct() string {
	return regexp.QuoteMeta(cmp.Or(r.names.Direct(), defaultExchange))
}

func (r rights) reachQueues() { grant(r.direct(), r.write) }

// makeQueue allows declaring a queue. Under a prefix, each is bound by its name.
func (r rights) makeQueue(expression string) {
	grant(expression, r.configure)
	if r.Prefix != "" {
		grant(expression, r.write)
		grant(r.direct(), r.configure, r.read)
	}
}

func (r rights) declare(q bus.Queue) {
	if q.Existing {
		return
	}
	r.makeQueue(r.name(q.Name))
	for _, b := range q.Bindings {
		grant(r.name(q.Name), r.write)
		r.use(b.Exchange, r.read)
	}
	if q.Delay > 0 {
		// The broker checks that the declarer could move the messages itself.
		grant(r.name(q.Name), r.read)
		grant(r.name(q.Target), r.read)
		r.reachQueues()
	}
	for _, side := range []string{q.Front, q.Position, q.Lock, q.Marks} {
		if side != "" {
			grant(r.name(side), r.read)
			r.reachQueues()
		}
	}
}

// use allows an exchange. The bus's own is declared by whoever comes first.
func (r rights) use(exchange string, as right) {
	grant(r.name(exchange), as)
	if exchange == r.Exchange.Name {
		grant(r.name(exchange), r.configure)
	}
}

// consume leaves out reading the error queue: a service only puts messages there.
func (r rights) consume(q description.Queue) {
	grant(r.name(q.Name), r.read)
	_, parks := r.Topology.Queue(sidequeue.Error(strings.TrimSuffix(q.Name, "."+description.Instance)))
	own, _ := r.Topology.Queue(q.Name)
	renews := own.Kind == bus.Quorum // a message that keeps coming back is replaced by a copy
	if parks || renews || slices.ContainsFunc(q.Handlers, func(h description.Handler) bool { return h.Kind == contract.Command }) {
		r.reachQueues()
	}
}

func (r rights) send(m description.Send) {
	if m.Exchange == "" {
		r.reachQueues()
	} else {
		r.use(m.Exchange, r.write)
	}
	// With no prefix a reply comes by direct reply-to, which takes no right.
	if m.Kind == contract.Command && r.Prefix != "" {
		replies := r.name("nijn.reply.") + replyID
		r.makeQueue(replies)
		grant(replies, r.read)
	}
}
