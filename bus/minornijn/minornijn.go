// Package minornijn lets nijn services run beside C# services that use Minor.Nijn.
//
// A service sets NIJN_COMPAT=minor-nijn and does not import this package. A
// program that opens a driver itself passes its settings through [Settings],
// and the driver through [Wrap].
//
// The profile changes only what is on the wire. docs/minor-nijn.md lists that,
// and its limits.
package minornijn

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn/internal/dotneterror"
	"github.com/nijn/nijn/bus/minornijn/internal/dotnetjson"
	"github.com/nijn/nijn/internal/envelope"
)

// Settings returns s as a driver must be opened with it: an exchange that is
// not durable, and a codec for the JSON of .NET.
func Settings(s bus.Settings) bus.Settings {
	s.Exchange.Transient = true
	s.Codec = dotnetjson.Codec{}
	return s
}

// Wrap returns b with Minor.Nijn's topology and message format. Open b with
// [Settings]. Closing the result closes b. Wrapping twice changes nothing.
func Wrap(b bus.Bus) bus.Bus {
	if _, wrapped := b.(*profile); wrapped {
		return b
	}
	p := &profile{Bus: b, settings: Settings(b.Settings())}
	p.open, p.shut = context.WithCancel(context.Background())
	p.noteExchanges(p.settings.Exchange)
	return p
}

type profile struct {
	bus.Bus
	settings  bus.Settings
	open      context.Context // ends the consumers' relays
	shut      context.CancelFunc
	exchanges sync.Map // each declared one's name to its bus.Exchange
}

func (p *profile) Settings() bus.Settings { return p.settings }

func (p *profile) Close() error {
	defer p.shut()
	return p.Bus.Close()
}

func (p *profile) Publish(ctx context.Context, msgs ...bus.Message) error {
	out := make([]bus.Message, len(msgs))
	for i, m := range msgs {
		if m.Exchange == "" && m.ReplyTo == "" {
			m.ReplyTo = nobody
		}
		var err error
		if out[i], err = p.outgoing(m); err != nil {
			return err
		}
	}
	return p.Bus.Publish(ctx, out...)
}

func (p *profile) Call(ctx context.Context, request bus.Message) (bus.Message, error) {
	request, err := p.outgoing(request)
	if err != nil {
		return bus.Message{}, err
	}
	reply, err := p.Bus.Call(ctx, request)
	if err != nil {
		return reply, err
	}
	if reply.Name != envelope.ReplyName && dotneterror.Is(reply.Name) {
		reply.Name, reply.Body = envelope.ReplyName, dotneterror.ToEnvelope(reply.Name, reply.Body)
	}
	return incoming(reply), nil
}

// A C# caller sends before it is sure to be listening, and so can miss a reply
// that comes at once. It is known by its reply queue, which the broker named.
const (
	brokerNamed = "amq.gen-"
	headStart   = 5 * time.Millisecond
)

func (p *profile) Reply(ctx context.Context, replyTo string, reply bus.Message) error {
	switch reply.Name {
	case envelope.ReplyName:
		reply.Name, reply.Body = dotneterror.FromEnvelope(reply.Body)
	case "":
		reply.Name = "Object" // C# throws on a reply with no type
	}
	reply.Timestamp, reply.Headers = inMilliseconds(sentAt(&reply)), signed(reply.Headers)
	if strings.HasPrefix(replyTo, brokerNamed) {
		select {
		case <-time.After(headStart):
		case <-ctx.Done():
		}
	}
	return p.Bus.Reply(ctx, replyTo, reply)
}
