package host_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/minornijn"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

const (
	cloudEvent  = "application/cloudevents+json"
	massTransit = "application/vnd.masstransit+json"
)

type sale struct {
	publisher.DomainEvent `topic:"till" name:"Shop.Sale"`
	OrderID               int
}

type refund struct {
	publisher.DomainEvent `topic:"till" name:"Refund"`
	OrderID               int
}

type seller struct {
	_   listener.Queue `queue:"till"`
	_   listener.Topic[sale]
	Spy *spy `inject:""`
}

func (l *seller) On(ctx context.Context, e sale) error {
	return l.Spy.ran(ctx, "sale", fmt.Sprint(e.OrderID))
}

type refunder struct {
	_   listener.Queue `queue:"till"`
	_   listener.Topic[refund]
	Spy *spy `inject:""`
}

func (l *refunder) On(ctx context.Context, e refund) error {
	return l.Spy.ran(ctx, "refund", fmt.Sprint(e.OrderID))
}

// atTill is a nameless event of another system.
func atTill(contentType, contentEncoding, body string) bus.Message {
	m := foreign("till", "", body)
	m.ContentType, m.ContentEncoding = contentType, contentEncoding
	return m
}

func withHeader(m bus.Message, name string, value any) bus.Message {
	m.Headers = bus.Headers{name: value}
	return m
}

func cloudEventOf(name string, orderID int) bus.Message {
	return atTill(cloudEvent, "", fmt.Sprintf(
		`{"specversion":"1.0","id":"e%d","source":"/till","type":%q,"time":"2026-03-01T09:30:00.5Z","data":{"orderId":%[1]d}}`, orderID, name))
}

func TestOtherSystemsBodiesAreRead(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		e.Start(serve[seller](s))
		e.Put(
			cloudEventOf("com.shop.sale", 1),
			atTill(massTransit, "", `{"messageId":"m","correlationId":"c","messageType":["urn:message:Shop:Sale"],"message":{"orderId":2}}`),
			atTill("", "", "\ufeff"+`{"OrderID":3}`),
			atTill("application/json", "gzip", hosttest.Zipped(`{"OrderID":4}`)),
			foreign("till", "Shop.Sale, Shop.Messages", `{"OrderID":5}`),
		)
		calls := s.expect("sale:1", "sale:2", "sale:3", "sale:4", "sale:5")
		hosttest.Equal(t, "the CloudEvent's id", calls[0].MessageID, "e1")
		hosttest.Equal(t, "the CloudEvent's time", calls[0].Time, time.Date(2026, 3, 1, 9, 30, 0, 5e8, time.UTC))
		hosttest.Equal(t, "what MassTransit's envelope says", []string{calls[1].Name, calls[1].MessageID, calls[1].CorrelationID}, []string{"Shop.Sale", "m", "c"})
	})
}

func TestWhatCannotBeReadIsParkedAsItCame(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		e.Start(serve[seller](s))
		for want, m := range map[string]bus.Message{
			`members ["order_id"], and none is among the type's fields ["OrderID"]`: atTill("", "", `{"order_id":7}`),
			`its content encoding is "gzip"`:                                        atTill("", "gzip", hosttest.Zipped(`{"order_id":7}`)),
			`it holds no data`:                                                      atTill(cloudEvent, "", `{"specversion":"1.0","id":"1"}`),
			`expected JSON (its content type is "text/xml")`:                        atTill("text/xml", "", `<Sale/>`),
			`has no tag codec:"protobuf"`:                                           atTill("application/x-protobuf", "", "\x08\x07"),
		} {
			e.Put(m)
			got := e.Take("till.error", 1)[0]
			hosttest.Mentions(t, errors.New(header(got, bus.HeaderError)), "the body is no host_test.sale", want)
			hosttest.Equal(t, "the parked message", []string{string(got.Body), got.ContentType, got.ContentEncoding, got.Name, got.ID},
				[]string{string(m.Body), m.ContentType, m.ContentEncoding, "", ""})
		}
		s.expectNoMore()
	})
}

