package protobuf_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/fx"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
	_ "github.com/nijn/nijn/bus/protobuf"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/host/outbox/outboxtest"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/shoppb"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestMain(m *testing.M) { os.Exit(hosttest.Main(m)) }

type Placed struct {
	publisher.DomainEvent `topic:"order.placed" codec:"protobuf"`
	*shoppb.Order
}

type Pack struct {
	publisher.DomainTask `queue:"pack" codec:"protobuf"`
	Parcel               *shoppb.Order
}

type Charge struct {
	publisher.DomainCommand[*shoppb.Receipt] `queue:"charge" codec:"protobuf" timeout:"1m"`
	*shoppb.Order
}

type Cancel struct {
	publisher.DomainCommand[struct{}] `queue:"cancel" codec:"protobuf" timeout:"1m"`
	*shoppb.Order
}

type orders chan *shoppb.Order

type shop struct {
	_   listener.Queue `queue:"shop"`
	_   listener.Topic[Placed]
	_   listener.Task[Pack]
	_   listener.Command[Charge]
	_   listener.Command[Cancel]
	Got orders `inject:""`
}

func (s *shop) Placed(e Placed) { s.Got <- e.Order }
func (s *shop) Cancel(c Cancel) { s.Got <- c.Order }

func (s *shop) Pack(tasks []*Pack) {
	for _, t := range tasks {
		s.Got <- t.Parcel
	}
}

func (s *shop) Charge(c Charge) *shoppb.Receipt {
	s.Got <- c.Order
	return &shoppb.Receipt{Cents: int32(c.OrderId)}
}

func serve[L any](got orders) *hostbuilder.Builder {
	return hostbuilder.New().AddListeners(listener.Of[L]()).RegisterDependencies(fx.Supply(got))
}

func equal(t *testing.T, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wire(t testing.TB, m proto.Message) []byte {
	body, err := proto.Marshal(m)
	hosttest.Must(t, err)
	return body
}

func fullOrder() *shoppb.Order {
	return &shoppb.Order{
		OrderId: 7, Payment: &shoppb.Order_Voucher{Voucher: &shoppb.Voucher{Code: "tea"}},
		Status: shoppb.Status_PAID, PlacedAt: timestamppb.New(time.Unix(1e9, 5)),
	}
}

func TestEveryKindOfMessage(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		got := make(orders, 4)
		p := e.Start(serve[shop](got)).Publisher()
		for _, order := range []*shoppb.Order{fullOrder(), {}} {
			hosttest.Must(t, p.Publish(t.Context(), Placed{Order: order}, &Pack{Parcel: order}))
			receipt, err := publisher.Send(t.Context(), p, Charge{Order: order})
			hosttest.Must(t, err)
			equal(t, receipt, &shoppb.Receipt{Cents: int32(order.OrderId)})
			_, err = publisher.Send(t.Context(), p, Cancel{Order: order})
			hosttest.Must(t, err)
			for range 4 {
				equal(t, hosttest.Receive(t, got), order)
			}
		}
		hosttest.Mentions(t, p.Publish(t.Context(), Placed{}), "its protobuf message is nil")
	})
}

func TestTheBodyIsTheGeneratedMessageAlone(t *testing.T) {
	b := testbus.New()
	hosttest.Must(t, publisher.New(b).Publish(t.Context(), Placed{Order: &shoppb.Order{OrderId: 7}}))
	m := testbus.Published[bus.Message](b)[0]
	hosttest.Equal(t, "on the wire", []string{m.Name, m.ContentType, string(m.Body)}, []string{"Placed", "application/x-protobuf", "\x08\x07"})
	hosttest.Equal(t, "by value", testbus.Published[Placed](b)[0].OrderId, 7)
	hosttest.Equal(t, "by pointer", testbus.Published[*Placed](b)[0].OrderId, 7)
}

func TestMinorNijnLeavesProtobufAlone(t *testing.T) {
	type redeemed struct {
		publisher.DomainEvent `topic:"redeemed" codec:"protobuf"`
		*shoppb.Voucher
	}
	// The field's tag is a newline and its length an opening brace, so these bytes are also JSON.
	b, code := testbus.New(testbus.WithSettings(minornijn.Settings(bus.Settings{}))), strings.Repeat(" ", '{'-1)+"}"
	hosttest.Must(t, publisher.New(minornijn.Wrap(b)).Publish(t.Context(), redeemed{Voucher: &shoppb.Voucher{Code: code}}))
	hosttest.Equal(t, "the body", string(testbus.Published[bus.Message](b)[0].Body), "\n{"+code)
}

