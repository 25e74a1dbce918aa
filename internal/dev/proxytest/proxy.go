// Package proxytest is a TCP proxy on loopback that tests can break at will.
package proxytest

import (
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy forwards connections to one server, until its test ends.
type Proxy struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup
	sent     byteCount

	mu    sync.Mutex
	pairs map[*pair]struct{}
	down  bool
	delay time.Duration
}

type pair struct {
	client, server net.Conn
	silent         atomic.Bool
}

// For starts a proxy to the server in a URL, and returns the same URL by way of the proxy.
func For(t testing.TB, serverURL string) (*Proxy, string) {
	t.Helper()
	u, err := url.Parse(serverURL)
	if err != nil {
		t.Fatal(err)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: l, target: u.Host, pairs: map[*pair]struct{}{}}
	p.running.Go(p.accept)
	t.Cleanup(func() {
		_ = l.Close()
		p.Down()
		p.running.Wait()
	})
	u.Host = l.Addr().String()
	return p, u.String()
}

// Cut closes the open connections. New ones work.
func (p *Proxy) Cut() { p.each((*pair).close) }

// Silence swallows all that is sent on the open connections, either way. New ones work.
func (p *Proxy) Silence() { p.each(func(c *pair) { c.silent.Store(true) }) }

// CutClients closes the clients' ends of the open connections. The server goes on
// believing in them until notice is called. New ones work.
func (p *Proxy) CutClients() (notice func()) {
	var halfOpen []*pair
	p.each(func(c *pair) {
		c.silent.Store(true)
		_ = c.client.Close()
		halfOpen = append(halfOpen, c)
	})
	return func() {
		for _, c := range halfOpen {
			c.close()
		}
	}
}

// Down closes the open connections, and each new one until [Proxy.Up].
func (p *Proxy) Down() {
	p.setDown(true)
	p.Cut()
}

// Up ends [Proxy.Down].
func (p *Proxy) Up() { p.setDown(false) }

func (p *Proxy) setDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.down = down
}

// Sent is how many bytes the clients have written so far.
func (p *Proxy) Sent() int64 { return p.sent.Load() }

type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(data []byte) (int, error) {
	c.Add(int64(len(data)))
	return len(data), nil
}

func (p *Proxy) each(do func(*pair)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.pairs {
		do(c)
	}
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.running.Go(func() { p.serve(client) })
	}
}

func (p *Proxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer server.Close()

	c := &pair{client: client, server: server}
	p.mu.Lock()
	down, delay := p.down, p.delay
	p.pairs[c] = struct{}{}
	p.mu.Unlock()
	if !down {
		var both sync.WaitGroup
		both.Go(func() { c.forward(server, io.TeeReader(client, &p.sent), delay) })
		c.forward(client, server, delay)
		both.Wait()
	}
	p.mu.Lock()
	delete(p.pairs, c)
	p.mu.Unlock()
}

func (c *pair) copy(to io.Writer, from io.Reader) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if c.silent.Load() {
			if err != nil {
				return // not even the hang-up gets through
			}
			continue
		}
		if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
			if c.silent.Load() {
				continue // it fell silent during the write
			}
			c.close()
			return
		}
	}
}

func (c *pair) close() {
	_ = c.client.Close()
	_ = c.server.Close()
}