func TestANamelessEventGoesToOneType(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, plain := newSpy(t, nil), atTill("", "", `{"OrderID":1}`)
		e.Start(serve[seller](s).AddListeners(listener.Of[refunder]()))
		e.Put(
			withHeader(plain, "__TypeId__", "com.shop.Refund"),
			withHeader(plain, "NServiceBus.EnclosedMessageTypes", "Shop.Sale, Shop, Version=1.0.0.0;Shop.Refund, Shop"),
			cloudEventOf("com.shop.Refund", 2),
			plain,
			withHeader(plain, "__TypeId__", "com.shop.Exchange"),
			atTill(cloudEvent, "", `{`),
		)
		s.expect("refund:1", "sale:1", "refund:2")
		for i, m := range e.Take("till.error", 3) {
			hosttest.Mentions(t, errors.New(header(m, bus.HeaderError)), `["Refund" "Shop.Sale"]`,
				[]string{"it has no name", `calls itself "com.shop.Exchange"`, "it is no CloudEvent"}[i])
		}
		s.expectNoMore()
	})
}

func TestAnotherTypeIsNotTakenForTheOnlyOne(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, nil)
		e.Start(serve[seller](s))
		called := func(name string, orderID int) bus.Message {
			return withHeader(atTill("", "", fmt.Sprintf(`{"orderId":%d}`, orderID)), "__TypeId__", name)
		}
		for name, m := range map[string]bus.Message{
			"com.shop.Refund":         called("com.shop.Refund", 1),
			"com.shop.SaleCancelled":  called("com.shop.SaleCancelled", 1),
			"com.workshop.Sale":       called("com.workshop.Sale", 1),
			"com.shop.sale.cancelled": cloudEventOf("com.shop.sale.cancelled", 1),
			"urn:message:Shop:Refund": atTill(massTransit, "", `{"messageType":["urn:message:Shop:Refund"],"message":{"orderId":1}}`),
		} {
			e.Put(m)
			hosttest.Mentions(t, errors.New(header(e.Take("till.error", 1)[0], bus.HeaderError)), `calls itself "`+name, `name:"Shop.Sale,`+name+`"`)
		}
		e.Put(called("com.shop.SaleDto", 1), called("java.util.HashMap", 2), cloudEventOf("com.shop.sale.v2", 3), cloudEventOf("com.shop.till", 4))
		s.expect("sale:1", "sale:2", "sale:3", "sale:4")
		s.expectNoMore()
	})
}

type tillRoll struct {
	_   listener.Queue              `queue:"till"`
	_   listener.Topic[bus.Message] `topic:"till"`
	Spy *spy                        `inject:""`
}

func (l *tillRoll) On(ctx context.Context, m bus.Message) error {
	return l.Spy.ran(ctx, "raw", m.Name+string(m.Body))
}

func TestARawHandlerGetsEveryBodyAsItCame(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t), newSpy(t, nil)
	e.Start(serve[tillRoll](s).AddListeners(listener.Of[seller](), listener.Of[refunder]()))
	named, unclear := cloudEventOf("Refund", 1), atTill("", "gzip", "no gzip")
	e.Put(named, unclear)
	s.expect("raw:"+string(named.Body), "refund:1", "raw:no gzip")
	hosttest.Equal(t, "handled before parking", header(e.Take("till.error", 1)[0], bus.HeaderHandled), "host_test.tillRoll.On")
}

func TestATimestampInMilliseconds(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s, from := newSpy(t, nil), time.UnixMilli(1_750_000_000_123)
		e.Start(serve[seller](s).ListenFrom(from))
		for i, ms := range []int64{from.UnixMilli() - 1, from.UnixMilli()} {
			m := atTill("", "", fmt.Sprintf(`{"OrderID":%d}`, i))
			m.Timestamp = time.Unix(ms, 0)
			e.Put(m)
		}
		hosttest.Equal(t, "its time", s.expect("sale:1")[0].Time.UnixMilli(), from.UnixMilli())
	})
}

// keyedTill has a chain, and retries in place.
type keyedTill struct {
	_   listener.Queue         `queue:"till" partition:"OrderID" retry:"1m"`
	_   listener.Topic[sale]   `method:"Check" step:"1"`
	_   listener.Topic[sale]   `method:"Book" step:"2"`
	_   listener.Topic[refund] `method:"Refund"`
	Spy *spy                   `inject:""`
}

