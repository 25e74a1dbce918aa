package tags_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/nijn/nijn/internal/model/tags"
)

func report[T tags.Place](raw string) *tags.Report {
	_, r := tags.Parse[T]("here", raw)
	return r
}

func accepts[T tags.Place](t *testing.T, raw string, want T) {
	t.Helper()
	if got, r := tags.Parse[T]("here", raw); len(r.Mistakes) > 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("Parse(%s) = %#v, %v, want %#v", raw, got, r.Mistakes.Err(), want)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	accepts(t, ``, tags.QueueMarker{})
	accepts(t, ` queue:" a " concurrency:"010"`+"\r\n\t"+`prefetch:"65535" retry:"1ms , 720h" kind:"Classic" scope:"MESSAGE"`,
		tags.QueueMarker{Queue: "a", Scope: tags.PerMessage, Settings: tags.Settings{
			Concurrency: 10, Prefetch: 65535, Retry: tags.Delays{time.Millisecond, 720 * time.Hour}, Kind: "classic",
		}})
	accepts(t, `retry:"None"`, tags.QueueMarker{Settings: tags.Settings{Retry: tags.Delays{}}})
	accepts(t, `topic:"a.*, b.#,a.*" method:"On"`, tags.TopicMarker{Patterns: tags.Patterns{"a.*", "b.#"}, Method: "On"})
	accepts(t, `topic:"a.b" name:"New, Old"`, tags.Event{Topic: "a.b", Names: tags.Names{"New", "Old"}})
	accepts(t, `timeout:"1.5s"`, tags.Command{Timeout: tags.Duration(1500 * time.Millisecond)})
	longest := strings.Repeat("q", 180)
	accepts(t, `queue:"`+longest+`"`, tags.CommandMarker{Queue: tags.QueueName(longest)})
}

func TestMistakes(t *testing.T) {
	queue, event, command, topic := report[tags.QueueMarker], report[tags.Event], report[tags.Command], report[tags.TopicMarker]
	for _, tc := range []struct {
		name            string
		parse           func(string) *tags.Report
		tag, cause, fix string
	}{
		{"misspelt key", queue, `qeue:"a"`, `unknown tag key "qeue"`, `rename "qeue" to "queue"`},
		{"capital key", queue, `Queue:"a"`, `unknown tag key "Queue"`, `rename "Queue" to "queue"`},
		{"foreign key", event, `timeout:"1s"`, `unknown tag key "timeout"`, `one of topic, name`},
		{"json", event, `json:"-"`, `json tag`, `remove it`},
		{"repeated key", queue, `queue:"a" queue:"b"`, `"queue" is repeated`, `keep one "queue"`},
		{"no quotes", queue, `queue:a`, `"queue" is not followed by a colon and a quoted value`, `double quotes`},
		{"space at colon", queue, `queue: "a"`, `malformed tag`, `no space at the colon`},
		{"comma between pairs", queue, `queue:"a",kind:"quorum"`, `a key should start at ",kind`, `only spaces`},
		{"open quote", queue, `queue:"a`, `not a Go string`, `close its quotes`},
		{"empty", queue, `queue:" "`, `queue is empty`, `give "queue" a value`},
		{"word for number", queue, `prefetch:"ten"`, `prefetch is "ten", not a number`, `prefetch:"10"`},
		{"hexadecimal", queue, `concurrency:"0x10"`, `not a number`, `concurrency:"10"`},
		{"zero", queue, `concurrency:"0"`, `out of range`, `1 to 10000`},
		{"many workers", queue, `concurrency:"10001"`, `out of range`, `1 to 10000`},
		{"large prefetch", queue, `prefetch:"65536"`, `out of range`, `1 to 65535`},
		{"overflow", queue, `prefetch:"99999999999999999999"`, `out of range`, `1 to 65535`},
		{"starved workers", queue, `concurrency:"5" prefetch:"4"`, `below the concurrency of 5`, `raise prefetch to 5`},
		{"retry count", queue, `retry:"3"`, `retry has "3", not a duration`, `list of delays`},
		{"short delay", queue, `retry:"0s"`, `out of range`, `1ms to 720h`},
		{"long delay", queue, `retry:"721h"`, `out of range`, `1ms to 720h`},
		{"fine delay", queue, `retry:"1500us"`, `not a whole number of milliseconds`, `round it`},
		{"many delays", queue, `retry:"` + strings.Repeat("1s,", 100) + `1s"`, `has 101 delays`, `at most 100`},
		{"spare comma", queue, `retry:"1s,"`, `empty item`, `spare comma`},
		{"misspelt kind", queue, `kind:"qourum"`, `kind is "qourum"`, `write "quorum"`},
		{"unknown scope", queue, `scope:"request"`, `scope is "request"`, `"singleton" or "message"`},
		{"long queue", queue, `queue:"` + strings.Repeat("q", 181) + `"`, `queue has 181 bytes`, `shorten it to 180`},
		{"reserved queue", queue, `queue:"amq.x"`, `starts with "amq."`, `another name`},
		{"control character", queue, `queue:"a\nb"`, `control character`, `printable`},
		{"long name", command, `name:"` + strings.Repeat("n", 256) + `"`, `name has 256 bytes`, `shorten it to 255`},
		{"negative timeout", command, `timeout:"-1s"`, `timeout has "-1s", out of range`, `from 1ms`},
		{"wildcard in key", event, `topic:"a.*"`, `has a wildcard`, `RoutingKey() string`},
		{"wildcard in word of key", event, `topic:"a*"`, `has a wildcard`, `RoutingKey() string`},
		{"list of keys", event, `topic:"a,b"`, `is a list`, `keep one key`},
		{"bad pattern", topic, `topic:"a.b*"`, `mixes a wildcard`, `alone between dots`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := tc.parse(tc.tag).Mistakes
			if len(got) != 1 || !strings.Contains(got[0].Cause, tc.cause) || !strings.Contains(got[0].Fix, tc.fix) {
				t.Errorf("Parse(%s) = %v\nwant one mistake with %q and %q", tc.tag, got, tc.cause, tc.fix)
			}
		})
	}
}

