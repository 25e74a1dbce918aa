package tags

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Pair is one key:"value" of a tag.
type Pair struct{ Key, Value string }

func (p Pair) String() string { return fmt.Sprintf("%s:%q", p.Key, p.Value) }

// fault is a mistake that does not know its place yet.
type fault struct{ cause, fix string }

// Pairs returns the pairs of a tag, up to the first that is malformed.
func Pairs(raw string) []Pair {
	pairs, _, _ := split(raw)
	return pairs
}

// Unread returns the tag from its first malformed pair on, or "" if it has none.
func Unread(raw string) string {
	_, rest, _ := split(raw)
	return rest
}

// split reads the syntax of reflect.StructTag, which itself can neither list
// keys nor report a fault. Any white space may part the pairs.
func split(raw string) (pairs []Pair, rest string, f *fault) {
	for rest = strings.TrimSpace(raw); rest != ""; rest = strings.TrimSpace(rest) {
		end := strings.IndexFunc(rest, endsKey)
		if end < 0 {
			end = len(rest)
		}
		key := rest[:end]
		if key == "" {
			return pairs, rest, &fault{
				fmt.Sprintf("malformed tag: a key should start at %.20q", rest),
				`write key:"value" pairs with only spaces between them`,
			}
		}
		if !strings.HasPrefix(rest[end:], `:"`) {
			return pairs, rest, &fault{
				fmt.Sprintf("malformed tag: %q is not followed by a colon and a quoted value", key),
				`write key:"value", with double quotes and no space at the colon`,
			}
		}
		quoted, err := strconv.QuotedPrefix(rest[end+1:])
		if err != nil {
			return pairs, rest, &fault{
				fmt.Sprintf("malformed tag: the value of %q is not a Go string", key),
				"close its quotes on the same line, and double each backslash",
			}
		}
		value, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it
		pairs = append(pairs, Pair{key, value})
		rest = rest[end+1+len(quoted):]
	}
	return pairs, "", nil
}

func endsKey(r rune) bool {
	return strings.ContainsRune(`:",;=`, r) || unicode.IsSpace(r) || !unicode.IsPrint(r)
}

// Quote writes a tag as it would stand in source, and safe for a terminal.
func Quote(raw string) string {
	if strings.ContainsFunc(raw, func(r rune) bool { return !unicode.IsPrint(r) }) || !strconv.CanBackquote(raw) {
		return strconv.Quote(raw)
	}
	return "`" + raw + "`"
}