func (l *keyedTill) Check(ctx context.Context, e sale) error {
	return l.Spy.ran(ctx, "check", fmt.Sprint(e.OrderID))
}

func (l *keyedTill) Book(ctx context.Context, e sale) error {
	return l.Spy.ran(ctx, "book", fmt.Sprint(e.OrderID))
}

func (l *keyedTill) Refund(ctx context.Context, e refund) error {
	return l.Spy.ran(ctx, "refund", fmt.Sprint(e.OrderID))
}

func TestThePartitionKeyIsReadInsideAnEnvelope(t *testing.T) {
	t.Parallel()
	e := hosttest.InMemory(t)
	s := newSpy(t, func(c call) error {
		if c.handler == "book" && c.Attempt == 1 {
			return errBroken
		}
		return nil
	})
	e.Start(serve[keyedTill](s))
	e.Put(cloudEventOf("Shop.Sale", 1))
	s.expect("check:1", "book:1")
	e.Put(withHeader(atTill("", "gzip", hosttest.Zipped(`{"OrderID":1}`)), "__TypeId__", "Refund"), cloudEventOf("Refund", 2))
	s.expect("refund:2")
	hosttest.Must(t, e.Bus.(*testbus.Bus).Wait(t.Context()))
	s.expect("book:1", "refund:1")
}

func TestAnEnvelopeComesBackFromAStreamsRetry(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		s := newSpy(t, func(call) error { return errBroken })
		e.Start(serve[streamedTill](s).AddListeners(listener.Of[refunder]()))
		m := cloudEventOf("Shop.Sale", 1)
		e.Put(m)
		s.expect("sale:1", "sale:1")
		hosttest.Equal(t, "the parked body", e.Take("till.error", 1)[0].Body, m.Body)
		s.expectNoMore()
	})
}

type streamedTill struct {
	_   listener.Queue `queue:"till" kind:"stream" retry:"10ms"`
	_   listener.Topic[sale]
	Spy *spy `inject:""`
}

func (l *streamedTill) On(ctx context.Context, e sale) error {
	return l.Spy.ran(ctx, "sale", fmt.Sprint(e.OrderID))
}

func TestAReplayGoesByTheNameInAnEnvelope(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t), newSpy(t, nil)
	e.Start(serve[single](s).WithAuditLog())
	e.Put(cloudEventOf("Refund", 1), cloudEventOf("Shop.Sale", 2), foreign("till", "Shop.Sale, Shop", `{"OrderID":3}`))
	e.Start(serve[seller](s).AddListeners(listener.Of[refunder]()).Replay(host.Replay{Names: []string{"Shop.Sale"}}))
	s.expect("sale:2", "sale:3")
}

func TestAReplayKnowsACloudEventThatIsAlsoInTheQueue(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t), newSpy(t, nil)
	h := e.Create(serve[seller](s).WithAuditLog().Replay(host.Replay{}))
	hosttest.Must(t, h.RegisterListeners(t.Context()))
	e.Put(cloudEventOf("Shop.Sale", 1))
	hosttest.Must(t, h.StartListening(t.Context()))
	s.expect("sale:1")
	e.Put(atTill(cloudEvent, "", `{"specversion":"1.0","id":"e1","source":"/another","data":{"orderId":2}}`))
	s.expect("sale:2")
}

type bulkTill struct {
	_   listener.Queue       `queue:"till"`
	_   listener.Topic[sale] `batch:"5" wait:"1m"`
	Spy *spy                 `inject:""`
}

func (l *bulkTill) On(ctx context.Context, sales []sale) error {
	var ids []int
	for _, e := range sales {
		ids = append(ids, e.OrderID)
	}
	return l.Spy.ran(ctx, "sales", fmt.Sprint(ids))
}

func TestABatchLeavesOutABodyThatExpandsTooFar(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t, testbus.WithSettings(bus.Settings{MaxBody: 1 << 10})), newSpy(t, nil)
	e.Start(serve[bulkTill](s))
	padded := func(id, size int) bus.Message {
		return atTill("", "gzip", hosttest.Zipped(fmt.Sprintf(`{"OrderID":%d}`, id)+strings.Repeat(" ", size)))
	}
	e.Put(cloudEventOf("Shop.Sale", 1), padded(2, 1010), padded(3, 1<<10), padded(4, 1011), padded(5, 1010))
	s.expect("sales:[1 2 4 5]")
	hosttest.Mentions(t, errors.New(header(e.Take("till.error", 1)[0], bus.HeaderError)), "expands to more than 1024 bytes", "NIJN_MAX_BODY")
}

