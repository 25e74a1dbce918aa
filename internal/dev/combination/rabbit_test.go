package combination

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/combination/actor/service"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/proxytest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/publisher"
)

// rabbit is a vhost of its own, on which instances are processes.
type rabbit struct {
	t       *testing.T
	node    *rabbittest.Node
	url     string
	setup   setup
	program string // what the next instance runs
	sender  *host.MicroserviceHost

	errorQueue <-chan amqp.Delivery // nil while it is not being read
	seen       []parking
}

func newRabbit(t *testing.T, node *rabbittest.Node, s setup, program string) *rabbit {
	r := &rabbit{t: t, node: node, url: node.NewVhost(t), setup: s, program: program}
	if s.deliveryLimit {
		must(t, node.API(t.Context(), http.MethodPut, "policies/"+strings.TrimPrefix(r.url, node.URL())+"/limit", map[string]any{
			"pattern": `^(?!.*\.error$)`, "apply-to": "queues", "definition": map[string]int{"delivery-limit": 5},
		}, nil))
	}
	var err error
	r.sender, err = r.builder().Start()
	must(t, err)
	t.Cleanup(func() { must(t, r.sender.Close()) })
	return r
}

func (r *rabbit) builder() *hostbuilder.Builder {
	b := hostbuilder.New().WithURL(r.url).WithLogger(slog.New(slog.DiscardHandler))
	if r.setup.prefix != "" {
		b.WithPrefix(r.setup.prefix)
	}
	return b
}

func (r *rabbit) publisher() *publisher.Publisher { return r.sender.Publisher() }

func (r *rabbit) start(c service.Config) instance {
	config, err := json.Marshal(c)
	must(r.t, err)
	proxy, url := proxytest.For(r.t, r.url)
	env := []string{"NIJN_URL=" + url}
	if r.setup.prefix != "" {
		env = append(env, "NIJN_PREFIX="+r.setup.prefix)
	}
	p := proctest.Start(r.t, r.program, env, string(config))
	return &process{p, proxy, p.Expect(`probes at (\S+)\n`)[1]}
}

// parked reads the error queue without acknowledging, so that a broker kill loses none of it.
func (r *rabbit) parked() []parking {
	if r.errorQueue == nil {
		var err error
		ch := r.channel()
		must(r.t, ch.Qos(1000, 0, false))
		r.errorQueue, err = ch.Consume(r.setup.onBroker(".error"), "", false, false, false, false, nil)
		must(r.t, err)
	}
	for {
		select {
		case d, ok := <-r.errorQueue:
			if !ok {
				r.t.Fatal("the broker ended the test's own consumer of the error queue")
			}
			if p := readParking(r.t, d.Body, bus.Headers(d.Headers)); !slices.Contains(r.seen, p) {
				r.seen = append(r.seen, p)
			}
		default:
			return r.seen
		}
	}
}

// waiting counts the messages that are ready in a side queue.
func (r *rabbit) waiting(suffix string) int { return r.waitingIn(r.setup.onBroker(suffix)) }

func (r *rabbit) waitingIn(queue string) int {
	ch := r.channel()
	q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
	must(r.t, err)
	return q.Messages
}

func (r *rabbit) channel() *amqp.Channel {
	conn, err := amqp.Dial(r.url)
	must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() }) // fails if the broker was killed
	ch, err := conn.Channel()
	must(r.t, err)
	return ch
}

func (r *rabbit) killAndRestart() {
	r.node.Kill()
	r.errorQueue = nil
	must(r.t, r.node.Restart(r.t.Context()))
}