func TestEveryFaultIsReportedAndTheRestKept(t *testing.T) {
	got, r := tags.Parse[tags.QueueMarker]("here", `qeue:"a" retry:"1s,x" kind:"classic" prefetch:"x"`)
	if want := (tags.QueueMarker{Settings: tags.Settings{Kind: "classic"}}); !reflect.DeepEqual(got, want) || len(r.Mistakes) != 3 {
		t.Errorf("got %+v and %v, want %+v and 3 mistakes", got, r.Mistakes, want)
	}
	for key, want := range map[string]bool{"queue": true, "retry": true, "kind": false, "scope": false} {
		if r.Lost(key) != want {
			t.Errorf("Lost(%q) = %v, want %v", key, !want, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`queue:"a" concurrency:"2" prefetch:"3" retry:"1s,1m" kind:"quorum" scope:"message"`,
		`topic:"a.*,#" name:"A,B" timeout:"2s" method:"M"`, `queue:"\x1b"`, "a\x1b:\"", `queue:"a"queue:"b"`,
		`rate:"10/s" breaker:"5,1m" cron:"*/5 1-3 L * MON#2" zone:"Europe/Amsterdam"`, `cron:"\x1b * * * *" zone:"../a"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		got, r := tags.Parse[tags.CommandMarker]("here", raw)
		for _, m := range slices.Concat(r.Mistakes, report[tags.Event](raw).Mistakes,
			report[tags.Command](raw).Mistakes, report[tags.TopicMarker](raw).Mistakes) {
			if m.Cause == "" || m.Fix == "" || strings.Contains(m.Fix, "bug in nijn") || strings.ContainsFunc(m.Cause+m.Have+m.Fix, unicode.IsControl) {
				t.Fatalf("Parse(%q) gave the unfit mistake %#v", raw, m)
			}
		}
		if got.Concurrency < 0 || got.Concurrency > 10000 || len(got.Queue) > 180 || len(got.Retry) > 100 {
			t.Fatalf("Parse(%q) = %+v, over a limit", raw, got)
		}
		if want, ok := reflect.StructTag(raw).Lookup("queue"); ok && len(r.Mistakes) == 0 && string(got.Queue) != strings.TrimSpace(want) {
			t.Fatalf("Parse(%q) read the queue %q, and reflect reads %q", raw, got.Queue, want)
		}
	})
}
