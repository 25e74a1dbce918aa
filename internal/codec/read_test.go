package codec_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/shoppb"
	"github.com/nijn/nijn/publisher"
)

const (
	cloudEvent  = "application/cloudevents+json"
	massTransit = "application/vnd.masstransit+json"
)

type note struct {
	publisher.DomainEvent
	Text string `json:"text,omitempty"`
}

func readWith[T any](s bus.Settings, m bus.Message) (v T, err error) {
	bodies := codec.New(s)
	t, err := bodies.Message(reflect.TypeFor[T]())
	if err == nil {
		_, err = bodies.Read(&m, t.Body, &v)
	}
	return v, err
}

func read[T any](m bus.Message) (T, error) { return readWith[T](bus.Settings{}, m) }

func body(contentType, contentEncoding, text string) bus.Message {
	return bus.Message{ContentType: contentType, ContentEncoding: contentEncoding, Body: []byte(text)}
}

// utf16LE widens Latin-1, and writes ? as the two bytes in odd.
func utf16LE(text, odd string) (wide string) {
	for _, b := range []byte(text) {
		if b == '?' {
			wide += odd
		} else {
			wide += string([]byte{b, 0})
		}
	}
	return wide
}

const latin1 = "{\"text\":\"caf\xe9\"}"

var readable = map[string]struct {
	m    bus.Message
	want string
}{
	"an unknown content type":  {body("text/plain", "", `{"Text":"café"}`), "café"},
	"a byte order mark":        {body("", "", "\ufeff"+`{"text":"café"}`), "café"},
	"UTF-8 as Node spells it":  {body("application/json;charset=utf8", "", `{"text":"café"}`), "café"},
	"Latin-1":                  {body(`Application/JSON; Charset="ISO-8859-1"`, "", latin1), "café"},
	"Windows-1252":             {body("application/json; charset=windows-1252", "", "{\"text\":\"\x80\"}"), "€"},
	"UTF-16 with its mark":     {body("application/json; charset=utf-16", "", "\xff\xfe"+utf16LE(latin1, "")), "café"},
	"UTF-16LE with a mark":     {body("application/json; charset=utf-16le", "", "\xff\xfe"+utf16LE(latin1, "")), "café"},
	"the sender's own U+FFFD":  {body("application/json; charset=utf-16", "", "\xff\xfe"+utf16LE(`{"text":"?"}`, "\xfd\xff")), "\ufffd"},
	"Spring's charset":         {body("application/json", "ISO-8859-1", latin1), "café"},
	"Spring's gzip":            {body("application/json", "gzip:UTF-8", hosttest.Zipped(`{"text":"café"}`)), "café"},
	"gzip and a charset":       {body("application/json", "GZIP, ISO-8859-1", hosttest.Zipped(latin1)), "café"},
	"Celery's binary":          {body("application/json", "binary", `{"text":"café"}`), "café"},
	"a zero that was meant":    {body("", "", `{"other":1,"TEXT":""}`), ""},
	"an object of no members":  {body("", "", ` {} `), ""},
	"a zipped envelope":        {body(cloudEvent+"; charset=utf-8", "gzip", hosttest.Zipped("\ufeff"+`{"specversion":"1.0","data":{"text":"café"}}`)), "café"},
	"MassTransit's envelope":   {body(massTransit, "", `{"correlationId":null,"message":{"text":"café"},"headers":{}}`), "café"},
	"nijn leaves out an empty": {fromNijn(body("application/json", "", `{"other":1}`)), ""},
}

func TestReadable(t *testing.T) {
	for name, tc := range readable {
		if got, err := read[note](tc.m); err != nil || got.Text != tc.want {
			t.Errorf("%s: got %q, %v, want %q", name, got.Text, err, tc.want)
		}
	}
}

