package minornijn_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

func TestEitherSideStartsFirst(t *testing.T) {
	for _, first := range []string{"CSharp", "Go"} {
		t.Run(first, func(t *testing.T) {
			p := newPeer(t)
			if first == "CSharp" {
				p.eventQueue("desk")
				p.commandQueue("extend")
			}
			_, events := p.startDesk()
			p.eventQueue("desk")
			p.commandQueue("extend")

			p.send("library", "loan.made", `{"Books":2.0,"Period":"01:00:00"}`, amqp.Publishing{Type: "LoanEvent", CorrelationId: "c"})
			got := hosttest.Receive(t, events)
			hosttest.Equal(t, "the event", got.LoanEvent, LoanEvent{Books: 2, Period: time.Hour})
			hosttest.Equal(t, "its time", got.Time.UnixNano(), stamp.UnixNano())

			reply := p.call(`{"Days":2}`)
			if reply.Type == "" || strings.Contains(reply.Type, "Exception") || string(reply.Body) != `"2.00:00:00"` {
				t.Errorf("the reply is %q %s, want a success with a TimeSpan", reply.Type, reply.Body)
			}
		})
	}
}

func TestEventReachesCSharpAndGo(t *testing.T) {
	p := newPeer(t)
	h, events := p.startDesk()
	p.eventQueue("theirs")
	pub := h.Publisher().With(publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
		msgs[0].Headers["n"] = []any{bus.Headers{"deep": uint16(7)}}
		return next(ctx)
	}))
	hosttest.Must(t, pub.Publish(t.Context(), LoanEvent{Books: 1, Period: time.Minute}))

	d, inGo := hosttest.Receive(t, p.read("theirs")), hosttest.Receive(t, events)
	hosttest.Equal(t, "the stamp", d.Timestamp.Unix(), inGo.Time.UnixMilli())
	hosttest.Equal(t, "the exact time", d.Headers[bus.HeaderTime], any(inGo.Time.UnixNano()))
	hosttest.Equal(t, "the header", d.Headers["n"].([]any)[0].(amqp.Table)["deep"], any(int64(7)))
	hosttest.Equal(t, "the body", string(d.Body), fmt.Sprintf(
		`{"Books":1,"Period":"00:01:00","RoutingKey":"loan.made","Timestamp":%d,"CorrelationId":%q}`, d.Timestamp.Unix(), d.CorrelationId))

	err := pub.With(publisher.Topic("loan.averylongwordindeed-x")).Publish(t.Context(), LoanEvent{})
	hosttest.Mentions(t, err, "could stall")
}

func TestRetriedAndParkedCopyStaysReadable(t *testing.T) {
	p := newPeer(t)
	p.eventQueue("desk")
	_, events := p.startDesk()
	p.send("library", "loan.made", `{"Books":0.0}`, amqp.Publishing{Type: "LoanEvent", Headers: amqp.Table{"n": uint8(1)}})
	for attempt := 1; attempt <= 2; attempt++ {
		got := hosttest.Receive(t, events)
		hosttest.Equal(t, "the attempt", got.Attempt, attempt)
		hosttest.Equal(t, "its time", got.Time.UnixNano(), stamp.UnixNano())
	}
	parked := hosttest.Receive(t, p.read("desk.error"))
	hosttest.Equal(t, "the parked body", string(parked.Body), `{"Books":0.0}`)
	hosttest.Equal(t, "its stamp", parked.Timestamp.Unix(), stamp.UnixMilli())
	hosttest.Equal(t, "its header", parked.Headers["n"], any(int64(1)))
}

func TestGoErrorReachesCSharpAndGo(t *testing.T) {
	p := newPeer(t)
	h, _ := p.startDesk()
	reply := p.call(`{"Days":8}`)
	hosttest.Equal(t, "the type", reply.Type, "TooLongException")
	var got map[string]json.RawMessage
	hosttest.Must(t, json.Unmarshal(reply.Body, &got))
	for key, want := range map[string]string{
		"ClassName": `"Library.TooLongException"`, "Message": `"extend: too long, EOF"`, "Most": `"01:00:00"`,
		"InnerException": "null", "HelpURL": "null", "StackTraceString": "null", "RemoteStackTraceString": "null",
		"RemoteStackIndex": "0", "HResult": "-2146233088", "Source": "null",
	} {
		hosttest.Equal(t, key, string(got[key]), want)
	}

	_, err := publisher.Send(t.Context(), h.Publisher(), ExtendCommand{Days: 8})
	if e, ok := errors.AsType[*tooLong](err); !ok || e.Most != time.Hour || !errors.Is(err, io.EOF) || err.Error() != "extend: too long, EOF" {
		t.Errorf("a Go caller gets %#v, want the whole chain", err)
	}
}

func TestGoCallsCSharp(t *testing.T) {
	p := newPeer(t)
	h, _ := p.startDesk()
	p.commandQueue("theirs")
	commands := p.read("theirs")
	ask := func(replyType, body string) (result time.Duration, err error) {
		done := make(chan struct{})
		hosttest.Must(t, publisher.SendFunc(t.Context(), h.Publisher().With(publisher.Queue("theirs")), ExtendCommand{Days: 1},
			func(r time.Duration, e error) { result, err = r, e; close(done) }))
		d := hosttest.Receive(t, commands)
		if d.Type != "ExtendCommand" || !strings.HasPrefix(string(d.Body), `{"Days":1,"RoutingKey":"theirs","Timestamp":`) {
			t.Errorf("C# gets %q %s, want the command with its members", d.Type, d.Body)
		}
		p.send("", d.ReplyTo, body, amqp.Publishing{Type: replyType, CorrelationId: d.CorrelationId})
		<-done // the command's timeout bounds this
		return result, err
	}
	if got, err := ask("Task`1", `"00:00:05"`); err != nil || got != 5*time.Second {
		t.Errorf("Send = %v, %v; want 5s", got, err)
	}
	_, err := ask("TooLongException", `{"ClassName":"Library.TooLongException","Message":"no","Most":"00:10:00"}`)
	if e, ok := errors.AsType[*tooLong](err); !ok || e.Most != 10*time.Minute {
		t.Errorf("Send fails with %#v, want the registered error", err)
	}

	hosttest.Must(t, h.Publisher().With(publisher.Queue("theirs")).Publish(t.Context(), Remind{}))
	if d := hosttest.Receive(t, commands); d.ReplyTo == "" || d.CorrelationId == "" {
		t.Errorf("a task has reply_to %q and correlation_id %q; C# stalls without either", d.ReplyTo, d.CorrelationId)
	}
}

func TestCommandQueueExistsOnlyWhileConsumed(t *testing.T) {
	p := newPeer(t)
	h, err := p.builder().AddListeners(listener.Of[desk]()).CreateHost()
	hosttest.Must(t, err)
	defer h.Close()
	hosttest.Must(t, h.RegisterListeners(t.Context()))
	if _, err := publisher.Send(t.Context(), h.Publisher(), ExtendCommand{}); !errors.Is(err, publisher.ErrNoRoute) {
		t.Errorf("Send before the host listens = %v, want ErrNoRoute", err)
	}
}

type orderedDesk struct {
	_ listener.Queue `queue:"ledger" ordered:"true"`
	_ listener.Topic[LoanEvent]
}

func (*orderedDesk) OnLoan(LoanEvent) {}

func TestOrderedQueueIsRefused(t *testing.T) {
	_, err := newPeer(t).builder().AddListeners(listener.Of[orderedDesk]()).Start()
	hosttest.Mentions(t, err, `"ledger" is ordered`, "NIJN_COMPAT")
}
