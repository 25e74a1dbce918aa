package settings

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
)

type env = map[string]string

// load resolves the given variables, and no others, under the layers.
func load(t *testing.T, vars env, layers ...Layer) (Settings, []Notice, mistake.List) {
	t.Helper()
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); ourVariable.MatchString(name) {
			t.Setenv(name, "") // restores it afterwards
			if err := os.Unsetenv(name); err != nil {
				t.Fatal(err)
			}
		}
	}
	for name, value := range vars {
		t.Setenv(name, value)
	}
	layer, notices := Environment()
	s, more, mistakes := Resolve(append([]Layer{layer}, layers...)...)
	return s, append(notices, more...), mistakes
}

func code(s *Setting, text string) Layer { return Layer{s: s.Value("code", text)} }

func TestValues(t *testing.T) {
	for _, tc := range []struct {
		name string
		vars env
		code Layer
		want string
	}{
		{"defaults", nil, nil, "{{nijn topic false false} 5s 30s 16777216  1m0s <nil> {} []} quorum 1m0s 25s"},
		{"empty is unset", env{"NIJN_EXCHANGE_NAME": "", "NIJN_MAX_BODY": " \r"}, nil, "{{nijn topic false false} 5s 30s 16777216  1m0s <nil> {} []} quorum 1m0s 25s"},
		{"as typed", env{
			"NIJN_EXCHANGE_NAME": "\ufeff Shop\r", "NIJN_EXCHANGE_TYPE": "FanOut ", "NIJN_COMMAND_TIMEOUT": "2S\r",
			"NIJN_PUBLISH_TIMEOUT": "1m30s", "NIJN_MAX_BODY": "1.5 kib", "NIJN_QUEUE_KIND": "CLASSIC",
			"NIJN_START_TIMEOUT": "3s", "NIJN_SHUTDOWN_TIMEOUT": "4s",
		}, nil, "{{Shop fanout false false} 2s 1m30s 1536  1m0s <nil> {} []} classic 3s 4s"},
		{"code wins per setting", env{"NIJN_START_TIMEOUT": "3s", "NIJN_MAX_BODY": "512MiB"}, code(StartTimeout, "9s"), "{{nijn topic false false} 5s 30s 536870912  1m0s <nil> {} []} quorum 9s 25s"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s, notices, mistakes := load(t, tc.vars, tc.code)
			if got := fmt.Sprintf("%v %v %v %v", s.Bus, s.QueueKind, s.StartTimeout, s.ShutdownTimeout); got != tc.want || notices != nil || mistakes != nil {
				t.Errorf("%q gives %s, %v, %v; want %s", tc.vars, got, notices, mistakes.Err(), tc.want)
			}
		})
	}
}

func TestMistakes(t *testing.T) {
	for _, tc := range []struct{ name, value, want string }{
		{"NIJN_PORT", "0x10", "1 to 65535"},
		{"NIJN_PORT", "65536", `"65536"`},
		{"NIJN_PORT", "0", "1 to 65535"},
		{"NIJN_PORT", "u:s3cret@h", "1 to 65535"},
		{"NIJN_COMMAND_TIMEOUT", "5", "no unit"},
		{"NIJN_START_TIMEOUT", "0", "above zero"},
		{"NIJN_START_TIMEOUT", "5ns", "under a millisecond"},
		{"NIJN_SHUTDOWN_TIMEOUT", "-1s", "above zero"},
		{"NIJN_PUBLISH_TIMEOUT", "soon\x1b[0m", `"soon\x1b[0m"`},
		{"NIJN_MAX_BODY", "513MiB", "out of range"},
		{"NIJN_MAX_BODY", "0", "out of range"},
		{"NIJN_MAX_BODY", "1,5MiB", "not a size"},
		{"NIJN_MAX_BODY", "1.000", "not a size"},
		{"NIJN_PREFIX", "a.b", "has a dot"},
		{"NIJN_PREFIX", "a..", "has a dot"},
		{"NIJN_PREFIX", ".", "has a dot"},
		{"NIJN_PREFIX", "amq.", "keeps names"},
		{"NIJN_PREFIX", `"Todo"`, "remove the quotes"},
		{"NIJN_PREFIX", strings.Repeat("x", 49), "48 bytes"},
		{"NIJN_TEMPORARY_EXPIRY", "60", "no unit"},
		{"NIJN_TEMPORARY_EXPIRY", "721h", "30 days"},
		{"NIJN_REDIS_URL", "s3cret@h", "redis://"},
		{"NIJN_QUEUE_KIND", "lazy", "quorum, classic"},
		{"NIJN_EXCHANGE_TYPE", "headers", "topic, direct, fanout"},
		{"NIJN_EXCHANGE_NAME", `"shop"`, "remove the quotes"},
		{"NIJN_EXCHANGE_NAME", "a\nb", "control character"},
		{"NIJN_EXCHANGE_NAME", strings.Repeat("x", 256), "255 bytes"},
		{"NIJN_VHOST", strings.Repeat("x", 256), "255 bytes"},
		{"NIJN_VHOST", "amqp://u:s3cret@h", "NIJN_URL"},
		{"NIJN_HOSTNAME", "AMQPS://u:s3cret@h", "is a URL"},
		{"NIJN_HOSTNAME", "u:s3cret@h", "not a name"},
		{"NIJN_HOSTNAME", "u:s3cret", "1 to 65535"},
		{"NIJN_HOSTNAME", "a,b", "several go in NIJN_URL"},
		{"NIJN_URL", "u:s3cret@h", "does not start with amqp://"},
		{"NIJN_URL", `"amqp://u:s3cret@h"`, "no quotes"},
		{"NIJN_URL", "amqp://u:s3cret%zz@h", "%25"},
		{"NIJN_URL", "amqp://u:12/s3cret@h", "%2F"},
		{"NIJN_URL", "amqp://u:12?s3cret@h", "%3F"},
		{"NIJN_URL", "amqp://u:x@s3cret#y@h", "%23"},
		{"NIJN_URL", "amqp://u:s3cret", "malformed"},
		{"NIJN_URL", "amqp://u:s3cret@/v", "not a name"},
		{"NIJN_URL", "amqp://u:s3cret@a,b", "its own amqp://"},
		{"NIJN_URL", "amqp://a/v,b", "runs on"},
		{"NIJN_URL", "amqp://a/;amqp://b", "runs on"},
		{"NIJN_URL", "amqp://a?x=%zz", "options"},
		{"NIJN_URL", "amqp://a,amqp://u:s3cret@b:0", "URL 2 of 2"},
	} {
		t.Run(fmt.Sprintf("%s=%.30s", tc.name, tc.value), func(t *testing.T) {
			_, _, got := load(t, env{tc.name: tc.value})
			if len(got) != 1 || got[0].Where != tc.name || !strings.Contains(got.Error(), tc.want) || strings.Contains(got.Error(), "s3cret") {
				t.Errorf("got %v; want one mistake with %q and no password", got, tc.want)
			}
		})
	}
}