var unreadable = map[string]bus.Message{
	`members ["txt" "id"], and none is among the type's fields ["text"]`: body("", "", `{"txt":"a","id":{"text":"b"}}`),
	`members ["specversion" "data"]`:                                     body("application/json", "", `{"specversion":"1.0","data":{"text":"a"}}`),
	`members ["inner"]`:                                                  body(massTransit, "", `{"message":{"inner":1}}`),
	`members ["typo"]`: {
		AppID: codec.ToolAppID, Name: "note", ID: "1", Timestamp: sentAt, Headers: bus.Headers{bus.HeaderTime: sentAt.UnixNano()}, Body: []byte(`{"typo":1}`),
	},
	`its header "compression" says "application/x-gzip"`: {Headers: bus.Headers{"compression": "application/x-gzip"}, Body: []byte("x\x9c\xabV")},
	`members ["\x1b[2J"]`:                                body("", "", `{"\u001b[2J":1}`),
	`"m" "m"] and more`:                                  body("", "", "{"+strings.Repeat(`"m":1,`, 100)+`"m":1}`),
	`it is not valid UTF-8`:                              body("", "", latin1),
	`it is not valid us-ascii`:                           body("application/json; charset=us-ascii", "", latin1),
	`it is not valid utf-16le`:                           body("application/json; charset=utf-16le", "", utf16LE(`{"text":"?"}`, "\x00\xd8")),
	`the charset "klingon" is not known`:                 body("application/json; charset=klingon", "", `{}`),
	`undo its gzip: gzip: invalid header`:                body("", "gzip", `{"text":"plain"}`),
	`undo its gzip: unexpected EOF`:                      body("", "gzip", hosttest.Zipped(`{"text":"cut"}`)[:20]),
	`JSON (it has no content type)`:                      body("", "", hosttest.Zipped(`{"text":"undeclared"}`)),
	`only gzip and charsets are undone`:                  body("", "br", "\x0b\x01"),
	`it is null`:                                         body("", "gzip", hosttest.Zipped("null")),
	`it holds no data`:                                   body(cloudEvent, "", `{"specversion":"1.0","data":null}`),
	`its envelope says "text/xml"`:                       body(cloudEvent, "", `{"specversion":"1.0","datacontenttype":"text/xml","data":"<a/>"}`),
	`lacks the member "specversion"`:                     body(cloudEvent, "", `{"text":"a"}`),
	`lacks the member "message"`:                         body(massTransit, "", `{"text":"a"}`),
	`holds another envelope`:                             body(cloudEvent, "", `{"specversion":"1.0","datacontenttype":"`+cloudEvent+`","data":{}}`),
	`"application/cloudevents-batch+json")`:              body("application/cloudevents-batch+json", "", `[]`),
}

func TestUnreadable(t *testing.T) {
	for want, m := range unreadable {
		if got, err := read[note](m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %+v, %v; want an error with %s", m.Body, got, err, want)
		}
	}
}

func TestATypeWithNoFieldsTakesAnyObject(t *testing.T) {
	type ping struct{ publisher.DomainEvent }
	for _, m := range []bus.Message{
		body("", "", `{"any":1}`), body(cloudEvent, "", `{"specversion":"1.0"}`), {Headers: bus.Headers{"ce-specversion": "1.0"}},
	} {
		if _, err := read[ping](m); err != nil {
			t.Errorf("%+v gives %v", m, err)
		}
	}
}

func TestATypeThatIsTheEnvelopeGetsItWhole(t *testing.T) {
	type whole struct {
		publisher.DomainEvent
		SpecVersion, Subject string
		Data                 struct{ Text string }
	}
	got, err := read[whole](body(cloudEvent, "", `{"specversion":"1.0","subject":"s","data":{"text":"a"}}`))
	if err != nil || got.Subject != "s" || got.Data.Text != "a" {
		t.Errorf("got %+v, %v", got, err)
	}
}

// renamed goes by a name that its field does not show.
type renamed struct {
	publisher.DomainEvent
	N int
}

func (r renamed) MarshalJSON() ([]byte, error) { return json.Marshal(map[string]int{"count": r.N}) }

func (r *renamed) UnmarshalJSON(text []byte) error {
	var members map[string]int
	err := json.Unmarshal(text, &members)
	r.N = members["count"]
	return err
}

func TestATypeThatReadsItselfHasItsOwnNames(t *testing.T) {
	for text, readable := range map[string]bool{`{"count":7}`: true, `{"count":0}`: true, `{"total":7}`: false} {
		if _, err := read[renamed](body("", "", text)); (err == nil) != readable {
			t.Errorf("%s gives the error %v", text, err)
		}
	}
}

func TestWhatExpandsTooFarTakesNoMemory(t *testing.T) {
	const limit = 4 << 20
	settings := bus.Settings{MaxBody: limit}
	// Members of a gzip stream follow each other, so this holds 1 GiB.
	bomb := body("", "gzip", strings.Repeat(hosttest.Zipped(strings.Repeat(" ", 1<<20)), 1<<10))
	wide := body("application/json; charset=latin1", "", strings.Repeat("\xe9", limit/2+1))
	for _, m := range []bus.Message{bomb, wide} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readWith[note](settings, m)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; err == nil || !strings.Contains(err.Error(), "raise NIJN_MAX_BODY") || taken > limit/4 {
			t.Errorf("the error is %v, after %d bytes were allocated", err, taken)
		}
	}
	if _, err := readWith[note](bus.Settings{MaxBody: 100}, body("", "gzip", hosttest.Zipped(fmt.Sprintf("%100s", "{}")))); err != nil {
		t.Errorf("a body of just the limit gives %v", err)
	}
}

