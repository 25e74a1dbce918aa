package envelope

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// observe returns all that Error, errors.Is and errors.As tell about err.
func observe(err error) []string {
	seen := []string{err.Error()}
	for _, e := range known() {
		if e.sentinel != nil {
			if errors.Is(err, e.sentinel) {
				seen = append(seen, e.name)
			}
		} else if target := reflect.New(e.typ); errors.As(err, target.Interface()) {
			seen = append(seen, e.name+string(e.data(target.Elem()))+target.Elem().Interface().(error).Error())
		}
	}
	return seen
}

func checkCrosses(t *testing.T, err error) {
	t.Helper()
	want := observe(err)
	for way, got := range map[string]error{"direct": cross(err), "twice": cross(cross(err)), "relayed": relay(err)} {
		if got := observe(got); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: caller sees %q, handler saw %q", way, got, want)
		}
	}
}

func TestCallerSeesWhatHandlerSaw(t *testing.T) {
	_, pathErr := os.Open(filepath.Join(t.TempDir(), "missing"))
	_, numErr := strconv.Atoi("x")
	zip := &zipError{"0", math.MaxInt64}
	for name, err := range map[string]error{
		"plain":         errors.New("plain <&>"),
		"empty text":    errors.New(""),
		"wrapped":       fmt.Errorf("tax: %w", zip),
		"two verbs":     fmt.Errorf("%w and %w", zip, context.Canceled),
		"joined":        errors.Join(errors.New("a"), statusCode(4), errLastOne),
		"uncomparable":  fieldsError{map[string]any{"id": int64(math.MaxInt64)}, time.Unix(5, 6).UTC()},
		"own Unwrap":    &stepError{"pay", &stepError{"card", zip}},
		"path":          pathErr,
		"number":        numErr,
		"link":          &os.LinkError{Op: "link", Old: "a", New: "b", Err: os.NewSyscallError("link", syscall.EEXIST)},
		"Is method":     syscall.ENOENT,
		"As method":     disguise{zip},
		"permanent":     Permanent(fmt.Errorf("x: %w", Permanent(zip))),
		"under a stray": &opaque{"failed", &opaque{"hidden", io.EOF}},
	} {
		t.Run(name, func(t *testing.T) { checkCrosses(t, err) })
	}
}

func randomError(r *rand.Rand, depth int) error {
	if depth == 0 {
		leaves := []error{
			errors.New("plain"), errSoldOut, errLastOne, io.EOF, syscall.EACCES, statusCode(r.IntN(9)),
			&zipError{"é\"\n", r.Int64()}, fieldsError{Fields: map[string]any{"n": r.Uint64()}},
		}
		return leaves[r.IntN(len(leaves))]
	}
	next := func() error { return randomError(r, r.IntN(depth)) }
	switch r.IntN(7) {
	case 0:
		return fmt.Errorf("wrap: %w", next())
	case 1:
		return fmt.Errorf("%w, %w", next(), next())
	case 2:
		return errors.Join(next(), next(), next())
	case 3:
		return &stepError{strconv.Itoa(r.IntN(9)), next()}
	case 4:
		return &fs.PathError{Op: "open", Path: "p", Err: next()}
	case 5:
		return &opaque{"opaque", next()}
	}
	return Permanent(next())
}

func TestRandomTreesCross(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 400 {
		checkCrosses(t, randomError(r, 8))
	}
}

func TestKnownErrorsComeBackBare(t *testing.T) {
	for _, want := range []error{errSoldOut, errLastOne, io.EOF, statusCode(3)} {
		if got := cross(Permanent(want)); any(got) != any(want) {
			t.Errorf("cross(%v) = %#v, want the same value", want, got)
		}
	}
	if got := cross(&zipError{"1", 2}); !reflect.DeepEqual(got, &zipError{"1", 2}) {
		t.Errorf("got %#v, want a bare *zipError", got)
	}
}

func TestWireFormat(t *testing.T) {
	for _, tc := range []struct {
		name    string
		exclude []string
		err     error
		want    string
	}{
		{"type", nil, &zipError{"0", 1}, `{"type":"test.Zip","message":"unknown zip 0","data":{"Zip":"0","ID":1}}`},
		{"cause", nil, fmt.Errorf("a: %w", io.EOF), `{"type":"","message":"a: EOF","causes":[{"type":"io.EOF","message":"EOF"}]}`},
		{"hidden text", nil, &opaque{"failed", errors.New("secret")}, `{"type":"","message":"failed"}`},
		{"base", nil, &Exception{Type: "x.Y", Message: "m"}, `{"type":"x.Y","message":"m"}`},
		{"excluded type", []string{"test."}, &zipError{"0", 1}, `{"type":"","message":"unknown zip 0"}`},
		{"excluded base", []string{"x."}, &Exception{Type: "x.Y", Message: "m"}, `{"type":"","message":"m"}`},
		{"excluded match", []string{"fs."}, &opaque{"no", syscall.ENOENT}, `{"type":"","message":"no"}`},
		{"panic in MarshalJSON", nil, &touchyError{}, `{"type":"test.Touchy","message":"touchy","lost":true}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := string(Codec{tc.exclude}.Encode(tc.err)); got != tc.want {
				t.Errorf("got  %s\nwant %s", got, tc.want)
			}
		})
	}
}

func TestExcludedOnReceipt(t *testing.T) {
	err := Codec{Exclude: []string{"test.Z"}}.Decode(Codec{}.Encode(errors.Join(&zipError{"0", 77}, errSoldOut)))
	if body := string(Codec{}.Encode(err)); strings.Contains(body, "test.Zip") || strings.Contains(body, "77") || !errors.Is(err, errSoldOut) {
		t.Errorf("received %s, want test.SoldOut and neither name nor data of test.Zip", body)
	}
}

func TestAsFindsTheNamedException(t *testing.T) {
	err := cross(fmt.Errorf("a: %w", errors.Join(errors.New("b"), &Exception{Type: "x.Y", Message: "c"})))
	if ex, ok := errors.AsType[*Exception](err); !ok || ex.Type != "x.Y" || err.Error() != "a: b\nc" {
		t.Errorf("As found %#v in %q, want the exception x.Y", ex, err)
	}
}

func TestUndecodable(t *testing.T) {
	for _, body := range []string{
		``, `null`, `{}`, `[]`, `"text"`, `{"message":3}`, `{"message":"m"} x`,
		`{"message":"` + strings.Repeat("x", maxBody) + `"}`,
		`{"type":"test.Zip","message":"m","data":{"Zip":5}}`,
		`{"type":"test.Zip","message":"m","lost":true}`,
		`{"type":"test.Touchy","message":"m","data":{}}`,
	} {
		err := Codec{}.Decode([]byte(body))
		if reflect.TypeOf(err) != reflect.TypeFor[*Exception]() || !errors.Is(err, ErrDecode) || !errors.Is(cross(err), ErrDecode) {
			t.Errorf("Decode(%.60q) = %#v, want an *Exception that matches ErrDecode", body, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		f.Add(Codec{}.Encode(randomError(r, 4)))
	}
	f.Add([]byte(`{"type":"fs.PathError","data":null,"causes":[null,{}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		err := Codec{}.Decode(body)
		again := Codec{}.Encode(err)
		if !json.Valid(again) || len(again) >= maxBody {
			t.Fatalf("encoded again as %d bytes: %.200q", len(again), again)
		}
		if got := (Codec{}).Decode(again); got.Error() != err.Error() {
			t.Fatalf("text changed from %q to %q", err, got)
		}
	})
}
