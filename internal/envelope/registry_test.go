package envelope

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"
)

type holder[T any] struct{ V T }

func (holder[T]) Error() string { return "holder" }

type oneWay struct{}

func (oneWay) MarshalText() ([]byte, error) { return nil, nil }

type recursive struct {
	statusHolder
	Next   []*recursive
	Times  map[time.Time]any
	Hidden func() `json:"-"`
}

type statusHolder struct{ Code statusCode }

func TestBadRegistrations(t *testing.T) {
	for _, tc := range []struct {
		want     string
		register func()
	}{
		{"name is empty", func() { Register[*zipError]("") }},
		{"shorten it to 255", func() { Register[*zipError](strings.Repeat("n", 256)) }},
		{"not UTF-8", func() { Register[*zipError]("\xff") }},
		{"standard library", func() { Register[*zipError]("io.EOF") }},
		{`"a" is taken by *envelope.zipError`, func() { Register[*zipError]("a"); RegisterValue("a", errSoldOut) }},
		{`both "a" and "b"`, func() { Register[*zipError]("a"); Register[*zipError]("b") }},
		{`both "c" and "d"`, func() { RegisterValue("c", errSoldOut); RegisterValue("d", errSoldOut) }},
		{"sentinel is nil", func() { RegisterValue("a", nil) }},
		{"sentinel is nil", func() { RegisterValue("a", (*zipError)(nil)) }},
		{"cannot be compared", func() { RegisterValue("a", holder[any]{[]int{}}) }},
		{"an interface cannot", func() { Register[error]("a") }},
		{"base exception", func() { Register[*Exception]("a") }},
		{"*envelope.opaque, field cause: an unexported field", func() { Register[*opaque]("a") }},
		{"field V: the interface error", func() { Register[holder[[]error]]("a") }},
		{"field V.V: JSON cannot hold a chan", func() { Register[holder[map[int]*holder[chan int]]]("a") }},
		{"map key of type bool", func() { Register[holder[map[bool]int]]("a") }},
		{"cannot be read back", func() { Register[holder[oneWay]]("a") }},
	} {
		withRegistry(func() {
			tc.register()
			if err := Check(); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("Check() = %v, want it to contain %q", err, tc.want)
			}
		})
	}
}

func TestGoodRegistrationsAtOnce(t *testing.T) {
	withRegistry(func() {
		var wg sync.WaitGroup
		for i := range 8 {
			wg.Go(func() {
				Register[holder[recursive]]("a")
				RegisterValue(fmt.Sprint("status.", i), statusCode(i))
				if got := cross(statusCode(i)); !errors.Is(got, statusCode(i)) {
					t.Errorf("status %d crossed as %#v", i, got)
				}
			})
		}
		wg.Wait()
		if err := Check(); err != nil {
			t.Error(err)
		}
	})
}

func TestRegisteredStandardSentinelKeepsBothNames(t *testing.T) {
	var body []byte
	withRegistry(func() {
		RegisterValue("app.End", io.EOF)
		body = Codec{}.Encode(io.EOF)
	})
	if !strings.HasPrefix(string(body), `{"type":"app.End"`) || !errors.Is(Codec{}.Decode(body), io.EOF) {
		t.Errorf("got %s, want app.End with io.EOF beneath", body)
	}
}
