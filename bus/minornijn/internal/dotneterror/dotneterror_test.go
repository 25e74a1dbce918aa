package dotneterror

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/exceptions"
	"github.com/nijn/nijn/internal/envelope"
)

type late struct {
	Days int
	Wait time.Duration
}

func (*late) Error() string { return "late" }

var errShut, errOurs, errTheirs = errors.New("shut"), errors.New("ours"), errors.New("theirs")

func init() {
	exceptions.Register[*late]("Library.LateException")
	exceptions.RegisterValue("ShutException", errShut)
	exceptions.RegisterValue("Ours.TwinException", errOurs)
	exceptions.RegisterValue("Theirs.TwinException", errTheirs)
}

const lateBody = `{"ClassName":"Library.LateException","Message":"overdue","Days":3.0,"Wait":"00:01:00"}`

func decode(replyType, body string, exclude ...string) error {
	return envelope.Codec{Exclude: exclude}.Decode(ToEnvelope(replyType, []byte(body)))
}

func TestRegisteredClassInEachForm(t *testing.T) {
	for _, tc := range []struct{ name, replyType, body, text string }{
		{"plain", "LateException", lateBody, "overdue"},
		{"not serializable", "LateException", `{"Days":3,"Wait":"00:01:00","Message":"overdue","StackTrace":"at X"}`, "overdue"},
		{"async", "AggregateException", `{"ClassName":"System.AggregateException","Message":"m","InnerException":` + lateBody + `,"InnerExceptions":[` + lateBody + `]}`, "overdue"},
		{"second of two", "AggregateException", `{"ClassName":"System.AggregateException","Message":"m","InnerExceptions":[{"Message":"x"},` + lateBody + `]}`, "m"},
		{"inner", "IOException", `{"ClassName":"System.IO.IOException","Message":"outer","InnerException":` + lateBody + `}`, "outer"},
	} {
		err := decode(tc.replyType, tc.body)
		if got, ok := errors.AsType[*late](err); !ok || *got != (late{3, time.Minute}) || err.Error() != tc.text {
			t.Errorf("%s: got %q holding %+v, want %q holding the fields", tc.name, err, got, tc.text)
		}
		if err := decode(tc.replyType, tc.body, "Library."); errors.As(err, new(*late)) || err.Error() != tc.text {
			t.Errorf("%s, excluded: got %#v, want only the text", tc.name, err)
		}
	}
}

func TestNames(t *testing.T) {
	for _, tc := range []struct {
		class, exclude string
		want           error
	}{
		{"Library.Desk+ShutException", "none", errShut},
		{"Library.ShutException", "Library.", nil},
		{"Library.ShutException", "Shut", nil},
		{"Theirs.TwinException", "none", errTheirs},
		{"Third.TwinException", "none", nil},
	} {
		err := decode("Exception", `{"ClassName":"`+tc.class+`","Message":"m"}`, tc.exclude)
		for _, sentinel := range []error{errShut, errOurs, errTheirs} {
			if got, want := errors.Is(err, sentinel), errors.Is(tc.want, sentinel); got != want {
				t.Errorf("%s without %q: errors.Is(%v) = %t, want %t", tc.class, tc.exclude, sentinel, got, want)
			}
		}
	}
}

func TestUnknownClassPassesThroughWithoutItsStack(t *testing.T) {
	err := decode("FineException", `{"ClassName":"Library.FineException","Message":"pay","Euros":2.50,"StackTraceString":"at Secret"}`)
	if ex, ok := errors.AsType[*exceptions.Exception](err); !ok || ex.Type != "Library.FineException" || ex.Message != "pay" {
		t.Fatalf("got %#v, want the base exception with the class and the message", err)
	}
	replyType, body := FromEnvelope(envelope.Codec{}.Encode(err))
	if replyType != "FineException" || !strings.Contains(string(body), `"Euros":2.50`) || strings.Contains(string(body), "Secret") {
		t.Errorf("passed on as %s %s; want its class and field, and no stack", replyType, body)
	}
}

func TestMisfitsMatchErrDecode(t *testing.T) {
	for _, body := range []string{"", "null", "[1]", `{"Days":1.5}`} {
		if err := decode("LateException", body); !errors.Is(err, exceptions.ErrDecode) {
			t.Errorf("body %q gives %#v, want ErrDecode", body, err)
		}
	}
}

func TestFromEnvelope(t *testing.T) {
	for _, tc := range []struct {
		err                      error
		exclude, replyType, part string
	}{
		{errors.New("boom"), "none", "Exception", `"ClassName":"System.Exception"`},
		{fmt.Errorf("%w, %w", io.EOF, &late{Wait: time.Hour}), "none", "LateException", `"Wait":"01:00:00"`},
		{&late{}, "Library.", "Exception", `"ClassName":"System.Exception"`},
		{&exceptions.Exception{Type: "Exceptions.Empty"}, "none", "EmptyException", `"ClassName":"Exceptions.EmptyException"`},
		{&exceptions.Exception{Type: "System.ArgumentException"}, "none", "ArgumentException", `"ParamName":null`},
		{&exceptions.Exception{Type: strings.Repeat("n", 255)}, "none", "Exception", `"ClassName":"System.Exception"`},
	} {
		replyType, body := FromEnvelope(envelope.Codec{Exclude: []string{tc.exclude}}.Encode(tc.err))
		if replyType != tc.replyType || !strings.Contains(string(body), tc.part) {
			t.Errorf("%#v is sent as %s %s; want %s with %s", tc.err, replyType, body, tc.replyType, tc.part)
		}
	}
}

// Whatever comes in can be passed on as an exception that C# can rebuild.
func FuzzPassOn(f *testing.F) {
	f.Add("LateException", lateBody)
	f.Add("AggregateException", `{"InnerExceptions":[null,{"InnerException":{"Message":1}}],"HResult":0,"Data":4}`)
	f.Add("Exception", strings.Repeat(`{"InnerException":`, 100)+"null"+strings.Repeat("}", 100))
	f.Fuzz(func(t *testing.T, replyType, body string) {
		replyType, reply := FromEnvelope(envelope.Codec{}.Encode(decode(replyType, body)))
		var o object
		if err := json.Unmarshal(reply, &o); err != nil || !Is(replyType) || len(replyType) > 255 || string(o["HResult"]) != "-2146233088" {
			t.Errorf("passed on as %q %s (%v)", replyType, reply, err)
		}
	})
}
