package transport

import (
	"fmt"
	"maps"
	"strings"

	"github.com/nijn/nijn/bus"
)

// A message's properties and headers go in one frame, and the broker closes the
// connection over a frame that is larger than the two sides agreed on.

const (
	// roomForRetries is what a new message leaves of the frame, for our headers and the broker's.
	roomForRetries = 2 << 10
	// A copy leaves room for the broker's x-death, if it goes to a delay queue, and else for its counts.
	roomForDeath, roomForCounts = 1 << 10, 128
	// shortestCause is the least of an error text that is worth parking.
	shortestCause = 100
	ellipsis      = "…"
)

func (c *Connection) frameMax() int { return c.amqp.Config.FrameSize }

// checkNew is checkFrame for a message that has passed [bus.Message.Check],
// which is enough unless the broker has a small frame_max.
func (c *Connection) checkNew(m *bus.Message) error {
	if c.frameMax() == frameSize {
		return nil
	}
	return c.checkFrame(m, roomForRetries)
}

// checkFrame fails with [bus.ErrLimit] unless m leaves so many bytes of a frame spare.
func (c *Connection) checkFrame(m *bus.Message, spare int) error {
	if size, room := m.PropertiesSize(), c.frameMax()-spare; size > room {
		return fmt.Errorf("%w: the headers and properties take %d bytes, and the broker's frame_max of %d leaves room for %d; "+
			"put large values in the body, or raise frame_max", bus.ErrLimit, size, c.frameMax(), room)
	}
	return nil
}

// Forward is [bus.Message.Forward] within the connection's frame. To make room
// it shortens the cause of a parking, and never what the message came with.
func (c *Connection) Forward(m *bus.Message, queue string, add bus.Headers) (bus.Message, error) {
	out, err := m.Forward(queue, add)
	if err != nil || c.frameMax() == frameSize {
		return out, err
	}
	if len(add) == 0 {
		if c.checkFrame(&out, roomForCounts) != nil {
			maps.DeleteFunc(out.Headers, func(name string, _ any) bool { _, came := m.Headers[name]; return !came })
		}
		return out, nil
	}
	cause, parks := add.Text(bus.HeaderError)
	if !parks {
		return out, c.checkFrame(&out, roomForDeath)
	}
	over := out.PropertiesSize() + roomForCounts - c.frameMax()
	if keep := len(cause) - over - len(ellipsis); over > 0 && keep >= shortestCause {
		out.Headers[bus.HeaderError] = strings.ToValidUTF8(cause[:keep], "") + ellipsis
	}
	return out, c.checkFrame(&out, roomForCounts)
}
