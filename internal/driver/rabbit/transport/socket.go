package transport

import (
	"bufio"
	"context"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

const (
	readBuffer = 64 << 10
	// maxBacklog is how many unwritten bytes make senders wait.
	maxBacklog = 2 << 20
)

// socket stands between the AMQP client and the network.
//
// The client makes one system call for each publish and each ack, and blocks
// in it with its locks held. Here a Write only appends to a buffer. The flush
// goroutine sends whatever has gathered, at once if the socket is idle.
type socket struct {
	raw, stream net.Conn // stream is raw, or TLS on top of it
	in          *bufio.Reader
	pauses      sync.RWMutex // read-locked by each who has paused the reading
	silence     atomic.Int64 // the longest wait for a byte; 0 for no limit

	mu      sync.Mutex
	out     []byte
	room    chan struct{} // set while out is over maxBacklog; closed when it is taken
	err     error
	backlog atomic.Bool // room != nil, for a look without the lock

	wake   chan struct{}
	closed chan struct{}
}

func newSocket(raw, stream net.Conn) *socket {
	return &socket{
		raw: raw, stream: stream, in: bufio.NewReaderSize(stream, readBuffer),
		wake: make(chan struct{}, 1), closed: make(chan struct{}),
	}
}

// expectEvery makes a silence of d end the connection. The socket keeps this
// watch itself, since the client would reset a deadline for each frame.
func (s *socket) expectEvery(d time.Duration) {
	s.silence.Store(int64(d))
	s.renewDeadline()
}

func (s *socket) renewDeadline() {
	if d := time.Duration(s.silence.Load()); d > 0 {
		_ = s.raw.SetReadDeadline(time.Now().Add(d)) // fails only if closed, which Read reports
	}
}

func (s *socket) awaitPauses() {
	s.pauses.Lock()
	defer s.pauses.Unlock()
}

func (s *socket) Read(p []byte) (int, error) {
	if s.in.Buffered() == 0 {
		s.awaitPauses()
		s.renewDeadline()
	}
	n, err := s.in.Read(p)
	if err != nil {
		s.fail(err)
	}
	return n, err
}

// Write never blocks. Senders bound the buffer by calling waitForRoom first.
func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return 0, s.err
	}
	if len(s.out) == 0 {
		wait.Signal(s.wake)
	}
	s.out = append(s.out, p...)
	if len(s.out) > maxBacklog && s.room == nil {
		s.room = make(chan struct{})
		s.backlog.Store(true)
	}
	return len(p), nil
}

func (s *socket) waitForRoom(ctx context.Context) error {
	for s.backlog.Load() {
		s.mu.Lock()
		room := s.room
		s.mu.Unlock()
		if room == nil {
			break
		}
		select {
		case <-room:
		case <-s.closed:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// flush writes until the socket is closed.
func (s *socket) flush() {
	var batch []byte
	for {
		select {
		case <-s.wake:
		case <-s.closed:
			return
		}
		// Senders that are ready to run get to add their frames first.
		runtime.Gosched()

		s.mu.Lock()
		batch, s.out = s.out, batch[:0]
		if s.room != nil {
			close(s.room)
			s.room = nil
			s.backlog.Store(false)
		}
		s.mu.Unlock()

		if _, err := s.stream.Write(batch); err != nil {
			s.fail(err)
			return
		}
		if cap(batch) > 4*maxBacklog {
			batch = nil
		}
	}
}

func (s *socket) Close() error {
	s.fail(net.ErrClosed)
	return nil
}

// fail closes the socket and keeps the first reason.
func (s *socket) fail(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = reason
		close(s.closed)
		_ = s.raw.Close() // closing TLS would write, and so could block
	}
}

func (s *socket) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
