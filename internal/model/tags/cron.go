package tags

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nijn/nijn/internal/model/calendar"
)

const (
	maxExpression = 1000
	maxZone       = 100
)

// Expression is a cron expression that [calendar.Parse] takes, or [None].
type Expression string

// On reports whether there are ticks.
func (e Expression) On() bool { return e != "" && e != None }

func (e *Expression) set(text string) *fault {
	if isNone(text) {
		*e = None
		return nil
	}
	text = strings.Join(strings.Fields(text), " ")
	if f := checkName(text, maxExpression); f != nil {
		return f
	}
	_, err := calendar.Parse(text)
	if err == nil {
		*e = Expression(text)
		return nil
	}
	cause := "is not valid"
	fix := `write the minute, hour, day, month and weekday, such as "30 2 * * *" for 02:30 each night, or a word such as "@hourly"`
	switch {
	case errors.Is(err, calendar.ErrZone):
		fix = `move the zone to a key of its own, such as zone:"Europe/Amsterdam"`
	case errors.Is(err, calendar.ErrInterval):
		fix = `write the times, such as "*/5 * * * *" for every five minutes`
	case errors.Is(err, calendar.ErrYear):
		fix = "remove the year; of six fields, the first is the second"
	case errors.Is(err, calendar.ErrList):
		fix = `write a list with no blanks, such as "0 9,17 * * *"`
	case errors.Is(err, calendar.ErrStar):
		fix = `write a step such as "*/5", or a range such as "0-5"`
	case errors.Is(err, calendar.ErrWeekday):
		fix = `name the weekdays, such as "MON-FRI"`
	case errors.Is(err, calendar.ErrNever):
		cause, fix = "never fires", `name a day that its month has; "L" is the last day of any month`
	}
	return &fault{fmt.Sprintf("%q %s: %v", text, cause, err), fix}
}

// Zone is the name of a time zone that this process can load.
type Zone string

// withoutSummer has the zones that people write for a place whose clocks are an hour off them all summer.
var withoutSummer = map[string]string{"EST": "America/New_York", "MST": "America/Denver"}

func (z *Zone) set(text string) *fault {
	const fix = `write an IANA name, such as "Europe/Amsterdam" or "UTC"`
	if f := checkName(text, maxZone); f != nil {
		return f
	}
	if strings.EqualFold(text, "Local") || text == "localtime" {
		return &fault{fmt.Sprintf("is %q, which may differ from one instance to the next", text), fix}
	}
	if city := withoutSummer[text]; city != "" {
		return &fault{fmt.Sprintf("is %q, which has no daylight saving", text), fmt.Sprintf(`write a place, such as %q, or for a fixed offset an "Etc/GMT" zone`, city)}
	}
	if _, err := time.LoadLocation(text); err != nil {
		return &fault{fmt.Sprintf("is %q, which is unknown", text), fix + ", with its capitals"}
	}
	*z = Zone(text)
	return nil
}