func TestABatchIsCutWhereItsBodiesHaveExpandedTo32MiB(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t), newSpy(t, nil)
	e.Start(serve[bulkTill](s))
	large, small := atTill("", "gzip", hosttest.Zipped(`{"OrderID":1}`+strings.Repeat(" ", 11<<20))), cloudEventOf("Shop.Sale", 2)
	e.Put(large, large, large, small, small)
	s.expect("sales:[1 1 1]", "sales:[2 2]")
}

type priced struct {
	publisher.DomainCommand[struct{ Cents int }] `queue:"priced"`
}

func TestAForeignReplyIsNoSilentZero(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		consumer, err := e.Bus.Consume(t.Context(), bus.Subscription{
			Queue: "priced", Topology: bus.Topology{Queues: []bus.Queue{{Name: "priced", Kind: bus.Classic}}}, Workers: 1,
		})
		hosttest.Must(t, err)
		p := publisher.New(e.Bus).With(publisher.Timeout(time.Minute))
		for want, reply := range map[string]bus.Message{
			`{7} <nil>`:         {ContentEncoding: "gzip", Body: []byte(hosttest.Zipped(`{"cents":7}`))},
			`members ["error"]`: {Name: "nijn.Reply", ID: uuid.NewString(), Timestamp: time.Now(), Body: []byte(`{"error":"no price"}`)},
			`it is null`:        {Body: []byte(`null`)},
			`{0} out of stock`:  {Name: "nijn.Exception", Body: []byte("\ufeff" + `{"message":"out of stock"}`)},
		} {
			got := make(chan string, 1)
			hosttest.Must(t, publisher.SendFunc(t.Context(), p, priced{}, func(r struct{ Cents int }, err error) { got <- fmt.Sprint(r, " ", err) }))
			request := hosttest.Receive(t, consumer.Deliveries())
			reply.CorrelationID = request.CorrelationID
			hosttest.Must(t, e.Bus.Reply(t.Context(), request.ReplyTo, reply))
			request.Ack()
			hosttest.Mentions(t, errors.New(hosttest.Receive(t, got)), want)
		}
		hosttest.Must(t, errors.Join(p.Flush(t.Context()), consumer.Close(t.Context())))
	})
}

// pricer has its own view of the command, with a result that the caller's lacks.
type pricer struct {
	_ listener.Command[pricedElsewhere]
}

type pricedElsewhere struct {
	publisher.DomainCommand[map[string]int] `queue:"priced" name:"priced"`
}

func (*pricer) Price(pricedElsewhere) map[string]int { return map[string]int{"Discount": 1} }

func TestNijnsOwnReplyMayLeaveOutAllThatTheCallerReads(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		p := e.Start(serve[pricer](newSpy(t, nil))).Publisher()
		_, err := publisher.Send(t.Context(), p.With(publisher.Timeout(time.Minute)), priced{})
		hosttest.Must(t, err)
	})
}

func TestMinorNijnsBodiesAreCheckedToo(t *testing.T) {
	t.Parallel()
	e, s := hosttest.InMemory(t, testbus.WithSettings(minornijn.Settings(bus.Settings{}))), newSpy(t, nil)
	driver := e.Bus
	e.Bus = minornijn.Wrap(driver)
	e.Start(serve[seller](s))
	for _, sent := range [][2]string{{"", `{"order_id":7}`}, {"id", `{"orderNo":7}`}, {"", "\ufeff" + `{"OrderID":8.0}`}} {
		m := foreign("till", "Shop.Sale", sent[1])
		m.ID, m.Timestamp = sent[0], time.Unix(time.Now().UnixMilli(), 0)
		hosttest.Must(t, driver.Publish(t.Context(), m))
	}
	s.expect("sale:8")
	hosttest.Mentions(t, driver.(*testbus.Bus).Wait(t.Context()), "order_id", "orderNo", "none is among")
}
