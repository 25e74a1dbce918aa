package tags

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/nijn/nijn/internal/mistake"
)

const (
	maxConcurrency = 10000
	maxPrefetch    = 65535 // AMQP counts it in 16 bits
	maxStep        = 10000
	maxDelays      = 100
	maxDuration    = 30 * 24 * time.Hour
)

// Reconcile checks the settings against each other, and drops what is wrong.
func (s *Settings) Reconcile(where string) mistake.List {
	if s.Prefetch == 0 || int(s.Prefetch) >= int(s.Concurrency) {
		return nil
	}
	found := mistake.List{{
		Where: where,
		Cause: fmt.Sprintf("prefetch is %d, below the concurrency of %d, so workers would stand idle", s.Prefetch, s.Concurrency),
		Fix:   fmt.Sprintf("raise prefetch to %d or more, or remove it", s.Concurrency),
	}}
	s.Prefetch = 0
	return found
}

// Merge takes over each value that s leaves out and from gives, and returns
// their keys. Where both have a value and disagree, s keeps its own, which
// comes first in the conflict.
func Merge[T Settings | Chain | Timing](s *T, from T) (taken []string, conflicts [][2]Pair) {
	to, given := reflect.ValueOf(s).Elem(), reflect.ValueOf(from)
	for f, have := range to.Fields() {
		key, want := f.Tag.Get("tag"), given.FieldByIndex(f.Index)
		switch {
		case want.IsZero():
		case have.IsZero():
			have.Set(want)
			taken = append(taken, key)
		case !reflect.DeepEqual(have.Interface(), want.Interface()):
			conflicts = append(conflicts, [2]Pair{{key, fmt.Sprint(have)}, {key, fmt.Sprint(want)}})
		}
	}
	return taken, conflicts
}

// Override replaces each value of s that from gives, and returns their keys.
func Override[T Settings | Chain | Timing](s *T, from T) (given []string) {
	var merged T
	given, _ = Merge(&merged, from)
	Merge(&merged, *s)
	*s = merged
	return given
}

// Concurrency is how many of a queue's messages are handled at once.
type Concurrency int

func (c *Concurrency) set(text string) *fault {
	return setCount(c, text, "concurrency", maxConcurrency)
}

// Prefetch is how many of a queue's messages may be unsettled at once.
type Prefetch int

func (p *Prefetch) set(text string) *fault { return setCount(p, text, "prefetch", maxPrefetch) }

// Step is a handler's place in a chain.
type Step int

func (s *Step) set(text string) *fault { return setCount(s, text, "step", maxStep) }

// Batch is the most messages that a method gets in one slice.
type Batch int

func (b *Batch) set(text string) *fault { return setCount(b, text, "batch", maxConcurrency) }

func setCount[T ~int](to *T, text, key string, limit int) *fault {
	n, err := strconv.Atoi(text)
	if errors.Is(err, strconv.ErrSyntax) {
		return &fault{fmt.Sprintf("is %q, not a number", text), fmt.Sprintf(`write a whole number, such as %s:"10"`, key)}
	}
	if err != nil || n < 1 || n > limit {
		return &fault{fmt.Sprintf("is %q, out of range", text), fmt.Sprintf("write a number from 1 to %d", limit)}
	}
	*to = T(n)
	return nil
}

// Duration is a whole number of milliseconds, which is what the broker counts in.
type Duration time.Duration

func (d *Duration) set(text string) *fault {
	v, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return &fault{fmt.Sprintf("has %q, not a duration", text), `write a number and a unit (ms, s, m or h), such as "10s"`}
	case v < time.Millisecond || v > maxDuration:
		return &fault{fmt.Sprintf("has %q, out of range", text), "write a duration from 1ms to 720h (30 days)"}
	case v%time.Millisecond != 0:
		return &fault{fmt.Sprintf("has %q, not a whole number of milliseconds", text), "round it to milliseconds"}
	}
	*d = Duration(v)
	return nil
}

// String writes d in the largest unit that divides it, such as "90s".
func (d Duration) String() string {
	v := time.Duration(d)
	switch {
	case v%time.Hour == 0:
		return fmt.Sprintf("%dh", v/time.Hour)
	case v%time.Minute == 0:
		return fmt.Sprintf("%dm", v/time.Minute)
	case v%time.Second == 0:
		return fmt.Sprintf("%ds", v/time.Second)
	}
	return fmt.Sprintf("%dms", v.Milliseconds())
}

// Delays are the waits before each retry. For "none" they are empty, not nil.
type Delays []time.Duration

func (d *Delays) set(text string) *fault {
	*d = Delays{}
	if isNone(text) {
		return nil
	}
	list, f := items(text)
	if len(list) > maxDelays {
		return &fault{fmt.Sprintf("has %d delays", len(list)), fmt.Sprintf("keep at most %d", maxDelays)}
	}
	for _, item := range list {
		var delay Duration
		if f := delay.set(item); f != nil {
			f.fix += `; retry takes a list of delays, such as "1s,10s,1m", or "none"`
			return f
		}
		*d = append(*d, time.Duration(delay))
	}
	return f
}

// String writes equal delays alike, however they were typed.
func (d Delays) String() string {
	if len(d) == 0 {
		return None
	}
	list := make([]string, len(d))
	for i, delay := range d {
		list[i] = Duration(delay).String()
	}
	return strings.Join(list, ",")
}
