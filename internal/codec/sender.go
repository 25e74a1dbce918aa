package codec

import (
	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/codec/payload"
)

const (
	// ReplyName is the name of every reply that is no error.
	ReplyName = "nijn.Reply"
	// ReplyAppID marks nijn's own replies, since other systems answer under their name too.
	ReplyAppID = "nijn"
	// ToolAppID marks what the nijn tool sends. A person wrote that body, so it is checked like another system's.
	ToolAppID = "nijn-tool"
)

// IsFromNijn reports whether a publisher wrote an event, task or command. Its header
// alone does not say so, since other systems copy those of the message that they are handling.
func IsFromNijn(m *bus.Message) bool {
	ns, ok := m.Headers.Int(bus.HeaderTime)
	if !ok || m.ID == "" || m.Name == "" || m.AppID != "" || len(m.Headers) > 1 && payload.HasNameHeader(m.Headers) {
		return false
	}
	seconds := ns / 1e9
	return m.Timestamp.Unix() == seconds || (&bus.Message{Timestamp: m.Timestamp}).Time().Unix() == seconds
}
