package configfile

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/nijn/nijn/internal/config/settings"
)

const sampleYAML = `hostname: rabbit
port: 05672
password: 0123
Command-Timeout: 2s
exchanges:
  Audit.Log: Fanout
  jobs: {TYPE: direct}
queues:
  Tax.Calc:
    prefetch: 5
    retry: [1s, 1M]
    bindings:
      - {exchange: jobs, topic: tax}
      - "order.#"
routes:
  Accounting.AutoTax: {queue: Tax.Calc, timeout: 8s}
handlers:
  Tax.OnAuto: {step: 2, onError: continue}
`

const sampleJSON = `{
	"Hostname":	"rabbit", "port": 5672, "password": "0123", "commandTimeout": "2s", "vhost": null,
	"exchanges": {"Audit.Log": "fanout", "jobs": {"type": "direct"}},
	"queues": {"Tax.Calc": {"prefetch": 5, "retry": "1s,1m",
		"bindings": [{"exchange": "jobs", "topic": "tax"}, {"topic": "order.#"}]}},
	"routes": {"Accounting.AutoTax": {"queue": "Tax.Calc", "timeout": "8s"}},
	"handlers": {"Tax.OnAuto": {"step": 2, "on_error": "continue"}}
}
`

// summary prints what a file comes to, without its line numbers.
func summary(t *testing.T, text string) string {
	t.Helper()
	f, mistakes := parse("f", []byte(text))
	s, _, more := settings.Resolve(f.Settings)
	if mistakes.Add(more...); mistakes != nil {
		t.Fatalf("%q: %v", text, mistakes)
	}
	out := fmt.Sprint(s.URLs(), s.Bus.CommandTimeout)
	for _, e := range f.Declared.Exchanges {
		out += fmt.Sprint(" ", e.Exchange)
	}
	for _, q := range f.Declared.Queues {
		out += fmt.Sprint(" ", q.Name, q.Settings, q.Bindings)
	}
	for _, r := range f.Declared.Routes {
		out += fmt.Sprint(" ", r.Route)
	}
	for _, h := range f.Declared.Handlers {
		out += fmt.Sprint(" ", h.Name, h.Settings)
	}
	return out
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestEveryWayToSaveIt(t *testing.T) {
	const want = "[amqp://guest:0123@rabbit:5672/%2F] 2s {Audit.Log fanout false false} {jobs direct false false} " +
		"Tax.Calcmap[prefetch:5 retry:1s,1m] [{jobs tax} { order.#}] {Accounting.AutoTax  Tax.Calc   8s} Tax.OnAutomap[onerror:continue step:2]"
	for format, text := range map[string]string{"YAML": sampleYAML, "JSON": sampleJSON, "JSON in tabs": "\t" + sampleJSON + "\t\n"} {
		for way, saved := range map[string]string{
			"plain": text, "BOM": "\ufeff" + text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"),
			"UTF-16LE": inUTF16(text, binary.LittleEndian), "UTF-16BE": inUTF16(text, binary.BigEndian),
		} {
			if got := summary(t, saved); got != want {
				t.Errorf("%s, %s:\ngot  %s\nwant %s", format, way, got, want)
			}
		}
	}
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "guest:guest@localhost",
		"# nothing\n---\n":                   "guest:guest@localhost",
		"---\nport: 1\n---\n":                "localhost:1/",
		"vhost:\nprefix: ''\nqueues:":        "5672/%2F",
		"password: 1e3":                      ":1e3@",
		"password: no":                       ":no@",
		"password: 2001-01-01":               ":2001-01-01@",
		"password: ' a '":                    ":%20a%20@",
		"password: ''":                       "guest:@",
		`{"password": "a\/\ud83d\ude00"}`:    ":a%2F%F0%9F%98%80@",
		"{\"password\"\n: \"a\u0085\x7fb\"}": ":a%C2%85%7Fb@",
		"url: [amqp://a, 'amqp://b']":        "@a:5672/%2F amqp://guest:guest@b:",
		"queues: {q: {retry: []}}":           "retry:none",
		"queues: {a: &a {prefetch: 5, ack: false}, b: {prefetch: 6, <<: *a}}": "bmap[ack:false prefetch:6]",
	} {
		if got := summary(t, text); !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want it to contain %q", text, got, want)
		}
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	return text
}

