package minornijn

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestWithMembers(t *testing.T) {
	const all = `"RoutingKey":"k","Timestamp":5,"CorrelationId":"c"}`
	for body, want := range map[string]string{
		`{}`:                    `{` + all,
		`{"A":{"Timestamp":0}}`: `{"A":{"Timestamp":0},` + all,
		`{"routingKey": "","Timestamp":0,"CorrelationID":"mine"}`: `{"routingKey": "k","Timestamp":5,"CorrelationID":"mine"}`,
		`{"Timestamp":"0001-01-01T00:00:00Z"}`:                    `{"Timestamp":5,"RoutingKey":"k","CorrelationId":"c"}`,
		`[{}]`:                                                    `[{}]`,
		`{no JSON`:                                                `{no JSON`,
	} {
		if got := withMembers([]byte(body), "k", 5, "c"); string(got) != want {
			t.Errorf("withMembers(%s) = %s, want %s", body, got, want)
		}
	}
}

func FuzzWithMembers(f *testing.F) {
	f.Add([]byte(` { "timestamp" : 0 , "a":"}" } `), "a\"\xff")
	f.Fuzz(func(t *testing.T, body []byte, key string) {
		once := withMembers(body, key, 1, key)
		if json.Valid(once) != json.Valid(body) || string(withMembers(once, key, 1, key)) != string(once) {
			t.Errorf("withMembers(%q) = %q, want it as valid as before, and complete", body, once)
		}
	})
}

func TestStallsMatcher(t *testing.T) {
	long := strings.Repeat("a", 17)
	for key, want := range map[string]bool{
		"": false, "loan.a-b": false, long + "." + long + "_1": false, "a-" + long: false,
		long + "-": true, long + " x": true, long + "..x": true, long + ".": true, long + "é": true, "library.loan.extended.to-do": true,
	} {
		if got := stallsMatcher(key); got != want {
			t.Errorf("stallsMatcher(%q) = %t, want %t", key, got, want)
		}
	}
}

func TestRealTime(t *testing.T) {
	for stamp, want := range map[int64]time.Time{
		0: {}, 1_700_000_000: time.Unix(1_700_000_000, 0), 1_700_000_000_123: time.UnixMilli(1_700_000_000_123), 638e15: {},
	} {
		if got := realTime(time.Unix(stamp, 0)); !got.Equal(want) {
			t.Errorf("realTime(%d) = %v, want %v", stamp, got, want)
		}
	}
}
