package tags

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/nijn/nijn/bus"
)

const (
	day    = 24 * time.Hour
	maxAge = 36500 * day

	retentionFix = `write an age in s, m, h or d, a size in MiB or GiB, or both, such as "30d,20GiB"`
)

// Retention is a [bus.Retention].
type Retention bus.Retention

// Bounded gives each bound that was left out its default, so that no stream fills the broker's disk.
func (r Retention) Bounded() bus.Retention {
	if r.MaxAge == 0 {
		r.MaxAge = 7 * day
	}
	if r.MaxBytes == 0 {
		r.MaxBytes = 10 << 30
	}
	return bus.Retention(r)
}

// String writes the bounds that are set, as a tag would.
func (r Retention) String() string {
	var parts []string
	switch {
	case r.MaxAge == 0:
	case r.MaxAge%day == 0:
		parts = append(parts, fmt.Sprintf("%dd", r.MaxAge/day))
	default:
		parts = append(parts, r.MaxAge.String())
	}
	switch {
	case r.MaxBytes == 0:
	case r.MaxBytes%humanize.GiByte == 0:
		parts = append(parts, fmt.Sprintf("%dGiB", r.MaxBytes/humanize.GiByte))
	default:
		parts = append(parts, fmt.Sprintf("%dB", r.MaxBytes))
	}
	return strings.Join(parts, ",")
}

// Its faults quote no text, as they also serve for a setting.
func (r *Retention) set(text string) *fault {
	list, f := items(text)
	for _, item := range list {
		set := r.setAge
		if strings.HasSuffix(strings.ToLower(item), "b") {
			set = r.setSize
		}
		if f := set(item); f != nil {
			return f
		}
	}
	*r = Retention(r.Bounded())
	return f
}

func (r *Retention) setAge(text string) *fault {
	lower := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	age, err := time.ParseDuration(lower)
	if digits, ok := strings.CutSuffix(lower, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 64)
		age = time.Duration(min(days, uint64(maxAge/day)+1)) * day //nolint:gosec // min keeps it small
	}
	switch {
	case strings.HasSuffix(text, "M"):
		return &fault{"has the unit M, which could be minutes, months or megabytes", retentionFix}
	case err != nil:
		return &fault{"has an item that is neither an age nor a size", retentionFix}
	case age < time.Second || age > maxAge:
		return &fault{"has an age that is out of range", "write an age from 1s to 36500d"}
	case age%time.Second != 0:
		return &fault{"has an age that is not a whole number of seconds", "round it to seconds"}
	case r.MaxAge != 0:
		return &fault{"has two ages", "keep one"}
	}
	r.MaxAge = age
	return nil
}

func (r *Retention) setSize(text string) *fault {
	size, err := humanize.ParseBytes(text)
	switch {
	case err != nil:
		return &fault{"has a size that cannot be read", retentionFix}
	case size == 0 || size > math.MaxInt64:
		return &fault{"has a size that is out of range", "write a size above zero and under 8EiB"}
	case r.MaxBytes != 0:
		return &fault{"has two sizes", "keep one"}
	}
	r.MaxBytes = int64(size)
	return nil
}