func TestReplies(t *testing.T) {
	type total struct{ Cents int }
	for _, tc := range []struct {
		into     any
		m        bus.Message
		readable bool
	}{
		{new(total), nijnsReply(`{"Other":1}`), true},
		{new(total), bus.Message{Name: "nijn.Reply", ID: uuid.NewString(), Timestamp: sentAt, Body: []byte(`{"Other":1}`)}, false},
		{new(total), body("", "", `{"Other":1}`), false},
		{new(*total), body("", "", `{"Other":1}`), false},
		{new(*total), body("", "", `null`), true},
		{new(int), body("", "", `null`), false},
		{new(time.Time), body("", "", `null`), false},
		{new(int), body(cloudEvent, "", `{"specversion":"1.0"}`), false},
		{new(map[string]int), body("", "", `{"Other":1}`), true},
		{new(struct{}), body("", "", `null`), true},
		{new(struct{}), body("", "", `{"Other":1}`), true},
		{new(struct{}), body("", "", `"failed"`), false},
	} {
		typ := codec.ResultOf(reflect.TypeOf(tc.into).Elem(), tc.m.ContentType)
		if err := codec.New(bus.Settings{}).ReadReply(&tc.m, typ, tc.into); (err == nil) != tc.readable {
			t.Errorf("%s into a %T gives the error %v", tc.m.Body, tc.into, err)
		}
	}
}

// shouting is a codec that is not JSON.
type shouting struct{}

func (shouting) ContentType() string         { return "text/x-shout" }
func (shouting) Marshal(any) ([]byte, error) { return []byte("HEY"), nil }

func (shouting) Unmarshal(text []byte, v any) error {
	v.(*note).Text = "shouted " + string(text)
	return nil
}

func TestABusWithItsOwnCodecStillReadsJSON(t *testing.T) {
	for want, m := range map[string]bus.Message{
		"shouted {}":  body("Text/X-Shout; v=1", "", "{}"),
		"shouted HEY": body("text/x-shout", "gzip", hosttest.Zipped("HEY")),
		"spoken":      body("application/json", "", `{"text":"spoken"}`),
	} {
		if got, err := readWith[note](bus.Settings{Codec: shouting{}}, m); err != nil || got.Text != want {
			t.Errorf("got %q, %v, want %q", got.Text, err, want)
		}
	}
}

func TestOnlyJSONRefusesWhatJSONCannotCarry(t *testing.T) {
	type wave struct {
		publisher.DomainEvent
		Amplitude complex128
	}
	if _, err := codec.New(bus.Settings{Codec: shouting{}}).Message(reflect.TypeFor[wave]()); err != nil {
		t.Errorf("another codec gives %v", err)
	}
	if _, err := codec.New(bus.Settings{}).Message(reflect.TypeFor[wave]()); err == nil {
		t.Error("JSON gives no mistake")
	}
}

func TestProtobufThatIsNotLinkedIsAMistake(t *testing.T) {
	type placed struct {
		publisher.DomainEvent `codec:"protobuf"`
		*shoppb.Order
	}
	if _, err := read[placed](bus.Message{}); err == nil || !strings.Contains(err.Error(), `add import _ "github.com/nijn/nijn/bus/protobuf"`) {
		t.Errorf("the error is %v, want it to name the import", err)
	}
}

func FuzzRead(f *testing.F) {
	for _, tc := range readable {
		f.Add(tc.m.ContentType, tc.m.ContentEncoding, tc.m.Body)
	}
	for _, m := range unreadable {
		f.Add(m.ContentType, m.ContentEncoding, m.Body)
	}
	f.Fuzz(func(t *testing.T, contentType, contentEncoding string, data []byte) {
		m := bus.Message{ContentType: contentType, ContentEncoding: contentEncoding, Body: bytes.Clone(data)}
		got, err := readWith[note](bus.Settings{MaxBody: 1 << 16}, m)
		if !bytes.Equal(m.Body, data) || err == nil && !utf8.ValidString(got.Text) {
			t.Fatalf("the body has changed, or %q is not text", got.Text)
		}
		var members map[string]json.RawMessage
		if err != nil || contentType+contentEncoding != "" || json.Unmarshal(data, &members) != nil || len(members) == 0 {
			return
		}
		for name := range members {
			if strings.EqualFold(name, "text") {
				return
			}
		}
		t.Errorf("%q fills no field, and gives no error", data)
	})
}
