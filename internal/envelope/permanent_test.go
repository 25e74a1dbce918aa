package envelope

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestIsPermanent(t *testing.T) {
	marked := Permanent(io.EOF)
	loop := &opaque{}
	loop.cause = loop
	for _, tc := range []struct {
		name string
		err  error
		want bool
	}{
		{"nil", Permanent(nil), false},
		{"plain", io.EOF, false},
		{"wrapped", fmt.Errorf("a: %w", marked), true},
		{"every branch", errors.Join(marked, marked), true},
		{"one branch", errors.Join(marked, io.EOF), false},
		{"marked join", Permanent(errors.Join(io.EOF, io.EOF)), true},
		{"received", cross(marked), false},
		{"cycle", loop, false},
		{"nil pointer", (*opaque)(nil), false},
	} {
		if got := IsPermanent(tc.err); got != tc.want {
			t.Errorf("%s: IsPermanent = %v, want %v", tc.name, got, tc.want)
		}
	}
}
