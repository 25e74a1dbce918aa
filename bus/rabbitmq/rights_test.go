package rabbitmq_test

import (
	"errors"
	"fmt"
	"net/url"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

func TestAMessageWithoutTheRightFailsAlone(t *testing.T) {
	t.Parallel()
	node, vhost := rabbittest.Shared(t), rabbittest.URL(t)
	user := node.NewUserWith(t, vhost, ".*", `^(nijn|amq\.default|q)$`, ".*")
	u, err := url.Parse(user)
	must(t, err)
	must(t, node.API(t.Context(), "PUT", "topic-permissions"+u.Path+"/"+u.User.Username(),
		map[string]string{"exchange": "nijn", "write": "^open", "read": ".*"}, nil))
	r := newRig(t, user, bus.Settings{})
	q := classic("q")
	q.Bindings = []bus.Binding{{Exchange: "nijn", Pattern: "#"}}
	c := r.consume(q)

	// Nothing tells of a topic permission until it has refused a key.
	must(t, r.Publish(r.ctx, bus.Message{Exchange: "nijn", RoutingKey: "open"}))
	r.next(c).Ack()
	r.fails("Publish", r.Publish(r.ctx, bus.Message{Exchange: "nijn", RoutingKey: "secret"}), bus.ErrRefused, "topic 'secret'")

	for cause, bad := range map[string]bus.Message{
		"exchange 'amq.direct'": {Exchange: "amq.direct", RoutingKey: "q"},
		"user_id":               {RoutingKey: "q", UserID: "another"},
		"topic 'secret.2'":      {Exchange: "nijn", RoutingKey: "secret.2"},
	} {
		called := r.startCall(bus.Message{RoutingKey: "q", CorrelationID: "good", Transient: true})
		request := r.next(c)

		r.fails("Publish", r.Publish(r.ctx, bus.Message{Exchange: "nijn", RoutingKey: "open", ID: "in a bad batch"}, bad), bus.ErrRefused, cause)
		bad.CorrelationID = "bad"
		for _, bad.Transient = range []bool{true, false} {
			err := <-r.startCall(bad)
			if r.fails("Call", err, bus.ErrRefused, cause); errors.Is(err, bus.ErrUnknownOutcome) {
				t.Errorf("Call = %v, want a known outcome", err)
			}
		}

		must(t, errors.Join(r.answer(request), <-called))
		must(t, r.Publish(r.ctx, bus.Message{Exchange: "nijn", RoutingKey: fmt.Sprint("open.", len(cause)), ID: "good"}))
		d := r.next(c)
		if d.Ack(); d.ID != "good" {
			t.Errorf("message %q was stored, want only the good one", d.ID)
		}
	}
	r.keptItsConnections()
}
