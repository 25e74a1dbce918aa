package bustest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/topic"
)

var routingPromises = []promise{
	{"DefaultExchange", "with no exchange, a message goes straight to the queue that its key names", func(r *rig) {
		named, bound := classic("named"), classic("bound", "#")
		r.declare(named, bound)
		r.publish(to(named, "1")...)
		r.holds(named, "1")
		r.holds(bound)
	}},
	{"OneCopyPerQueue", "every queue on the route stores a message once, however many of its bindings match", func(r *rig) {
		many, one := classic("many", "#", "a.*", "a.b"), quorum("one", "a.b")
		r.declare(many, one)
		r.publish(event("a.b"), event("c"))
		r.holds(many, "a.b", "c")
		r.holds(one, "a.b")
	}},
	{"DirectExchange", "on a direct exchange the whole key must be equal", func(r *rig) {
		r.routes(bus.Direct, "a.*")
	}},
	{"FanoutExchange", "on a fanout exchange every binding matches", func(r *rig) {
		r.routes(bus.Fanout, "a.b", "a.*", "c")
	}},
	{"TopicExchange", "a topic exchange routes by words, exactly as the host's own matcher does", checkRandomTopics},
}

// routes checks which of three keys reach a queue that is bound by a.*.
func (r *rig) routes(kind bus.ExchangeKind, want ...string) {
	r.t.Helper()
	keys := []string{"a.b", "a.*", "c"}
	q, rest := classic("q"), classic("rest")
	q.Bindings = []bus.Binding{{Exchange: "other", Pattern: "a.*"}}
	var msgs []bus.Message
	for _, key := range keys {
		rest.Bindings = append(rest.Bindings, bus.Binding{Exchange: "other", Pattern: key})
		msgs = append(msgs, bus.Message{Exchange: "other", RoutingKey: key, ID: key})
	}
	r.ok("Declare", r.bus.Declare(r.ctx, bus.Topology{
		Exchanges: []bus.Exchange{{Name: "other", Kind: kind}},
		Queues:    []bus.Queue{q, rest},
	}))
	r.publish(msgs...)
	r.holds(q, want...)
	r.holds(rest, keys...)
}

func checkRandomTopics(r *rig) {
	random := rand.New(rand.NewPCG(2, 7))
	keys := randomTopics(random, 250, 5, "a", "a", "b", "b", "", "A", "ab", "a*", "*", "#")
	patterns := slices.Concat(
		[]string{"#", "*", "a.#", "#.a", "#.#", "#.*.#", "a.#.b", "#.", ".#", "a*"},
		randomTopics(random, 30, 4, "a", "b", "", "*", "*", "#", "#"))

	queues := make([]bus.Queue, len(patterns))
	for i, pattern := range patterns {
		queues[i] = classic("q"+strconv.Itoa(i), pattern)
	}
	msgs := make([]bus.Message, len(keys))
	for i, key := range keys {
		msgs[i] = event(key)
		msgs[i].Transient = true
	}
	r.declare(queues...)
	r.publish(msgs...)
	for i, q := range queues {
		pattern := topic.Compile(patterns[i])
		var want []string
		for _, key := range keys {
			if pattern.Match(key) {
				want = append(want, key)
			}
		}
		equal(r, fmt.Sprintf("the keys that %q takes", patterns[i]), r.rest(r.consume(q), q), want)
	}
}

// randomTopics returns n different texts. It leaves out the empty one and those
// with three # words, on which versions of RabbitMQ disagree.
func randomTopics(random *rand.Rand, n, maxWords int, vocabulary ...string) []string {
	var texts []string
	for len(texts) < n {
		words := make([]string, 1+random.IntN(maxWords))
		for i := range words {
			words[i] = vocabulary[random.IntN(len(vocabulary))]
		}
		text := strings.Join(words, ".")
		if text != "" && strings.Count(text, "#") <= 2 && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}