func TestACallerGetsTheCodecThatItWrote(t *testing.T) {
	e := hosttest.InMemory(t)
	h := e.Start(serve[shop](make(orders, 2)))
	for contentType, body := range map[string]string{"application/json": `{"order_id":7}`, "application/x-protobuf": "\x08\x07"} {
		reply, err := e.Bus.Call(t.Context(), bus.Message{RoutingKey: "charge", CorrelationID: contentType, ContentType: contentType, Body: []byte(body)})
		hosttest.Must(t, err)
		hosttest.Equal(t, "the reply's content type", reply.ContentType, contentType)
		receipt, err := publisher.Result[*shoppb.Receipt](h.Publisher(), reply)
		hosttest.Must(t, err)
		equal(t, receipt, &shoppb.Receipt{Cents: 7})
	}
}

func read(contentType string, body []byte) (Placed, error) {
	bodies := codec.New(bus.Settings{})
	typ, err := bodies.Message(reflect.TypeFor[Placed]())
	if err != nil {
		return Placed{}, err
	}
	var e Placed
	_, err = bodies.Read(&bus.Message{ContentType: contentType, Body: body}, typ.Body, &e)
	return e, err
}

func TestForeignBodies(t *testing.T) {
	const binary, json = "application/protobuf", "application/json"
	for _, tc := range []struct {
		contentType, body string
		want              *shoppb.Order
		cause             string
	}{
		{binary + "; messageType=nijn.shop.Order", string(wire(t, fullOrder())), fullOrder(), ""},
		{binary, "", &shoppb.Order{}, ""},
		{json, `{"orderId":"7","card":"visa","newer":1,"status":"PAID"}`,
			&shoppb.Order{OrderId: 7, Payment: &shoppb.Order_Card{Card: "visa"}, Status: shoppb.Status_PAID}, ""},
		{"application/cloudevents+json", `{"specversion":"1.0","datacontenttype":"application/protobuf","data_base64":"CAc="}`, &shoppb.Order{OrderId: 7}, ""},
		{binary, string(wire(t, &shoppb.Receipt{Cents: 1})), nil, "the protobuf fields 9, and none fits the type's: int64 order_id = 1, string card = 2"},
		{binary, string(wire(t, &shoppb.Voucher{Code: "x"})), nil, "the protobuf fields 1, and none fits"},
		{binary, "\x08", nil, `its content type is "application/protobuf"`},
		{"", "\x08\x07", nil, "expected JSON, or protobuf with the content type application/x-protobuf (it has no content type)"},
		{json, `{"OrderID":7,"card":"x"}`, nil, `"OrderID" differs from the field nijn.shop.Order.order_id only in case or underscores`},
		{json, `{"voucher":{"Code":"x"}}`, nil, `"Code" differs from the field nijn.shop.Voucher.code`},
		{"application/cloudevents+json", `{"specversion":"1.0","datacontenttype":"application/protobuf"}`, nil, "it holds no data"},
		{"application/cloudevents+json", `{"specversion":"1.0","datacontenttype":"application/protobuf","data_base64":""}`, &shoppb.Order{}, ""},
		{json, `{"Number":7}`, nil, `members ["Number"], and none is among the type's fields ["orderId" "order_id" "card"`},
		{json, `{"status":"LOST"}`, nil, `nijn.shop.Order.status is "LOST"`},
		{json, `{"parts":[{"stages":{"a":"LOST"}}]}`, nil, `nijn.shop.Order.stages is "LOST"`},
	} {
		got, err := read(tc.contentType, []byte(tc.body))
		if tc.want == nil {
			hosttest.Mentions(t, err, tc.cause)
		} else if err != nil || !proto.Equal(got.Order, tc.want) {
			t.Errorf("%s %q gives %v, %v, want %v", tc.contentType, tc.body, got.Order, err, tc.want)
		}
	}
}

func TestAWellKnownResultHasItsOwnJSON(t *testing.T) {
	type count struct {
		publisher.DomainCommand[*wrapperspb.Int32Value] `codec:"protobuf"`
		*shoppb.Order
	}
	bodies := codec.New(bus.Settings{})
	typ, err := bodies.Message(reflect.TypeFor[count]())
	hosttest.Must(t, err)
	var got *wrapperspb.Int32Value
	hosttest.Must(t, bodies.ReadReply(&bus.Message{Body: []byte("7")}, typ.Reply, &got))
	equal(t, got, wrapperspb.Int32(7))
}

