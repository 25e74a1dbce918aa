package host_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

// gobCodec has only the two methods of bus.Codec.
type gobCodec struct{}

func (gobCodec) Marshal(v any) ([]byte, error) {
	if e, ok := v.(counted); ok {
		v = e.N // gob refuses the embed, which has no exported field
	}
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(v)
	return out.Bytes(), err
}

func (gobCodec) Unmarshal(body []byte, v any) error {
	if e, ok := v.(*counted); ok {
		v = &e.N
	}
	return gob.NewDecoder(bytes.NewReader(body)).Decode(v)
}

type labelledGob struct{ gobCodec }

func (labelledGob) ContentType() string { return "application/x-gob" }

type counted struct {
	publisher.DomainCommand[struct{}] `queue:"counter"`
	N                                 int
}

type counter struct {
	_   listener.Command[counted]
	Spy *spy `inject:""`
}

func (l *counter) Count(ctx context.Context, c counted) error {
	return l.Spy.ran(ctx, "count", fmt.Sprint(c.N))
}

func TestABusWithACodecOfItsOwn(t *testing.T) {
	t.Parallel()
	for want, own := range map[string]bus.Codec{"application/x-gob": labelledGob{}, "application/octet-stream": gobCodec{}} {
		e, s := hosttest.InMemory(t, testbus.WithSettings(bus.Settings{Codec: own})), newSpy(t, nil)
		b, h := e.Bus.(*testbus.Bus), e.Start(serve[counter](s))
		_, err := publisher.Send(t.Context(), h.Publisher(), counted{N: 7})
		hosttest.Must(t, err)
		hosttest.Equal(t, "published", testbus.Published[counted](b), []counted{{N: 7}})
		sent := testbus.Published[bus.Message](b)[0]
		hosttest.Equal(t, "content type", sent.ContentType, want)

		// Earlier versions called every body JSON, and such messages may still be waiting.
		e.Put(bus.Message{RoutingKey: "counter", ID: "1", ContentType: "application/json", Headers: bus.Headers{bus.HeaderTime: int64(1)}, Body: sent.Body})
		s.expect("count:7", "count:7")
	}
}
