package calendar

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func instant(text string) time.Time { return must(time.Parse(time.RFC3339, text)) }

func TestTicks(t *testing.T) {
	for _, tc := range []struct{ name, expression, zone, after, want string }{
		{"skipped", "30 2 * * *", "Europe/Amsterdam", "2027-03-27T02:30:00+01:00", "2027-03-28T03:00:00+02:00 2027-03-29T02:30:00+02:00"},
		{"repeated", "30 2 * * *", "Europe/Amsterdam", "2027-10-31T00:00:00+02:00", "2027-10-31T02:30:00+02:00 2027-11-01T02:30:00+01:00"},
		{"asked within the repeat", "30 2 * * *", "Europe/Amsterdam", "2027-10-31T02:10:00+01:00", "2027-11-01T02:30:00+01:00"},
		{"several skipped", "0,30 2,3 * * *", "Europe/Amsterdam", "2027-03-28T00:00:00+01:00", "2027-03-28T03:00:00+02:00 2027-03-28T03:30:00+02:00"},
		{"hourly in spring", "30 * * * *", "Europe/Amsterdam", "2027-03-28T01:30:00+01:00", "2027-03-28T03:30:00+02:00"},
		{"hourly in autumn", "@hourly", "Europe/Amsterdam", "2027-10-31T02:00:00+02:00", "2027-10-31T02:00:00+01:00 2027-10-31T03:00:00+01:00"},
		{"no midnight", "@daily", "America/Santiago", "2022-09-10T12:00:00-04:00", "2022-09-11T01:00:00-03:00 2022-09-12T00:00:00-03:00"},
		{"no Friday", "0 9 * * FRI", "Pacific/Apia", "2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00 2012-01-06T09:00:00+14:00"},
		{"end of a leap year", "0 12 * * *", "Europe/Amsterdam", "2040-12-31T06:00:00+01:00", "2040-12-31T12:00:00+01:00 2041-01-01T12:00:00+01:00"},
		{"eight years", "0 0 29 2 *", "America/New_York", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00-05:00"},
		{"forty years", "0 0 * 2 SUN#5", "UTC", "2088-03-01T00:00:00Z", "2128-02-29T00:00:00Z"},
		{"last day", "0 0 L * *", "UTC", "2028-02-01T00:00:00Z", "2028-02-29T00:00:00Z 2028-03-31T00:00:00Z"},
		{"day or weekday", "0 0 5 * 7", "UTC", "2027-01-01T00:00:00Z", "2027-01-03T00:00:00Z 2027-01-05T00:00:00Z"},
		{"capitals", "@Daily", "UTC", "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z"},
		{"as in Quartz", "0 15 10 ? * Fri#3", "UTC", "2027-01-01T00:00:00Z", "2027-01-15T10:15:00Z"},
		{"last workday", "0 0 LW,3W JAN *", "UTC", "2027-01-01T00:00:00Z", "2027-01-04T00:00:00Z 2027-01-29T00:00:00Z"},
		{"first Monday and last Friday", "0 9 * * MON#1,FRI#L", "UTC", "2027-01-01T00:00:00Z", "2027-01-04T09:00:00Z 2027-01-29T09:00:00Z"},
		{"days before the last", "0 0 L-3 * *", "UTC", "2027-01-01T00:00:00Z", "2027-01-28T00:00:00Z"},
		{"back at midnight", "0 0,23 * * *", "America/Sao_Paulo", "2018-02-17T12:00:00-02:00", "2018-02-17T23:00:00-02:00 2018-02-18T00:00:00-03:00"},
		{"seconds", "*/20 * * * * *", "UTC", "2027-01-01T00:00:19.999Z", "2027-01-01T00:00:20Z 2027-01-01T00:00:40Z"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s, zone, at := must(Parse(tc.expression)), must(time.LoadLocation(tc.zone)), instant(tc.after)
			for want := range strings.FieldsSeq(tc.want) {
				if at = s.Next(at, zone); at.Format(time.RFC3339Nano) != want {
					t.Fatalf("%q ticks at %v, want %s", tc.expression, at, want)
				}
			}
		})
	}
}

// watch finds the ticks as someone would who looked at the clock each quarter of an hour.
func watch(from, to time.Time, fits func(reading time.Time) bool, timeOfDay bool) (ticks []time.Time) {
	const step = 15 * time.Minute
	read := func(t time.Time) time.Time { return t.UTC().Add(offsetAt(t)) }
	highest := read(from)
	for t := from.Add(step); t.Before(to); t = t.Add(step) {
		now := read(t)
		due := !timeOfDay && fits(now)
		for timeOfDay && highest.Before(now) {
			highest = highest.Add(step)
			due = due || fits(highest)
		}
		if due {
			ticks = append(ticks, t)
		}
	}
	return ticks
}

