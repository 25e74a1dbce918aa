package configfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nijn/nijn/internal/mistake"
)

const mostMistakes = 100

// reader walks the parser's nodes. Decoded values would have lost their lines,
// their repeats and their spelling, such as the zero in 0123.
type reader struct {
	path     string
	file     File
	mistakes mistake.List
}

// entry is a key and its value, which is no alias.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

func (r *reader) at(line int) string {
	if line == 0 {
		return r.path
	}
	return fmt.Sprintf("%s:%d", r.path, line)
}

func (r *reader) add(line int, cause, fix string) {
	switch n := len(r.mistakes); {
	case n < mostMistakes:
		r.mistakes.Add(mistake.Mistake{Where: r.at(line), Cause: cause, Fix: fix})
	case n == mostMistakes:
		r.mistakes.Add(mistake.Mistake{Where: r.path, Cause: "there are more mistakes", Fix: "mend those above first"})
	}
}

// entries lists a mapping's keys. Two that fold to the same text are a mistake.
func (r *reader) entries(of entry, fold func(string) string) []entry {
	if isNull(of.value) {
		return nil
	}
	if of.value.Kind != yaml.MappingNode {
		r.add(of.value.Line, "expected keys with values here", `write "key: value" lines, with a blank after the colon and no dash in front`)
		return nil
	}
	var own, merged []entry
	lines := map[string]int{}
	for pair := range slices.Chunk(of.value.Content, 2) {
		key := resolve(pair[0])
		e := entry{strings.TrimSpace(key.Value), pair[0].Line, resolve(pair[1])}
		switch first, repeated := lines[fold(e.key)]; {
		case key.Kind != yaml.ScalarNode:
			r.add(e.line, "a key is a list or a mapping", "write a name; if this is a value, "+quoteFix)
			continue
		case repeated:
			r.add(e.line, fmt.Sprintf("%s repeats the one on line %d", e.shown(), first), "keep one of the two")
			continue
		case key.Tag == "!!merge":
			for _, source := range e.items() {
				merged = append(merged, r.entries(source, fold)...)
			}
		default:
			own = append(own, e)
		}
		lines[fold(e.key)] = e.line
	}
	for _, e := range merged {
		if _, overridden := lines[fold(e.key)]; !overridden {
			lines[fold(e.key)] = e.line
			own = append(own, e)
		}
	}
	return own
}

var separators = strings.NewReplacer("_", "", "-", "")

func foldKey(key string) string { return separators.Replace(strings.ToLower(key)) }

// fields is entries for a fixed set of keys, which it spells as in known.
func (r *reader) fields(of entry, known ...string) []entry {
	var found []entry
	for _, e := range r.entries(of, foldKey) {
		folded := foldKey(e.key)
		if i := slices.IndexFunc(known, func(k string) bool { return foldKey(k) == folded }); i >= 0 {
			e.key = known[i]
			found = append(found, e)
		} else if len(r.mistakes) <= mostMistakes {
			nearest, _ := mistake.Nearest(e.key, known)
			r.add(e.line, e.shown()+" is unknown", fmt.Sprintf("check its spelling and indentation; the nearest known key is %q", nearest))
		}
	}
	return found
}

var ordinaryKey = regexp.MustCompile(`^[\w.-]{1,100}$`)

// shown names the key, unless it may be a piece of a password, as in
// {password:abc} or {password: a,bc}.
func (e entry) shown() string {
	if isNull(e.value) || !ordinaryKey.MatchString(e.key) {
		return "a key"
	}
	return fmt.Sprintf("the key %q", e.key)
}

// items returns the values of a list, or else the one value.
func (e entry) items() []entry {
	if e.value.Kind != yaml.SequenceNode {
		return []entry{e}
	}
	items := make([]entry, len(e.value.Content))
	for i, item := range e.value.Content {
		items[i] = entry{e.key, item.Line, resolve(item)}
	}
	return items
}

// An indented line with no blank after its colon continues the value above it,
// which a later mistake might quote.
var swallowedKey = regexp.MustCompile(`(?i)\s[\w-]*(password|url)[:=]`)

// text returns a single value as it was typed. It is not ok if there is none.
func (r *reader) text(e entry) (text string, ok bool) {
	switch v := e.value; {
	case v.Kind != yaml.ScalarNode:
		r.add(e.line, e.key+" takes one value, not a list or a mapping", "write one value; if it starts with [ or {, "+quoteFix)
	case v.Style&yaml.TaggedStyle != 0 && v.Tag != "!!str":
		r.add(e.line, e.key+" starts with !, which YAML takes for a tag", quoteFix)
	case v.Style == 0 && swallowedKey.MatchString(v.Value):
		r.add(e.line, e.key+" runs on into what looks like another key", "put a blank after that key's colon, and line it up; or "+quoteFix)
	case !isNull(v):
		return v.Value, true
	}
	return "", false
}

// required is text for where a missing value most likely starts with a #.
func (r *reader) required(e entry) (string, bool) {
	if isNull(e.value) {
		r.add(e.line, e.key+" has no value; YAML takes # for a comment, and null, ~ or &word for nothing", quoteFix+", or remove the line")
		return "", false
	}
	return r.text(e)
}

// list is text that also takes a list, which it joins with commas.
func (r *reader) list(e entry) (string, bool) {
	if e.value.Kind != yaml.SequenceNode {
		return r.text(e)
	}
	var texts []string
	for _, item := range e.items() {
		if text, ok := r.required(item); ok {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, ","), len(texts) == len(e.value.Content)
}
