package outbox

import (
	"context"
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// drawer makes messages of every kind that can go on the wire.
type drawer struct{ *rand.Rand }

func pick[T any](d drawer, from ...T) T { return from[d.IntN(len(from))] }

func (d drawer) text() (s string) {
	for range d.IntN(5) {
		s += pick(d, "a", "é", "\x00", "\xff", "\xc3", `"\`, "\u2028", "<&>", "\uFFFD", "😀", "\xed\xa0\x80")
	}
	return s
}

func (d drawer) time() time.Time {
	return time.Unix(pick(d, 0, -1, 1_700_000_000, 1<<40, d.Int64N(1<<33)), 0)
}

func (d drawer) value(depth int) any {
	n := d.Int64() - d.Int64()
	if depth < 3 && d.IntN(6) == 0 {
		return pick[any](d, d.headers(depth+1), []any{}, []any{d.value(depth + 1), d.value(depth + 1)})
	}
	return pick[any](d, nil, true, false, d.text(), []byte("b"+d.text()), n, int(n), int32(n), int16(n), int8(n), uint32(n), uint16(n), uint8(n),
		d.NormFloat64(), math.MaxFloat64, math.SmallestNonzeroFloat64, d.Float32(), d.time(), bus.Decimal{Scale: uint8(n), Value: int32(n)})
}

func (d drawer) headers(depth int) bus.Headers {
	h := bus.Headers{}
	for range d.IntN(6) {
		h[d.text()] = d.value(depth)
	}
	return h
}

func (d drawer) message() bus.Message {
	return bus.Message{
		RoutingKey: "seen", Name: d.text(), ID: d.text(), CorrelationID: d.text(), ReplyTo: d.text(), Timestamp: pick(d, d.time(), time.Time{}),
		Expiration: pick(d, "", strconv.Itoa(1e9+d.IntN(1e9))), Transient: pick(d, true, false), ContentType: d.text(), ContentEncoding: d.text(),
		AppID: d.text(), UserID: d.text(), Priority: uint8(d.Uint32()), Headers: d.headers(0), Body: []byte("b" + d.text()),
	}
}

func TestAMessageComesOutAsItWentIn(t *testing.T) {
	inMemory(t, drivers, 4, func(t *testing.T, r *rig) {
		const seed, count = 1, 400
		ctx, d := t.Context(), drawer{rand.New(rand.NewPCG(seed, 0))}
		sent, carriers := make([]bus.Message, count), make([]publisher.Message, count)
		for i := range sent {
			sent[i], carriers[i] = d.message(), noted{}
		}
		box, _ := r.start(hostbuilder.New())
		r.Put(sent...)
		hosttest.Must(t, r.within(ctx, box, func(p *publisher.Publisher) error {
			return p.With(publisher.Use(func(ctx context.Context, msgs []bus.Message, next func(context.Context) error) error {
				copy(msgs, sent)
				return next(ctx)
			})).Publish(ctx, carriers...)
		}))
		r.wait()
		got := r.Bus.(*testbus.Bus).Queue("seen").Messages()
		hosttest.Equal(t, "messages", len(got), 2*count)
		for i, direct := range got[:count] {
			if relayed := got[count+i]; !reflect.DeepEqual(relayed, direct) {
				t.Fatalf("message %d of seed %d came out as\n%#v, want\n%#v", i, seed, relayed, direct)
			}
		}
	})
}

func FuzzDecode(f *testing.F) {
	d := drawer{rand.New(rand.NewPCG(2, 0))}
	for range 20 {
		m := d.message()
		text, _ := encode(&m, false)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, task, err := decode(text, nil)
		if err != nil || m.Check(1) != nil {
			return
		}
		again, err := encode(&m, task)
		hosttest.Must(t, err)
		back, _, err := decode(again, nil)
		hosttest.Must(t, err)
		m.Headers, back.Headers = nil, nil // a time's zone is not kept
		hosttest.Equal(t, "properties", back, m)
	})
}
