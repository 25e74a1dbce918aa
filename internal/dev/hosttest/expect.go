package hosttest

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// patience bounds each wait for something that is bound to happen.
const patience = 90 * time.Second

// Receive returns the channel's next value, or ends the test if none comes.
func Receive[T any](t testing.TB, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatalf("no %T came within %v", v, patience)
	}
	return v
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// Mentions fails the test unless err is an error whose text has all the parts.
func Mentions(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || !containsAll(err.Error(), parts) {
		t.Errorf("error = %v, want it to contain %q", err, parts)
	}
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// Eventually waits for a state that gives no signal, such as a broker's or a health check's.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	tick, timeout := time.Tick(10*time.Millisecond), time.After(patience)
	for !holds() {
		select {
		case <-tick:
		case <-timeout:
			t.Fatalf("waited %v for this: %s", patience, what)
		}
	}
}
