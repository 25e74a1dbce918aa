// Package topic matches routing keys as a RabbitMQ topic exchange does, and
// checks the keys and patterns that people write.
package topic

import "strings"

// Pattern is a compiled binding pattern. The zero value matches the empty key.
type Pattern struct {
	text  string
	words []string // nil if no word is a wildcard
}

// Compile prepares any string as a pattern. Dots separate words, which may be
// empty. The word * stands for one word and the word # for any number of them.
func Compile(pattern string) Pattern {
	words := strings.Split(pattern, ".")
	for _, word := range words {
		if word == "*" || word == "#" {
			return Pattern{text: pattern, words: words}
		}
	}
	return Pattern{text: pattern}
}

// Match reports whether the pattern takes key. The empty key has no words.
func (p Pattern) Match(key string) bool {
	if p.words == nil {
		return key == p.text
	}
	// at is where the key's next word starts, or past its end if none is left.
	next, at := 0, 0
	if key == "" {
		at = 1
	}
	// On a mismatch only the latest # need take another word: it can absorb
	// whatever an earlier one could. That bounds the work by words × words.
	afterHash, hashEnd := -1, 0
	for at <= len(key) {
		if next < len(p.words) && p.words[next] == "#" {
			next++
			if next == len(p.words) {
				return true
			}
			afterHash, hashEnd = next, at
			continue
		}
		word := firstWord(key[at:])
		switch {
		case next < len(p.words) && (p.words[next] == "*" || p.words[next] == word):
			next++
			at += len(word) + 1
		case afterHash >= 0:
			hashEnd += len(firstWord(key[hashEnd:])) + 1
			next, at = afterHash, hashEnd
		default:
			return false
		}
	}
	for next < len(p.words) && p.words[next] == "#" {
		next++
	}
	return next == len(p.words)
}

func firstWord(s string) string {
	word, _, _ := strings.Cut(s, ".")
	return word
}
