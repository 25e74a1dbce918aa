package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPeerThatReadsNothingBlocksNoWriteAndBoundsTheBuffer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		s := newSocket(near, near)
		defer s.Close()
		go s.flush()

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		written, chunk := 0, make([]byte, 64<<10)
		for s.waitForRoom(ctx) == nil {
			n, err := s.Write(chunk)
			if written += n; err != nil || written > 3*maxBacklog {
				t.Fatalf("Write = %v after %d bytes, want senders to wait near %d", err, written, maxBacklog)
			}
		}
		if _, err := io.ReadFull(far, make([]byte, written)); err != nil {
			t.Fatal(err)
		}
		if err := s.waitForRoom(t.Context()); err != nil {
			t.Errorf("once the peer has read, waitForRoom = %v", err)
		}
		_ = far.Close()
		if _, err := s.Read(chunk); !errors.Is(err, io.EOF) || s.failure() == nil {
			t.Errorf("Read = %v, want EOF, which closes the socket", err)
		}
	})
}
