package tags_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/model/tags"
)

func TestFlowAndTimingAsPeopleTypeThem(t *testing.T) {
	accepts(t, `rate:" 90 / m" breaker:"5, 1m30s" timeout:"1.5s" cron:" 0  2 * * mon-FRI " zone:"Europe/Amsterdam"`, tags.CommandMarker{
		Settings: tags.Settings{
			Rate:    tags.Rate{Count: 90, Per: time.Minute},
			Breaker: tags.Breaker{Failures: 5, Pause: 90 * time.Second},
			Timeout: tags.Timeout(1500 * time.Millisecond),
		},
		Timing: tags.Timing{Cron: "0 2 * * mon-FRI", Zone: "Europe/Amsterdam"},
	})
}

func TestMistakesInFlowAndTiming(t *testing.T) {
	for tag, want := range map[string]string{
		`rate:"10"`:              `write a rate such as "10/s"`,
		`rate:"10/d"`:            `not a number for each s, m or h`,
		`rate:"1/10s"`:           `not a number for each s, m or h`,
		`rate:"0.5/s"`:           `take a longer unit`,
		`rate:"0/s"`:             `from 1 to 1000000`,
		`breaker:"5"`:            `such as "5,1m"`,
		`breaker:"1m,5"`:         `has the count "1m"`,
		`breaker:"5,60"`:         `has "60", not a duration`,
		`timeout:"0s"`:           `out of range`,
		`cron:"0 2 * *"`:         `write the minute, hour, day, month and weekday`,
		`cron:"60 2 * * *"`:      `is not valid`,
		`cron:"0 0 31 2 *"`:      `never fires`,
		`cron:"@every 1h"`:       `"*/5 * * * *"`,
		`cron:"TZ=UTC @daily"`:   `move the zone`,
		`cron:"0 2 * * ? *"`:     `remove the year`,
		`cron:"0 9, 17 * * *"`:   `with no blanks`,
		`cron:"*-5 * * * *"`:     `write a step`,
		`cron:"0 0 9 ? * 2-6"`:   `name the weekdays`,
		`zone:"EST"`:             `"America/New_York"`,
		`zone:"Amsterdam"`:       `write an IANA name`,
		`zone:"+01:00"`:          `write an IANA name`,
		`zone:"Local"`:           `may differ from one instance`,
		`zone:"../../localtime"`: `is unknown`,

		`cron:"` + strings.Repeat("1,", 500) + `2 * * * *"`: `shorten it to 1000`,
	} {
		if got := report[tags.CommandMarker](tag).Mistakes; len(got) != 1 || !strings.Contains(got.Error(), want) {
			t.Errorf("%.40s gives %v\nwant one mistake with %q", tag, got, want)
		}
	}
}

func FuzzRateAndBreaker(f *testing.F) {
	f.Add("10/s", "5,1m")
	f.Add("+1 / h", "NONE")
	f.Fuzz(func(t *testing.T, rate, breaker string) {
		got, r := tags.ParseMap[tags.Settings]("", map[string]string{"rate": rate, "breaker": breaker})
		if len(r.Mistakes) > 0 {
			return
		}
		again, _ := tags.ParseMap[tags.Settings]("", map[string]string{"rate": got.Rate.String(), "breaker": got.Breaker.String()})
		if again.Rate != got.Rate || again.Breaker != got.Breaker {
			t.Errorf("%q and %q give %+v, which reads back as %+v", rate, breaker, got, again)
		}
	})
}