func TestMistakesComeTogether(t *testing.T) {
	_, _, got := load(t, env{"NIJN_HOSTNAME": "h:1", "NIJN_PORT": "2", "NIJN_MAX_BODY": "x", "NIJN_QUEUE_KIND": "x"}, code(ExchangeName, ""))
	var places []string
	for _, m := range got {
		places = append(places, m.Where)
	}
	if want := []string{"NIJN_MAX_BODY", "NIJN_QUEUE_KIND", "NIJN_HOSTNAME", "code"}; !slices.Equal(places, want) {
		t.Errorf("got %v; want mistakes at %v", got, want)
	}
}

func TestNotices(t *testing.T) {
	for _, tc := range []struct {
		name string
		vars env
		want []Notice
	}{
		{"misspelt", env{"NIJN_PASWORD": "s3cret"}, []Notice{{"NIJN_PASWORD", "no such variable; the nearest is NIJN_PASSWORD"}}},
		{"letter case", env{"nijn_url": "s3cret"}, []Notice{{"nijn_url", "no such variable; the nearest is NIJN_URL"}}},
		{"value in the name", env{"NIJN_PASSWORD: s3cret": ""}, []Notice{{"NIJN_PASSWORD", "its name has stray characters; the nearest is NIJN_PASSWORD"}}},
		{"under a URL", env{"NIJN_URL": "amqp://h", "NIJN_PASSWORD": "s3cret"}, []Notice{{"NIJN_PASSWORD", "NIJN_URL replaces it"}}},
		{"Kubernetes", env{
			"NIJN_PORT": "tcp://10.0.0.1:80", "NIJN_SERVICE_HOST": "10.0.0.1", "NIJN_SERVICE_PORT_HTTP": "80",
			"NIJN_PORT_80_TCP": "tcp://10.0.0.1:80", "NIJN_PORT_80_TCP_ADDR": "10.0.0.1", "NIJN_API_PORT": "tcp://10.0.0.2:80",
		}, []Notice{{"NIJN_PORT", "it is a link that Kubernetes sets for a service named nijn, not a port"}}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if _, got, mistakes := load(t, tc.vars); !slices.Equal(got, tc.want) || mistakes != nil {
				t.Errorf("%q gives %q, %v; want %q", tc.vars, got, mistakes.Err(), tc.want)
			}
		})
	}
}

func TestForBus(t *testing.T) {
	given := bus.Settings{CommandTimeout: time.Second}.WithDefaults()
	s, got := ForBus(given, nil, code(URL, "unused"), code(CommandTimeout, "7s"), code(CommandTimeout, "1s"), code(StartTimeout, "2s"))
	if got != nil || !reflect.DeepEqual(s.Bus, given) || s.StartTimeout != 2*time.Second {
		t.Errorf("settings that agree give %+v, %v", s, got.Err())
	}
	if _, got := ForBus(given, nil, code(CommandTimeout, "5s")); len(got) != 1 || !strings.Contains(got[0].Fix, "set it on the bus") {
		t.Errorf("a timeout that differs gives %v; want to be told to set it on the bus", got)
	}
}

func TestPrintingHidesPasswords(t *testing.T) {
	layer := code(URL, "amqp://u:s3cret@h?password=s3cret")
	s, _, _ := Resolve(layer)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
		if got := fmt.Sprintf(verb, []any{s, &s, layer, struct{ s Settings }{s}}); strings.Contains(got, "s3cret") {
			t.Errorf("%s shows the password: %s", verb, got)
		}
	}
}
