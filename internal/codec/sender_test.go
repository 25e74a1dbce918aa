package codec_test

import (
	"crypto/rand"
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/publisher"
)

var sentAt = time.Unix(1_750_000_000, 999_999_999)

// fromNijn gives m the properties with which a publisher's message arrives.
func fromNijn(m bus.Message) bus.Message {
	m.Name, m.ID, m.Timestamp, m.Headers = "note", "1", sentAt.Truncate(time.Second), bus.Headers{bus.HeaderTime: sentAt.UnixNano()}
	return m
}

func nijnsReply(text string) bus.Message {
	return bus.Message{Name: "nijn.Reply", AppID: "nijn", ContentType: "application/json", Body: []byte(text)}
}

func TestOnlyNijnsOwnMessagesGoUnchecked(t *testing.T) {
	const exempt, checked = "Text:}", `members ["other"]`
	for _, tc := range []struct {
		want   string
		change func(*bus.Message)
	}{
		{exempt, func(*bus.Message) {}},
		{exempt, func(m *bus.Message) { m.Timestamp = sentAt }},
		{exempt, func(m *bus.Message) { m.Timestamp = time.Unix(sentAt.UnixMilli(), 0) }},
		{exempt, func(m *bus.Message) { *m, _ = m.Forward("q", bus.Headers{bus.HeaderAttempts: int64(1), "tenant": "a"}) }},
		{checked, func(m *bus.Message) { m.Name = "" }},
		{checked, func(m *bus.Message) { m.ID = "" }},
		{checked, func(m *bus.Message) { m.Timestamp = time.Time{} }},
		{checked, func(m *bus.Message) { m.Timestamp = m.Timestamp.Add(time.Second) }},
		{checked, func(m *bus.Message) { m.AppID = "spring" }},
		{checked, func(m *bus.Message) { m.Headers["__TypeId__"] = "com.shop.Note" }},
	} {
		m := fromNijn(body("application/json", "", `{"other":1}`))
		tc.change(&m)
		expect[note](t, nil, m, tc.want)
	}
}

// oneByte writes a small number as MessagePack does.
type oneByte struct{ labelled }

func (oneByte) Unmarshal(data []byte, v any) error {
	*v.(*int) = int(data[0])
	return nil
}

func TestNijnsReplyIsInTheCodecOfItsCommand(t *testing.T) {
	bodies := codec.New(bus.Settings{Codec: oneByte{labelled{contentType: "application/msgpack"}}})
	for want, reply := range map[int]bus.Message{'5': nijnsReply("5"), '6': {Name: "nijn.Reply", ContentType: "application/json", Body: []byte("6")}, 5: body("application/json", "", "5")} {
		var got int
		if err := bodies.ReadReply(&reply, codec.ResultOf(reflect.TypeFor[int](), ""), &got); err != nil || got != want {
			t.Errorf("got %d, %v, want %d", got, err, want)
		}
	}
}

// defaulted has a default that is always the same, and one that never is.
type defaulted struct {
	publisher.DomainEvent
	Cents        int
	Currency, ID string
}

func (d *defaulted) UnmarshalJSON(text []byte) error {
	type plain defaulted
	d.Currency, d.ID = "EUR", "made"+rand.Text()
	return json.Unmarshal(text, &struct {
		*plain
		Alias *int `json:"amount"`
	}{(*plain)(d), &d.Cents})
}

func TestADefaultDoesNotCountAsFilled(t *testing.T) {
	expect[defaulted](t, nil, body("", "", `{"amount_cents":5}`), `members ["amount_cents"]`)
	expect[defaulted](t, nil, body("", "", `{"amount":5}`), "Cents:5 Currency:EUR")
	expect[defaulted](t, nil, body("", "", `{"currency":"EUR"}`), "Cents:0 Currency:EUR")
}