func FuzzRead(f *testing.F) {
	f.Add(true, wire(f, fullOrder()))
	f.Add(true, wire(f, &shoppb.Receipt{Cents: 1}))
	f.Add(false, []byte(`{"x":1,"parts":[{"stages":{"a":"PAID"}}],"placedAt":"2026-03-01T09:30:00Z"}`))
	f.Fuzz(func(t *testing.T, binary bool, body []byte) {
		contentType := map[bool]string{true: "application/protobuf"}[binary]
		got, err := read(contentType, body)
		if err == nil && got.Order == nil {
			t.Errorf("%q gives neither a message nor an error", body)
		}
		if err == nil && binary && len(body) > 0 && len(got.ProtoReflect().GetUnknown()) >= len(body) {
			t.Errorf("%q fills no field, and gives no error", body)
		}
	})
}

// byCard is partitioned by a member of a oneof.
type byCard struct {
	_   listener.Queue `queue:"cards" partition:"Card" retry:"1m"`
	_   listener.Topic[Placed]
	Got orders `inject:""`
}

func (l *byCard) On(ctx context.Context, e Placed) error {
	if l.Got <- e.Order; e.OrderId == 1 && listener.Delivery(ctx).Attempt == 1 {
		return errors.New("declined")
	}
	return nil
}

func TestPartition(t *testing.T) {
	e, got := hosttest.InMemory(t), make(orders, 4)
	p := e.Start(serve[byCard](got)).Publisher()
	expect := func(ids ...int64) {
		t.Helper()
		for _, id := range ids {
			hosttest.Equal(t, "the next order", hosttest.Receive(t, got).OrderId, id)
		}
	}
	pay := func(id int64, card string) {
		hosttest.Must(t, p.Publish(t.Context(), Placed{Order: &shoppb.Order{OrderId: id, Payment: &shoppb.Order_Card{Card: card}}}))
	}
	pay(1, "visa")
	expect(1)
	pay(2, "visa")
	pay(3, "amex")
	expect(3)
	hosttest.Must(t, e.Bus.(*testbus.Bus).Wait(t.Context()))
	expect(1, 2)
}

// ledger has the inbox on a chain, and publishes through the outbox.
type ledger struct {
	_   listener.Command[Charge] `inbox:"true" method:"Book" step:"1"`
	_   listener.Command[Charge] `method:"Answer" step:"2"`
	Pub *publisher.Publisher     `inject:""`
}

func (l *ledger) Book(ctx context.Context, c Charge) (*shoppb.Receipt, error) {
	return &shoppb.Receipt{Cents: int32(c.OrderId)}, l.Pub.Publish(ctx, Placed{Order: c.Order})
}

func (l *ledger) Answer(ctx context.Context, _ Charge) *shoppb.Receipt {
	booked, _ := listener.Previous[*shoppb.Receipt](ctx)
	return &shoppb.Receipt{Cents: booked.Cents + 100}
}

func TestInboxAndOutbox(t *testing.T) {
	e := hosttest.InMemory(t)
	b, h := e.Bus.(*testbus.Bus), e.Start(serve[ledger](nil).RegisterDependencies(outboxtest.Module()))
	for i, order := range []*shoppb.Order{fullOrder(), {}} {
		for range 2 {
			id := fmt.Sprint("call", i)
			reply, err := b.Call(t.Context(), bus.Message{RoutingKey: "charge", ID: id, CorrelationID: id, ContentType: "application/protobuf", Body: wire(t, order)})
			hosttest.Must(t, err)
			receipt, err := publisher.Result[*shoppb.Receipt](h.Publisher(), reply)
			hosttest.Must(t, err)
			equal(t, receipt, &shoppb.Receipt{Cents: int32(order.OrderId) + 100})
		}
		hosttest.Must(t, b.Wait(t.Context()))
		placed := testbus.Published[Placed](b)
		hosttest.Equal(t, "events", len(placed), i+1)
		equal(t, placed[i].Order, order)
	}
}

// cashier counts its runs.
type cashier struct {
	_ listener.Command[Charge] `inbox:"true"`

	runs int32
}

