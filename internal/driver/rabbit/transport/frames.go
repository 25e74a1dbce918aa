package transport

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"slices"
	"sync/atomic"
)

// The AMQP client drops its connection on reading headers that are too deep,
// too many or too large for a frame, though the broker stores and delivers
// them. One such message would stop every consumer on the bus, at each
// delivery. The frameGuard keeps the headers that the client can read, and
// hands it the start of the others as one value of bytes.
const (
	headerUnreadable = "nijn-unreadable"

	readableDepth   = 32
	readableEntries = 8192
	// keptEntries leaves room for the headers that a copy gains.
	keptEntries = 4096
	smallEntry  = 512

	framePrefix      = 7 // type, channel and size
	contentHeader    = 2 // the type of the frame that holds a message's properties
	propertiesOffset = framePrefix + 12
	// harmlessSize is too small for readableDepth levels, at five bytes each.
	harmlessSize = 5 * readableDepth
	// largestMessage is the most that max_message_size can be. A larger frame is no message.
	largestMessage = 512 << 20
)

// frameGuard is a reader of whole, readable frames.
type frameGuard struct {
	from     io.Reader
	frameMax atomic.Int64
	closed   closedByBroker
	buffer   []byte
	pending  []byte // what has not been passed on
	rest     int64  // what is left of a frame that is passed on unseen
}

func (g *frameGuard) Read(p []byte) (int, error) {
	for len(g.pending) == 0 && g.rest == 0 {
		if err := g.nextFrame(); err != nil {
			return 0, err
		}
	}
	if len(g.pending) > 0 {
		n := copy(p, g.pending)
		g.pending = g.pending[n:]
		return n, nil
	}
	n, err := g.from.Read(p[:min(int64(len(p)), g.rest)])
	g.rest -= int64(n)
	return n, err
}

func (g *frameGuard) nextFrame() error {
	g.buffer = g.buffer[:0]
	if err := g.fill(framePrefix); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(g.buffer[3:])) + 1 // with the end marker
	if g.buffer[0] == methodFrame && size > methodPrefix-framePrefix && size <= largestMessage {
		if err := g.fill(methodPrefix); err != nil {
			return err
		}
	}
	unread := framePrefix + size - int64(len(g.buffer))
	if g.closed.isLate(g.buffer) {
		_, err := io.CopyN(io.Discard, g.from, unread)
		return err
	}
	if g.buffer[0] != contentHeader || size <= harmlessSize || size > largestMessage {
		g.pending, g.rest = g.buffer, unread
		return nil
	}
	if err := g.fill(framePrefix + int(size)); err != nil {
		return err
	}
	if g.pending = defuse(g.buffer, int(g.frameMax.Load())); len(g.buffer) > frameSize {
		g.buffer = nil
	}
	return nil
}

// fill reads until the buffer has so many bytes. It takes memory only as they come.
func (g *frameGuard) fill(size int) error {
	for have := len(g.buffer); have < size; have = len(g.buffer) {
		n := min(size-have, max(have, frameSize))
		g.buffer = slices.Grow(g.buffer, n)[:have+n]
		if _, err := io.ReadFull(g.from, g.buffer[have:]); err != nil {
			return err
		}
	}
	return nil
}

// defuse returns a content header frame as it is, or with headers that the client can read.
func defuse(frame []byte, frameMax int) []byte {
	const hasContentType, hasEncoding, hasHeaders = 0x80, 0x40, 0x20
	flags, at := frame[propertiesOffset], propertiesOffset+2
	for _, flag := range []byte{hasContentType, hasEncoding} {
		if flags&flag != 0 && at < len(frame) {
			at += 1 + int(frame[at])
		}
	}
	if flags&hasHeaders == 0 || at > len(frame) {
		return frame
	}
	table, after, ok := cutLong(frame[at:])
	if !ok || len(after) == 0 || len(frame) <= frameMax && readable(table, true, 0) {
		return frame
	}

	// An eighth of the frame, or more of a small one, stays free, to retry or park the message.
	table = salvage(table, frameMax-max(frameMax/8, roomForRetries)-(len(frame)-len(table)))
	out := slices.Concat(frame[:at], binary.BigEndian.AppendUint32(nil, uint32(len(table))), table, after)
	binary.BigEndian.PutUint32(out[3:], uint32(len(out)-framePrefix-1))
	return out
}

