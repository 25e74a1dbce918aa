package transport

import (
	"encoding/binary"
	"io"
	"slices"
)

const (
	protocolHeaderSize = 8
	methodFrame        = 1 // the type of the frame that holds a request or an answer
	// A method's class and number are the first four bytes after the frame's prefix.
	channelOpen, channelOpenOK   = 20<<16 | 10, 20<<16 | 11
	channelClose, channelCloseOK = 20<<16 | 40, 20<<16 | 41
	methodPrefix                 = framePrefix + 4
)

// closedChannels is a writer that drops the frames of a channel that the broker has closed.
//
// The AMQP client checks that a channel is open, and then writes a request, with
// no lock between. Its answer to the broker's close can get in first, and for
// a frame behind that answer the broker drops the whole connection. The request
// fails with the channel's own error all the same.
type closedChannels struct {
	to     io.Writer
	closed map[uint16]bool

	rest     int    // what is left of the current frame
	dropping bool   // which is a late one
	started  []byte // the start of a frame, too short to tell what it is
}

func newClosedChannels(to io.Writer) *closedChannels {
	return &closedChannels{to: to, closed: map[uint16]bool{}, rest: protocolHeaderSize}
}

func (c *closedChannels) Write(p []byte) (int, error) {
	given := len(p)
	if c.started != nil {
		p, c.started = append(c.started, p...), nil
	}
	from, at := 0, 0 // p[from:at] is to be passed on
	for at < len(p) {
		if c.rest == 0 && !c.begin(p[at:]) {
			c.started = slices.Clone(p[at:])
			break
		}
		n := min(c.rest, len(p)-at)
		if c.dropping {
			if _, err := c.to.Write(p[from:at]); err != nil {
				return 0, err
			}
			from = at + n
		}
		at, c.rest = at+n, c.rest-n
	}
	_, err := c.to.Write(p[from:at])
	return given, err
}

// begin looks at the start of a frame, and reports whether there is enough of it.
func (c *closedChannels) begin(frame []byte) bool {
	if len(frame) < framePrefix || frame[0] == methodFrame && len(frame) < methodPrefix {
		return false
	}
	channel, method := channelAndMethod(frame)
	if method == channelOpen {
		delete(c.closed, channel)
	}
	c.rest, c.dropping = framePrefix+int(binary.BigEndian.Uint32(frame[3:]))+1, c.closed[channel]
	if method == channelCloseOK {
		c.closed[channel] = true
	}
	return true
}

// channelAndMethod reads the start of a frame. The method is 0 if it holds none.
func channelAndMethod(frame []byte) (channel uint16, method uint32) {
	if frame[0] == methodFrame && len(frame) >= methodPrefix {
		method = binary.BigEndian.Uint32(frame[framePrefix:])
	}
	return binary.BigEndian.Uint16(frame[1:]), method
}

// closedByBroker is the same for what comes in. The broker can send deliveries
// and confirms behind its own close, for which the client drops the whole connection.
type closedByBroker map[uint16]bool

// isLate takes the start of each frame that comes in.
func (c *closedByBroker) isLate(frame []byte) bool {
	switch channel, method := channelAndMethod(frame); method {
	case channelClose:
		if *c == nil {
			*c = closedByBroker{}
		}
		(*c)[channel] = true
	case channelOpenOK:
		delete(*c, channel)
	case channelCloseOK:
	default:
		return (*c)[channel]
	}
	return false
}
