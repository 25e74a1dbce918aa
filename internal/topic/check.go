package topic

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/nijn/nijn/bus"
)

// Recent brokers refuse a binding with more # words than this.
const maxHashes = 2

// Error says what is wrong with a key or pattern, and how to mend it.
type Error struct {
	Cause, Fix string
}

func (e *Error) Error() string { return e.Cause + "; " + e.Fix }

// CheckKey returns an [*Error] if key is unfit to be a routing key.
func CheckKey(key string) error {
	return checkText("routing key", key)
}

// CheckPattern returns an [*Error] if a broker would refuse pattern, or would
// read it otherwise than its writer meant.
func CheckPattern(pattern string) error {
	if err := checkText("pattern", pattern); err != nil {
		return err
	}
	if strings.TrimSpace(pattern) != pattern {
		return &Error{fmt.Sprintf("the pattern %q starts or ends with white space", pattern), "remove the white space"}
	}
	hashes := 0
	for word := range strings.SplitSeq(pattern, ".") {
		if word == "#" {
			hashes++
		} else if word != "*" && strings.ContainsAny(word, "*#") {
			return &Error{
				fmt.Sprintf("the word %q in the pattern %q mixes a wildcard with other characters, so it matches only itself", word, pattern),
				"put * (one word) or # (any number of words) alone between dots, as in orders.*",
			}
		}
	}
	if hashes > maxHashes {
		return &Error{
			fmt.Sprintf("the pattern %q has %d # words and RabbitMQ allows %d", pattern, hashes, maxHashes),
			"use * for single words, or write several patterns",
		}
	}
	return nil
}

func checkText(what, text string) error {
	switch {
	case text == "":
		return &Error{"the " + what + " is empty", "write words with dots between them, as in orders.placed"}
	case len(text) > bus.MaxName:
		return &Error{fmt.Sprintf("the %s %.40q… has %d bytes", what, text, len(text)), fmt.Sprintf("shorten it to %d", bus.MaxName)}
	case !utf8.ValidString(text):
		return &Error{fmt.Sprintf("the %s %q is not valid UTF-8", what, text), "use text, or encode the bytes as hex"}
	}
	return nil
}
