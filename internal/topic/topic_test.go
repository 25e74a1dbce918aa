package topic_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nijn/nijn/internal/topic"
)

var matches = []struct {
	pattern, key string
	want         bool
}{
	{"a.b", "a.b", true}, {"a.b", "a.B", false}, {"a", "a.", false},
	{"", "", true}, {"#", "", true}, {"#.#", "", true}, {"*", "", false}, {"#.", "", false},
	{"*", "a", true}, {"*", "a.b", false}, {"*.*", ".", true},
	{"a.*", "a.", true}, {"a.*", "a", false}, {"a.*.b", "a..b", true},
	{"a.#", "a", true}, {"a.#", "a.b.c", true}, {"a.#", "ab", false},
	{"#.c", "c", true}, {"#.c", "c.c.d", false}, {"#.a.b", "a.a.b", true},
	{"a.#.b.#.c", "a.b.x.b.c", true}, {"#.*", "", false}, {"#.*.#", "a", true},
	{"a*", "ab", false}, {"a*", "a*", true}, {"a.b", "a.*", false}, {"a.*", "#", false},
}

func TestMatch(t *testing.T) {
	for _, c := range matches {
		if got := topic.Compile(c.pattern).Match(c.key); got != c.want {
			t.Errorf("pattern %q, key %q: got %v, want %v", c.pattern, c.key, got, c.want)
		}
	}
}

func TestMatchCopesWithManyHashesAndAllocatesNothing(t *testing.T) {
	p, key := topic.Compile(strings.Repeat("#.a.", 60)+"b"), strings.Repeat("a.", 127)+"a"
	allocations := testing.AllocsPerRun(10, func() {
		if p.Match(key) {
			t.Error("matched a key that does not end in b")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations, want 0", allocations)
	}
}

func TestMatchAgreesWithTheDefinition(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		words := make([]string, r.IntN(6))
		for i := range words {
			words[i] = []string{"a", "b", "", "*", "#"}[r.IntN(5)]
		}
		return strings.Join(words, ".")
	}
	for range 50_000 {
		compare(t, text(), text())
	}
}

func FuzzMatch(f *testing.F) {
	for _, c := range matches {
		f.Add(c.pattern, c.key)
	}
	f.Fuzz(func(t *testing.T, pattern, key string) {
		// The definition takes exponential time.
		compare(t, pattern[:min(len(pattern), 16)], key[:min(len(key), 20)])
	})
}

func compare(t *testing.T, pattern, key string) {
	if got, want := topic.Compile(pattern).Match(key), naive(split(pattern), split(key)); got != want {
		t.Fatalf("pattern %q, key %q: got %v, want %v", pattern, key, got, want)
	}
}

func split(s string) []string {
	if s == "" {
		return nil
	}
	return strings.Split(s, ".")
}

func naive(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return naive(pattern[1:], key) || len(key) > 0 && naive(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && naive(pattern[1:], key[1:])
}

func TestChecks(t *testing.T) {
	for _, c := range []struct{ text, asPattern, asKey string }{
		{"a.*.#.é.#", "", ""},
		{strings.Repeat("a", 255), "", ""},
		{"", "empty", "empty"},
		{strings.Repeat("é", 128), "256 bytes", "256 bytes"},
		{"a.\xff", "UTF-8", "UTF-8"},
		{"#.a.#.b.#", "3 # words", ""},
		{"a*", "mixes", ""}, {"a.##", "mixes", ""}, {"a. *", "mixes", ""},
		{" a", "white space", ""}, {"a.#\r", "white space", ""},
	} {
		wantCause(t, c.text, topic.CheckPattern(c.text), c.asPattern)
		wantCause(t, c.text, topic.CheckKey(c.text), c.asKey)
	}
}

func wantCause(t *testing.T, text string, err error, cause string) {
	t.Helper()
	e, ok := errors.AsType[*topic.Error](err)
	if cause == "" && err != nil || cause != "" && (!ok || !strings.Contains(e.Cause, cause) || e.Fix == "") {
		t.Errorf("%q: got %v, want the cause %q", text, err, cause)
	}
}
