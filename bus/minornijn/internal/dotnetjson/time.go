package dotnetjson

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"time"
)

// parseDateTime takes a date with no zone as UTC, so that every host reads the
// same instant, and the default DateTime is the zero time.
func parseDateTime(text string) (time.Time, error) {
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil {
			return inRange(t)
		}
	}
	return time.Time{}, errors.New("a date looks like 2006-01-02T15:04:05, with or without a fraction and a zone")
}

// parseMilliseconds reads the Timestamp member of an event or command.
func parseMilliseconds(number string) (time.Time, error) {
	var ms int64
	if err := setInteger(reflect.ValueOf(&ms).Elem(), number); err != nil || ms == 0 {
		return time.Time{}, err
	}
	return inRange(time.UnixMilli(ms).UTC())
}

// inRange refuses a time that could not be written again, such as .NET's ticks read as milliseconds.
func inRange(t time.Time) (time.Time, error) {
	if _, err := t.MarshalText(); err != nil {
		return time.Time{}, errRange
	}
	return t, nil
}

var timeSpan = regexp.MustCompile(`^(-?)(?:(\d{1,8})\.)?([01]\d|2[0-3]):([0-5]\d):([0-5]\d(?:\.\d{1,9})?)$`)

func parseTimeSpan(text string) (time.Duration, error) {
	m := timeSpan.FindStringSubmatch(text)
	if m == nil {
		return 0, errors.New("a TimeSpan looks like [-][d.]hh:mm:ss[.fffffff]")
	}
	days, _ := strconv.ParseInt(m[2], 10, 64) // 0 if there are none
	d, err := time.ParseDuration(fmt.Sprintf("%s%dh%sh%sm%ss", m[1], days*24, m[3], m[4], m[5]))
	if err != nil {
		return 0, errors.New("it is longer than 292 years")
	}
	return d, nil
}

// formatTimeSpan drops what is finer than .NET's tick of 100 ns, which C# would refuse.
func formatTimeSpan(d time.Duration) string {
	const perSecond = 10_000_000
	ticks, text := int64(d/100), ""
	if ticks < 0 {
		ticks, text = -ticks, "-"
	}
	seconds := ticks / perSecond
	if days := seconds / 86400; days > 0 {
		text += fmt.Sprintf("%d.", days)
	}
	text += fmt.Sprintf("%02d:%02d:%02d", seconds/3600%24, seconds/60%60, seconds%60)
	if fraction := ticks % perSecond; fraction > 0 {
		text += fmt.Sprintf(".%07d", fraction)
	}
	return text
}
