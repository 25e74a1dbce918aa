package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const progressEvery = time.Second

// Print writes v as indented JSON under --json, and else calls text.
func (e *Env) Print(v any, text func(w io.Writer)) error {
	if e.JSON {
		return e.PrintJSON(v)
	}
	var b bytes.Buffer
	text(&b)
	_, err := b.WriteTo(e.Out)
	return err
}

// PrintJSON writes v as indented JSON, with or without --json.
func (e *Env) PrintJSON(v any) error { return e.encode(v, "  ") }

// PrintLine writes one item of a series: a line of JSON under --json, and else the text.
func (e *Env) PrintLine(v any, text string) error {
	if e.JSON {
		return e.encode(v, "")
	}
	_, err := fmt.Fprintln(e.Out, Safe(text))
	return err
}

func (e *Env) encode(v any, indent string) error {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", indent)
	if err := enc.Encode(v); err != nil {
		return err
	}
	// What is left to escape can only be inside a string, so the value stays the same.
	_, err := io.WriteString(e.Out, escape(b.String(), "\n", func(r rune, _ string) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}))
	return err
}

// Notef writes a line on stderr.
func (e *Env) Notef(format string, args ...any) {
	fmt.Fprintln(e.Err, Safe(fmt.Sprintf(format, args...)))
}

// Progressf is [Env.Notef] at most once a second, so quick work stays silent.
// It is for one goroutine at a time.
func (e *Env) Progressf(format string, args ...any) {
	if time.Since(e.progressed) >= progressEvery {
		e.progressed = time.Now()
		e.Notef(format, args...)
	}
}

// Safe returns text for one line of a terminal. Control characters, newlines
// too, invisible and bidirectional marks and invalid UTF-8 become Go escapes.
func Safe(text string) string { return escape(text, "", goEscape) }

func goEscape(_ rune, raw string) string { return strings.Trim(strconv.QuoteToASCII(raw), `"`) }

func escape(text, keep string, as func(r rune, raw string) string) string {
	var b strings.Builder
	b.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if invalid := r == utf8.RuneError && size == 1; invalid || !unicode.IsGraphic(r) && !strings.ContainsRune(keep, r) {
			b.WriteString(as(r, text[:size]))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

type safeWriter struct{ to io.Writer }

func (w safeWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, escape(string(p), "\n\t", goEscape)); err != nil {
		return 0, err
	}
	return len(p), nil
}

// signed names the tool once, as the library's errors may have done so already.
func signed(err error) string { return "nijn: " + strings.TrimPrefix(err.Error(), "nijn: ") }
