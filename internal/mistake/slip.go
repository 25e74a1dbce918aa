package mistake

import (
	"slices"
	"unicode"
)

// IsSlip reports whether a name is most likely a misspelling of another: they
// differ in letter case and punctuation, and in at most one letter or one swap.
//
// It is stricter than [Nearest], for where an unknown name may be right. So a
// digit or a letter of a short word, as in orders-eu and orders-au, is no slip.
func IsSlip(name, of string) bool {
	a, b := lettersOf(name), lettersOf(of)
	for len(a) > 0 && len(b) > 0 && a[0].lower == b[0].lower {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1].lower == b[len(b)-1].lower {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	shortestWord := 4
	switch {
	case len(a) == 2 && len(b) == 2 && a[0].lower == b[1].lower && a[1].lower == b[0].lower:
		shortestWord = 3
	case len(a) > 1 || len(b) > 1:
		return false
	}
	return !slices.ContainsFunc(slices.Concat(a, b), func(l letter) bool {
		return unicode.IsDigit(l.lower) || *l.wordLength < shortestWord
	})
}

type letter struct {
	lower      rune
	wordLength *int
}

// lettersOf returns a name's letters and digits. A word ends at punctuation, or where a capital follows a small letter.
func lettersOf(name string) (letters []letter) {
	wordLength, previous := new(int), rune(0)
	for _, r := range name {
		counts := unicode.IsLetter(r) || unicode.IsDigit(r)
		if !counts || unicode.IsUpper(r) && unicode.IsLower(previous) {
			wordLength = new(int)
		}
		if counts {
			*wordLength++
			letters = append(letters, letter{unicode.ToLower(r), wordLength})
		}
		previous = r
	}
	return letters
}