func TestNextAgreesWithWatchingTheClock(t *testing.T) {
	at := func(minute int, hours ...int) func(time.Time) bool {
		return func(r time.Time) bool {
			return r.Minute() == minute && (hours == nil || slices.Contains(hours, r.Hour()))
		}
	}
	schedules := []struct {
		expression string
		fits       func(time.Time) bool
		timeOfDay  bool
	}{
		{"30 2 * * *", at(30, 2), true},
		{"0 0,2,3 * * *", at(0, 0, 2, 3), true},
		{"45 1,3,23 * * *", at(45, 1, 3, 23), true},
		{"15 2 * * SUN", func(r time.Time) bool { return at(15, 2)(r) && r.Weekday() == time.Sunday }, true},
		{"15 * * * *", at(15), false},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"Europe/Amsterdam", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Pacific/Apia"} {
		zone := must(time.LoadLocation(name))
		days := eventfulDays(zone)
		if len(days) < 16 {
			t.Fatalf("%s has only the eventful days %v", name, days)
		}
		for _, day := range days {
			for _, tc := range schedules {
				s, last := must(Parse(tc.expression)), day.Add(-24*time.Hour)
				for _, want := range watch(last, day.Add(48*time.Hour), tc.fits, tc.timeOfDay) {
					between := last.Add(time.Duration(random.Int64N(int64(want.Sub(last)))))
					for _, after := range []time.Time{last, between} {
						if got := s.Next(after, zone); !got.Equal(want) {
							t.Fatalf("%q in %s after %v ticks at %v, want %v", tc.expression, name, after, got, want)
						}
					}
					last = want
				}
			}
		}
	}
}

// eventfulDays are those in which the clocks jump or a year ends. In 2011 Apia skipped a
// day. By 2040, a leap year, every zone follows a rule instead of a table.
func eventfulDays(zone *time.Location) (days []time.Time) {
	for _, year := range []int{2010, 2011, 2012, 2019, 2026, 2027, 2039, 2040} {
		for day := time.Date(year, time.January, 1, 12, 0, 0, 0, zone); day.Year() == year; day = day.Add(24 * time.Hour) {
			if next := day.Add(24 * time.Hour); offsetAt(next) != offsetAt(day) || next.Year() != year {
				days = append(days, day)
			}
		}
	}
	return days
}

func TestEveryMinuteKeepsItsRhythm(t *testing.T) {
	s := must(Parse("* * * * *"))
	for _, name := range []string{"Europe/Amsterdam", "Australia/Lord_Howe", "Pacific/Apia"} {
		zone := must(time.LoadLocation(name))
		jump := instant("2011-01-15T00:00:00Z").In(zone)
		for range 4 {
			_, jump = jump.ZoneBounds()
			for at := jump.Add(-2 * time.Hour); at.Before(jump.Add(2 * time.Hour)); at = at.Add(time.Minute) {
				if got := s.Next(at, zone); got.Sub(at) != time.Minute {
					t.Fatalf("after %v comes %v, want a minute later", at, got)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]error{
		"0 0 30 2 *": ErrNever, "0 0 31 4,6 *": ErrNever, "@manual": ErrNever, "@every 5m": ErrInterval,
		"CRON_TZ=UTC 0 0 * * *": ErrZone, "0 2 * * ? *": ErrYear, "0 2 ? * MON *": ErrYear,
		"0 9 * * 1, 3": ErrList, "0 9 ,17 * * *": ErrList, "0 9,,17 * * *": ErrList, "0 1,*-5 * * *": ErrStar,
		"0 15 10 ? * 6#3": ErrWeekday, "0 0 9 ? * MON,4": ErrWeekday, "@EVERY 5m": ErrInterval,
	} {
		if _, err := Parse(expression); !errors.Is(err, want) {
			t.Errorf("Parse(%q) = %v, want %v", expression, err, want)
		}
	}
}

func FuzzNext(f *testing.F) {
	f.Add("30 2 * * *", uint32(1806195600))
	f.Add("*/7 1-5 22-2 L-3,15W feb-5 FRI#L", uint32(1824944400))
	zone := must(time.LoadLocation("Europe/Amsterdam"))
	f.Fuzz(func(t *testing.T, expression string, seconds uint32) {
		s, err := Parse(expression)
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		tick := s.Next(after, zone)
		if !tick.After(after) || !s.Next(tick.Add(-time.Nanosecond), zone).Equal(tick) {
			t.Errorf("%q after %v ticks at %v, which is no later, or depends on when it is asked", expression, after, tick)
		}
	})
}