// salvage returns a readable table of about room bytes at most. The headers
// that steer a delivery are the first to be kept, and large ones the last.
func salvage(table []byte, room int) (kept []byte) {
	wrapper := append(append([]byte{byte(len(headerUnreadable))}, headerUnreadable...), 'x')
	room -= len(wrapper) + 4
	isKept := map[int]bool{} // by offset
	for _, wanted := range []func(entry []byte) bool{
		func(e []byte) bool {
			return len(e) <= smallEntry && (bytes.HasPrefix(e[1:], []byte("x-")) || bytes.HasPrefix(e[1:], []byte("nijn-")))
		},
		func(e []byte) bool { return len(e) <= smallEntry },
		func([]byte) bool { return true },
	} {
		for at, e := range entries(table) {
			if len(isKept) == keptEntries {
				break
			}
			wrapsEarlier := bytes.HasPrefix(e, wrapper[:len(wrapper)-1])
			if len(kept)+len(e) <= room && wanted(e) && !wrapsEarlier && !isKept[at] && readable(e, true, 0) {
				kept, isKept[at] = append(kept, e...), true
			}
		}
	}
	var rest []byte
	for at, e := range entries(table) {
		left := room - len(kept) - len(rest)
		if left <= 0 {
			break
		}
		if !isKept[at] {
			rest = append(rest, e[:min(len(e), left)]...)
		}
	}
	return slices.Concat(kept, wrapper, binary.BigEndian.AppendUint32(nil, uint32(len(rest))), rest)
}

// entries yields each of a table's entries, name and all, with its offset. A malformed one runs to the end.
func entries(table []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for at := 0; at < len(table); {
			_, _, after, _ := cutValue(skipName(table[at:]))
			end := len(table) - len(after)
			if !yield(at, table[at:end]) {
				return
			}
			at = end
		}
	}
}

func skipName(entry []byte) []byte { return entry[min(1+int(entry[0]), len(entry)):] }

// fixedWidth is the size of each kind of value that has one, plus 1 for its kind.
var fixedWidth = [256]int{'V': 1, 't': 2, 'b': 2, 'B': 2, 's': 3, 'u': 3, 'I': 5, 'i': 5, 'f': 5, 'D': 6, 'l': 9, 'd': 9, 'T': 9}

// cutValue splits off a value of a table or list.
func cutValue(b []byte) (kind byte, value, after []byte, ok bool) {
	if len(b) == 0 {
		return 0, nil, nil, false
	}
	switch kind = b[0]; kind {
	case 'F', 'A', 'S', 'x':
		value, after, ok = cutLong(b[1:])
	default:
		if width := fixedWidth[kind]; width > 0 && width <= len(b) {
			value, after, ok = b[1:width], b[width:], true
		}
	}
	return kind, value, after, ok
}

// readable reports whether the client can read a table, or a list, which has no names.
func readable(fields []byte, named bool, depth int) bool {
	for count := 1; len(fields) > 0; count++ {
		if named {
			fields = skipName(fields)
		}
		kind, value, after, ok := cutValue(fields)
		nested := kind == 'F' || kind == 'A'
		if !ok || count > readableEntries || nested && (depth >= readableDepth || !readable(value, kind == 'F', depth+1)) {
			return false
		}
		fields = after
	}
	return true
}

// cutLong splits off a value that begins with its length in four bytes.
func cutLong(b []byte) (value, after []byte, ok bool) {
	if len(b) < 4 || int64(binary.BigEndian.Uint32(b)) > int64(len(b)-4) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(b))
	return b[4:end], b[end:], true
}