func (l *cashier) Charge(Charge) *shoppb.Receipt {
	l.runs++
	return &shoppb.Receipt{Cents: l.runs}
}

func TestADuplicateIsAnsweredInItsOwnCodec(t *testing.T) {
	e := hosttest.InMemory(t)
	h := e.Start(serve[cashier](nil).RegisterDependencies(outboxtest.Module()))
	forms := []bus.Message{{ContentType: "application/json", Body: []byte("{}")}, {ContentType: "application/x-protobuf"}}
	for i, form := range []int{0, 1, 1, 0} {
		m := forms[form]
		m.RoutingKey, m.ID, m.CorrelationID = "charge", fmt.Sprint(i/2), fmt.Sprint(i)
		reply, err := e.Bus.Call(t.Context(), m)
		hosttest.Must(t, err)
		hosttest.Equal(t, "the reply's content type", reply.ContentType, m.ContentType)
		receipt, err := publisher.Result[*shoppb.Receipt](h.Publisher(), reply)
		hosttest.Must(t, err)
		equal(t, receipt, &shoppb.Receipt{Cents: int32(i/2 + 1)})
	}
}

func TestMinorNijnsOwnMembersAreNoFields(t *testing.T) {
	e, got := hosttest.InMemory(t, testbus.WithSettings(minornijn.Settings(bus.Settings{}))), make(orders, 1)
	e.Bus = minornijn.Wrap(e.Bus)
	e.Start(serve[shop](got))
	reply, err := e.Bus.Call(t.Context(), bus.Message{RoutingKey: "charge", CorrelationID: "c", Body: []byte("{}")})
	hosttest.Must(t, err)
	hosttest.Equal(t, "the reply", string(reply.Body), "{}")
}

// These are Placed and Charge as they were in JSON.
type (
	oldPlaced struct {
		publisher.DomainEvent `topic:"order.placed"`
		OrderID               int64
	}
	oldCharge struct {
		publisher.DomainCommand[int64] `queue:"charge" timeout:"1m"`
		OrderID                        int64
	}
)

type oldShop struct {
	_   listener.Queue `queue:"shop"`
	_   listener.Topic[oldPlaced]
	_   listener.Command[oldCharge]
	Got orders `inject:""`
}

func (s *oldShop) Placed(e oldPlaced)     { s.Got <- &shoppb.Order{OrderId: e.OrderID} }
func (*oldShop) Charge(c oldCharge) int64 { return c.OrderID }

func TestBothFormsAreServedWhileSendersMove(t *testing.T) {
	got := make(orders, 3)
	p := hosttest.InMemory(t).Start(serve[shop](got).AddListeners(listener.Of[oldShop]())).Publisher()
	order := &shoppb.Order{OrderId: 7}
	hosttest.Must(t, p.Publish(t.Context(), oldPlaced{OrderID: 7}, Placed{Order: order}))
	cents, err := publisher.Send(t.Context(), p, oldCharge{OrderID: 7})
	hosttest.Must(t, err)
	receipt, err := publisher.Send(t.Context(), p, Charge{Order: order})
	hosttest.Must(t, err)
	hosttest.Equal(t, "the results", []int64{cents, int64(receipt.Cents)}, []int64{7, 7})
	for range 3 {
		equal(t, hosttest.Receive(t, got), order)
	}
}

type keyedBy[E any] struct {
	_ listener.Queue `queue:"q" partition:"OrderID"`
	_ listener.Topic[E]
}

func (*keyedBy[E]) On(E) {}

type sends[M any] struct{ _ listener.Sends[M] }

func TestMistakes(t *testing.T) {
	type (
		untagged struct {
			publisher.DomainEvent
			*shoppb.Order
		}
		misspelt struct {
			publisher.DomainEvent `codec:"protobuff"`
			*shoppb.Order
		}
		plain struct {
			publisher.DomainEvent `codec:"protobuf"`
			ID                    int
		}
	)
	for want, l := range map[string]listener.Definition{
		`tag the message's embed with codec:"protobuf"`: listener.Of[sends[untagged]](),
		`write "protobuf"`:          listener.Of[sends[misspelt]](),
		`exactly one field`:         listener.Of[sends[plain]](),
		`write partition:"OrderId"`: listener.Of[keyedBy[Placed]](),
	} {
		_, err := hostbuilder.New().WithBus(testbus.New()).AddListeners(l).CreateHost()
		hosttest.Mentions(t, err, "1 mistake", want)
	}
}
