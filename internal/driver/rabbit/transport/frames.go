package transport

import (
	"encoding/binary"
	"io"
	"slices"
)

// The AMQP client drops its connection on reading headers that are too deep,
// too many or too large, though the broker stores and delivers them. One such
// message would stop every consumer on the bus, at each delivery. The
// frameGuard hands the client those headers as one value of bytes instead.
const (
	headerUnreadable = "nijn-unreadable"
	// maxUnreadable leaves room in the frame to park the message.
	maxUnreadable = 112 << 10

	readableDepth   = 32
	readableEntries = 8192

	framePrefix      = 7 // type, channel and size
	contentHeader    = 2 // the type of the frame that holds a message's properties
	propertiesOffset = framePrefix + 12
	// harmlessSize is too small for readableDepth levels, at five bytes each.
	harmlessSize = 5 * readableDepth
)

// frameGuard is a reader of whole, readable frames.
type frameGuard struct {
	from    io.Reader
	buffer  []byte
	pending []byte // of buffer, what has not been passed on
	rest    int64  // what is left of a frame that is passed on unseen
}

func (g *frameGuard) Read(p []byte) (int, error) {
	if len(g.pending) == 0 && g.rest == 0 {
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
	g.buffer = slices.Grow(g.buffer[:0], framePrefix)[:framePrefix]
	if _, err := io.ReadFull(g.from, g.buffer); err != nil {
		return err
	}
	size := int64(binary.BigEndian.Uint32(g.buffer[3:])) + 1 // with the end marker
	if g.buffer[0] != contentHeader || size <= harmlessSize || size > 2*frameSize {
		g.pending, g.rest = g.buffer, size
		return nil
	}
	g.buffer = slices.Grow(g.buffer, int(size))[:framePrefix+size]
	if _, err := io.ReadFull(g.from, g.buffer[framePrefix:]); err != nil {
		return err
	}
	g.pending = defuse(g.buffer)
	return nil
}

// defuse returns a content header frame as it is, or with its headers wrapped.
func defuse(frame []byte) []byte {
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
	if !ok || len(after) == 0 || len(frame) <= frameSize && readable(table, true, 0) {
		return frame
	}

	table = table[:min(len(table), maxUnreadable)]
	entry := append(append([]byte{byte(len(headerUnreadable))}, headerUnreadable...), 'x')
	entry = append(binary.BigEndian.AppendUint32(entry, uint32(len(table))), table...)
	out := slices.Concat(frame[:at], binary.BigEndian.AppendUint32(nil, uint32(len(entry))), entry, after)
	binary.BigEndian.PutUint32(out[3:], uint32(len(out)-framePrefix-1))
	return out
}

// fixedWidth is the size of each kind of value that has one, plus 1 for its kind.
var fixedWidth = [256]int{'V': 1, 't': 2, 'b': 2, 'B': 2, 's': 3, 'u': 3, 'I': 5, 'i': 5, 'f': 5, 'D': 6, 'l': 9, 'd': 9, 'T': 9}

// readable reports whether the client can read a table, or a list, which has no names.
func readable(fields []byte, named bool, depth int) bool {
	for entries := 1; len(fields) > 0; entries++ {
		if named {
			fields = fields[min(1+int(fields[0]), len(fields)):]
		}
		if len(fields) == 0 || entries > readableEntries {
			return false
		}
		kind := fields[0]
		if width := fixedWidth[kind]; width > 0 && width <= len(fields) {
			fields = fields[width:]
			continue
		}
		value, after, ok := cutLong(fields[1:])
		nested := kind == 'F' || kind == 'A'
		if !ok || nested && (depth >= readableDepth || !readable(value, kind == 'F', depth+1)) || !nested && kind != 'S' && kind != 'x' {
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
