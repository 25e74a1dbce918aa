package configfile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var jsonString = regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*)(:?)`)

// respellJSON mends the JSON that the YAML parser refuses: tabs outside the
// braces, the escape \/, surrogate pairs, and a line end before a colon. Lines
// keep their numbers, and any other text is returned as it is.
func respellJSON(raw []byte) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || !utf8.Valid(text) || !json.Valid(text) {
		return raw
	}
	text = bytes.ReplaceAll(text, []byte("\t"), []byte(" ")) // JSON has none inside a string
	return jsonString.ReplaceAllFunc(text, func(match []byte) []byte {
		parts := jsonString.FindSubmatch(match)
		var value string
		_ = json.Unmarshal(parts[1], &value) // the whole text is valid
		return []byte(strconv.QuoteToASCII(value) + string(parts[3]) + string(parts[2]))
	})
}
