package tags

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// None, as a value, switches off what another place has set.
const None = "none"

const (
	maxRate     = 1000000
	maxFailures = 10000
)

func isNone(text string) bool { return strings.EqualFold(text, None) }

var rateUnits = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour}

// Rate is how many of a queue's messages may start in a second, a minute or an hour.
// With no Count there is no limit.
type Rate struct {
	Count int
	Per   time.Duration

	none bool // it was switched off, which is more than left out
}

func (r *Rate) set(text string) *fault {
	if r.none = isNone(text); r.none {
		return nil
	}
	count, unit, _ := strings.Cut(text, "/")
	if r.Per = rateUnits[strings.TrimSpace(unit)]; r.Per == 0 {
		return &fault{fmt.Sprintf("is %q, not a number for each s, m or h", text), `write a rate such as "10/s", "90/m" or "1/h", or "none"`}
	}
	return setPart(&r.Count, count, maxRate, `write a whole number from 1 to %d, such as "10/s"; for less, take a longer unit, as in "30/m"`)
}

// String writes r as a tag would.
func (r Rate) String() string {
	if r.Count == 0 {
		return None
	}
	return fmt.Sprintf("%d/%s", r.Count, strings.TrimPrefix(Duration(r.Per).String(), "1"))
}

// Breaker pauses a queue after so many failures in a row. With no Failures there is none.
type Breaker struct {
	Failures int
	Pause    time.Duration

	none bool // it was switched off, which is more than left out
}

func (b *Breaker) set(text string) *fault {
	const fix = `write the failures in a row and then the pause, such as "5,1m", or "none"`
	if b.none = isNone(text); b.none {
		return nil
	}
	parts := strings.Split(text, ",")
	if len(parts) != 2 {
		return &fault{fmt.Sprintf("is %q, not a number and a duration", text), fix}
	}
	if f := setPart(&b.Failures, parts[0], maxFailures, `write from 1 to %d failures and then the pause, such as "5,1m"`); f != nil {
		return f
	}
	return (*Duration)(&b.Pause).set(strings.TrimSpace(parts[1]))
}

// String writes b as a tag would.
func (b Breaker) String() string {
	if b.Failures == 0 {
		return None
	}
	return fmt.Sprintf("%d,%s", b.Failures, Duration(b.Pause))
}

// setPart reads the count in a value of two parts. The fix has a verb for the limit.
func setPart(to *int, text string, limit int, fix string) *fault {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 1 || n > limit {
		return &fault{fmt.Sprintf("has the count %q", text), fmt.Sprintf(fix, limit)}
	}
	*to = n
	return nil
}

// Timeout is how long a handler may take over one attempt.
type Timeout time.Duration

const noTimeout Timeout = -1

func (t *Timeout) set(text string) *fault {
	if isNone(text) {
		*t = noTimeout
		return nil
	}
	return (*Duration)(t).set(text)
}

// Limit is zero if there is none.
func (t Timeout) Limit() time.Duration { return time.Duration(max(t, 0)) }

// String writes t as a tag would.
func (t Timeout) String() string {
	if t.Limit() == 0 {
		return None
	}
	return Duration(t).String()
}