func TestMistakes(t *testing.T) {
	for _, tc := range []struct{ text, want string }{
		{"port: 1\npasword: s3cret", `f:2: the key "pasword" is unknown`},
		{"commandTimout: 1s", `nearest known key is "command_timeout"`},
		{"config: other.yaml", "is unknown"},
		{"queues:\n  q:\n    prefech: 1", `"prefetch"`},
		{"max_body: 1\nMaxBody: 2", `f:2: the key "MaxBody" repeats the one on line 1`},
		{"queues: {q: {}, q: {}}", "repeats"},
		{"handlers: {Tax.On: {}, tax.on: {}}", "repeats"},
		{"a: 1\nqueues: [q]\nroutes: {m: {timeout: 5}}", "3 mistakes"},
		{"routes: {m: {timeout: 0s}}", "above zero"},
		{"queues:\n  q:\n    bindings:\n      - topic: #", "f:4: topic has no value"},
		{"port: 1\n---\nport: 2", "f:2: a second document"},
		{"password: #s3cret", "has no value"},
		{"password: &s3cret", "has no value"},
		{"password: *s3cret", "starts with *"},
		{"password: !s3cret", "starts with !"},
		{"password: {s3cret}", "takes one value"},
		{"password: @s3cret", "not valid YAML"},
		{"password: \"s3cret\\q\"", "not valid YAML"},
		{"password:s3cret", "expected keys"},
		{"{password:s3cret}", "a key is unknown"},
		{"{password: a,s3cret}", "a key is unknown"},
		{"prefix: a\n  password:s3cret", "runs on"},
		{"queues:\n\tq: {}", "f:2: the file is not valid"},
		{"password: s3cret\xe9\n", "UTF-8"},
		{aliasBomb(), "aliases written out"},
		{"queues: &a {<<: *a}", "nested more than"},
		{strings.Repeat("[", 100_000), "max depth"},
		{"{" + strings.Repeat("a: 1,\n", 5000) + "}", "101 mistakes"},
	} {
		_, mistakes := parse("f", []byte(tc.text))
		if got := mistakes.Error(); !strings.Contains(got, tc.want) || strings.Contains(got, "s3cret") {
			t.Errorf("%.80q gives %s\nwant %q, and no password", tc.text, got, tc.want)
		}
	}
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"nijn.yaml": "password_file: pw", "pw": "beside\n", "big.yaml": strings.Repeat("#", largestFile+1),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	f, mistakes := Load(filepath.Join(dir, "nijn.yaml"), "here")
	if s, _, more := settings.Resolve(f.Settings); mistakes != nil || more != nil || !strings.Contains(s.URLs()[0], ":beside@") {
		t.Errorf("a relative path gives %s, %v, %v", s.URLs(), mistakes.Err(), more.Err())
	}
	for name, want := range map[string]string{"big.yaml": "larger than 256 KiB", "": "directory", "password: s3cret": "cannot be read"} {
		if _, got := Load(filepath.Join(dir, name), "here"); !strings.Contains(got.Error(), want) || strings.Contains(got.Error(), "s3cret") {
			t.Errorf("Load(%q) gives %v, want %q", name, got, want)
		}
	}
}

// FuzzParse puts arbitrary text around a password, which no mistake may show.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{sampleYAML, sampleJSON, aliasBomb(), "*", "!", "'", "[", "a,"} {
		f.Add(seed, "")
		f.Add("", seed)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		if _, mistakes := parse("f", []byte(before)); len(mistakes) > mostMistakes+1 {
			t.Errorf("%d mistakes are reported", len(mistakes))
		}
		// A line end or a colon would make the word a key, and keys are shown.
		if strings.ContainsAny(before+after, ":\r\n\u0085\u2028\u2029") {
			return
		}
		if _, mistakes := parse("f", []byte("password: "+before+"s3cret"+after)); strings.Contains(mistakes.Error(), "s3cret") {
			t.Errorf("the password shows in %v", mistakes)
		}
	})
}
