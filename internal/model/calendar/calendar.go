// Package calendar works out when a cron expression ticks in a time zone.
//
// Start with [Parse]. A library reads the expression and finds the next reading
// of a wall clock that fits it. This package turns readings into instants, which
// is where daylight saving comes in. It runs nothing, and carries no zone data.
package calendar

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// The faults of an expression that have a fix of their own.
var (
	ErrZone     = errors.New("it names a time zone")
	ErrInterval = errors.New("it is no time on the clock, so instances would not agree on its ticks")
	ErrYear     = errors.New("it has a ? outside the days, as an expression that ends in a year does")
	ErrList     = errors.New("a list has an empty item")
	ErrStar     = errors.New("a range begins with * or ?")
	ErrWeekday  = errors.New("with a ? it may be meant for Quartz, which numbers the weekdays differently")
	ErrNever    = errors.New("no date fits it")
)

const (
	// longestGap is the most years between two Februaries that have five of one weekday.
	longestGap = 40
	allHours   = 1<<24 - 1
)

var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
	cron.Descriptor | cron.DowOrDom | cron.DomL | cron.DomW | cron.DowNth | cron.DowLast).WithMaxSearchYears(longestGap)

// Schedule is a cron expression that has ticks.
type Schedule struct {
	// readings runs in UTC, which stands for a wall clock that never jumps.
	readings *cron.SpecSchedule
}

// Parse reads five fields, six with the seconds in front, or a word such as @daily.
func Parse(expression string) (Schedule, error) {
	expression = strings.ToLower(expression)
	if err := checkMeaning(expression); err != nil {
		return Schedule{}, err
	}
	parsed, err := parser.Parse(expression)
	if err != nil {
		return Schedule{}, err
	}
	readings, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return Schedule{}, ErrNever
	}
	readings.Location = time.UTC
	if readings.Next(time.Unix(0, 0)).IsZero() {
		return Schedule{}, ErrNever
	}
	return Schedule{readings}, nil
}

// numberedWeekday leaves out the numbers of a step and of an nth weekday.
var numberedWeekday = regexp.MustCompile(`(^|[,-])\d`)

// checkMeaning refuses what the library would read as something that its writer may not mean.
func checkMeaning(expression string) error {
	fields := strings.Fields(expression)
	hasEmptyItem := func(field string) bool { return slices.Contains(strings.Split(field, ","), "") }
	switch {
	case strings.Contains(expression, "tz="):
		return ErrZone
	case strings.HasPrefix(expression, "@every"):
		return ErrInterval
	case slices.ContainsFunc(fields, hasEmptyItem): // "0 9, 17 * * *" has six fields, and would tick at 17:09
		return ErrList
	case strings.Contains(expression, "*-") || strings.Contains(expression, "?-"):
		return ErrStar
	case len(fields) != 6:
	case fields[2] == "?" || fields[4] == "?":
		return ErrYear
	case fields[3] == "?" && numberedWeekday.MatchString(fields[5]):
		return ErrWeekday
	}
	return nil
}

// Next returns the first tick later than after, in zone.
//
// A time that the clocks skip ticks as they jump, and one that they repeat ticks
// the first time. An expression that takes every hour asks for a rhythm and not
// for a time of day, so it ticks whenever the clock shows a time that fits.
func (s Schedule) Next(after time.Time, zone *time.Location) time.Time {
	timeOfDay := s.readings.Hour&allHours != allHours
	for p := periodAt(after.In(zone)); ; {
		from := p.reading(after)
		if timeOfDay {
			from = latest(from, p.shownBefore)
		}
		reading := s.readings.Next(from)
		if tick := reading.Add(-p.offset); p.end.IsZero() || tick.Before(p.end) {
			return tick.In(zone)
		}
		jump := p.end
		p, after = periodAt(jump), jump.Add(-time.Nanosecond)
		if timeOfDay && reading.Before(p.reading(jump)) {
			return jump
		}
	}
}

// period is a stretch of time in which a zone's clocks do not jump.
type period struct {
	offset time.Duration
	end    time.Time // zero if it has none
	// shownBefore is the last reading of the period before.
	shownBefore time.Time
}

func periodAt(t time.Time) period {
	start, end := t.ZoneBounds()
	// Where a zone follows a yearly rule, ZoneBounds ends a leap year a day early.
	if !end.IsZero() && !end.After(t) {
		end = end.Add(24 * time.Hour)
	}
	last := start.Add(-time.Nanosecond).In(t.Location())
	return period{offset: offsetAt(t), end: end, shownBefore: last.UTC().Add(offsetAt(last))}
}

// reading is what the period's clocks show at t.
func (p period) reading(t time.Time) time.Time { return t.UTC().Add(p.offset) }

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
