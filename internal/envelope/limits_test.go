package envelope

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"
)

func measure(e *envelope) (count, depth int) {
	for _, cause := range e.Causes {
		c, d := measure(cause)
		count, depth = count+c, max(depth, d+1)
	}
	return count + 1, depth
}

func TestNamedErrorSurvivesLimits(t *testing.T) {
	deep, named := errSoldOut, errSoldOut
	for range 500 {
		deep, named = fmt.Errorf("w: %w", deep), &stepError{"s", named}
	}
	var wide, heavy []error
	for range 5000 {
		wide = append(wide, errors.New("plain"), io.EOF)
	}
	for i := range 40 {
		heavy = append(heavy, &Exception{Type: fmt.Sprint("x.", i), Message: strings.Repeat("\x00", maxText)})
	}
	loop := &opaque{text: "loop"}
	loop.cause = errors.Join(loop, errSoldOut)
	cycle := valueCycle{errSoldOut, nil, nil}
	cycle[2] = cycle

	for name, err := range map[string]error{
		"deep": deep, "deep and named": named, "pointer cycle": loop, "value cycle": cycle,
		"wide":  errors.Join(append(wide, errSoldOut)...),
		"heavy": errors.Join(append(heavy, errSoldOut)...),
	} {
		t.Run(name, func(t *testing.T) {
			body := Codec{}.Encode(err)
			var root envelope
			if err := json.Unmarshal(body, &root); err != nil {
				t.Fatal(err)
			}
			if count, depth := measure(&root); len(body) >= maxBody || count > maxErrors || depth > maxDepth {
				t.Errorf("%d bytes, %d errors and %d levels pass a limit", len(body), count, depth)
			}
			if !errors.Is(Codec{}.Decode(body), errSoldOut) {
				t.Error("the sentinel was lost")
			}
		})
	}
}

func TestLimitsHoldOnReceipt(t *testing.T) {
	body := strings.Repeat(`{"message":"w","causes":[`, 1000) + `{"type":"io.EOF","message":"EOF"}` + strings.Repeat("]}", 1000)
	err, depth := Codec{}.Decode([]byte(body)), 0
	for e := err; len(causesOf(e)) > 0; e = causesOf(e)[0] {
		depth++
	}
	if depth != maxDepth || !errors.Is(err, io.EOF) {
		t.Errorf("io.EOF is %d levels down, want %d", depth, maxDepth)
	}
}

func TestLongTextIsCut(t *testing.T) {
	long := strings.Repeat("€", maxText)
	for _, err := range []error{cross(errors.New(long)), Codec{}.Decode([]byte(`{"message":"` + long + `"}`))} {
		if got := err.Error(); len(got) > maxText || !utf8.ValidString(got) || !strings.HasSuffix(got, "€"+cutMark) {
			t.Errorf("got %d bytes that end in %q", len(got), got[len(got)-20:])
		}
	}
}

func TestDataThatCannotBeSent(t *testing.T) {
	var nested any
	for range 9990 {
		nested = []any{nested}
	}
	for name, value := range map[string]any{"large": strings.Repeat("x", maxData), "func": t.Name, "nested": nested} {
		err := cross(fieldsError{Fields: map[string]any{"v": value}})
		if ex, ok := errors.AsType[*Exception](err); !ok || ex.Type != "test.Fields" || !errors.Is(err, ErrDecode) {
			t.Errorf("%s: got %T, want the base with its name, matching ErrDecode", name, err)
		}
	}
}

func TestFaultyErrorsStillGetAnEnvelope(t *testing.T) {
	for _, err := range []error{nil, (*zipError)(nil), (*Exception)(nil), (*opaque)(nil), &stepError{}} {
		if got := cross(err).Error(); !strings.Contains(got, "error without text") {
			t.Errorf("%T crossed as %q", err, got)
		}
	}
}
