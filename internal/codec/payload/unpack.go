package payload

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
)

// unpack undoes the gzip and the charset that a content type and a content encoding declare.
func unpack(body []byte, contentType, contentEncoding string, limit int) (p Payload, err error) {
	t, charset := ParseContentType(contentType)
	zipped, encodingCharset := parseContentEncoding(contentEncoding)
	if zipped {
		packed := body
		body, err = expand(limit, func() (io.Reader, error) { return gzip.NewReader(bytes.NewReader(packed)) })
		if err != nil {
			return Payload{Type: t}, fmt.Errorf("undo its gzip: %w", err)
		}
	}
	p = Payload{Type: t, Data: body, sent: body, charset: cmp.Or(charset, encodingCharset)}
	if p.charset != "" && !isUTF8(p.charset) && !t.IsProtobuf() {
		p.Data, err = toUTF8(body, p.charset, limit)
	}
	return p, err
}

// In returns the data for a reader that takes a charset. With none, or one that is not known, that is Data.
func (p *Payload) In(charset string) ([]byte, error) {
	if charset == "" || isUTF8(charset) {
		return p.Data, nil
	}
	switch e := charsetNamed(charset); e {
	case nil:
		return p.Data, nil
	case charsetNamed(p.charset):
		return p.sent, nil
	default:
		data, err := e.NewEncoder().Bytes(p.Data)
		if err != nil {
			return nil, fmt.Errorf("its text cannot be written in %s, which the bus's codec reads: %w", charset, err)
		}
		return data, nil
	}
}

// parseContentEncoding reads a list such as "gzip, UTF-8" or "gzip:UTF-8", since Spring and
// Celery name the charset there. Other words, such as "identity" and "binary", change nothing.
func parseContentEncoding(list string) (zipped bool, charset string) {
	for word := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ':' || r == ' ' }) {
		if strings.EqualFold(word, "gzip") || strings.EqualFold(word, "x-gzip") {
			zipped = true
		} else if charsetNamed(word) != nil {
			charset = word
		}
	}
	return zipped, charset
}

func isUTF8(charset string) bool {
	return strings.EqualFold(charset, "utf-8") || strings.EqualFold(charset, "utf8")
}

// charsetNamed is nil for a name that IANA lacks or the library cannot read.
func charsetNamed(name string) encoding.Encoding {
	e, _ := ianaindex.IANA.Encoding(name)
	return e
}

func toUTF8(data []byte, charset string, limit int) ([]byte, error) {
	e := charsetNamed(charset)
	if e == nil {
		return nil, fmt.Errorf("the charset %.40q is not known; send UTF-8, or declare the charset by its IANA name", charset)
	}
	text, err := expand(limit, func() (io.Reader, error) { return e.NewDecoder().Reader(bytes.NewReader(data)), nil })
	if err != nil {
		return nil, fmt.Errorf("read it as %s: %w", charset, err)
	}
	// A decoder writes U+FFFD for what is not valid. The sender's own U+FFFD encodes back to what was sent.
	if bytes.ContainsRune(text, utf8.RuneError) && !encodesTo(e, text, data) {
		return nil, fmt.Errorf("it is not valid %s; have the sender declare the charset that it writes", charset)
	}
	return text, nil
}

func encodesTo(e encoding.Encoding, text, data []byte) bool {
	if e == charsetNamed("UTF-16") && bytes.HasPrefix(data, []byte{0xff, 0xfe}) {
		e = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM) // as its byte order mark says
	}
	again, err := e.NewEncoder().Bytes(text)
	return err == nil && bytes.HasSuffix(again, data) // the encoder may add a byte order mark
}

// expand reads twice: first only to count, so that what is too large takes no memory.
func expand(limit int, open func() (io.Reader, error)) ([]byte, error) {
	r, err := open()
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if size > int64(limit) {
		return nil, fmt.Errorf("it expands to more than %d bytes; send less, or raise NIJN_MAX_BODY", limit)
	}
	data := make([]byte, size)
	if r, err = open(); err == nil {
		_, err = io.ReadFull(r, data)
	}
	return data, err
}

var errNotUTF8 = errors.New("it is not valid UTF-8; if it is text in another charset, have the sender declare that, " +
	"as in application/json; charset=iso-8859-1")

// Text returns data without its byte order mark, if it is valid UTF-8.
func Text(data []byte) ([]byte, error) {
	if !utf8.Valid(data) {
		return nil, errNotUTF8
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), nil
}
