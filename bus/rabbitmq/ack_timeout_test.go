package rabbitmq_test

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/internal/wait"
)

// asVersion43 passes on the broker's frames with 4.3 for its version. For a message with
// the body "slow" it gives a function that cancels the consumer, as that version's ack timeout does.
func asVersion43(timeOut chan<- func()) func(client, server net.Conn) {
	const method, body, deliver, cancel = 1, 3, "\x00\x3c\x00\x3c", "\x00\x3c\x00\x1e"
	version := regexp.MustCompile(`(\x07versionS\x00\x00\x00.)\d\.\d`)
	return func(client, server net.Conn) {
		var tag []byte
		for {
			frame := make([]byte, 7)
			if _, err := io.ReadFull(server, frame); err != nil {
				return
			}
			frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame[3:])+1)...)
			if _, err := io.ReadFull(server, frame[7:]); err != nil {
				return
			}
			_, _ = client.Write(version.ReplaceAll(frame, []byte("${1}4.3")))
			switch payload := frame[7 : len(frame)-1]; {
			case frame[0] == method && string(payload[:4]) == deliver:
				tag = payload[4 : 5+payload[4]]
			case frame[0] == body && string(payload) == "slow":
				size := binary.BigEndian.AppendUint32(nil, uint32(len(cancel)+len(tag)+1))
				cancelling := slices.Concat([]byte{method}, frame[1:3], size, []byte(cancel), tag, []byte{1, 0xCE})
				select {
				case timeOut <- func() { _, _ = client.Write(cancelling) }:
				default: // it has come again
				}
			}
		}
	}
}

func TestAckTimeoutOfVersion43(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	direct, timeOut := rabbittest.URL(t), make(chan func(), 1)
	r := newRig(t, through(t, direct, asVersion43(timeOut), func(server, client net.Conn) { _, _ = io.Copy(server, client) }), bus.Settings{})
	lostAfter := func(queue, body string, meanwhile func()) error {
		c := r.consume(bus.Queue{Name: queue, Kind: bus.Quorum})
		must(t, r.Publish(r.ctx, bus.Message{RoutingKey: queue, Body: []byte(body)}))
		d := r.next(c)
		wait.For(r.ctx, timeout)
		meanwhile()
		r.until("the delivery to be lost", func() bool { return d.Lost() != nil })
		return d.Lost()
	}

	err := lostAfter("slow", "slow", func() { (<-timeOut)() })
	if timedOut, ok := errors.AsType[*bus.AckTimeoutError](err); !ok || timedOut.Timeout < timeout {
		t.Errorf("after the timeout, Lost = %v; want an ack timeout of %v", err, timeout)
	}
	err = lostAfter("deleted", "other", func() {
		_, err := rawChannel(t, direct).QueueDelete("deleted", false, false, false)
		must(t, err)
	})
	if errors.As(err, new(*bus.AckTimeoutError)) {
		t.Errorf("after the queue was deleted, Lost = %v; want no ack timeout", err)
	}
}
