package proxytest

import (
	"bytes"
	"io"
	"sync"
	"time"
)

// inFlight is how many reads may be on their way before the sender has to wait.
const inFlight = 1024

// Delay makes bytes on new connections arrive d late, each way. It does not limit their rate.
func (p *Proxy) Delay(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = d
}

type chunk struct {
	data []byte
	due  time.Time
}

func (c *pair) forward(to io.Writer, from io.Reader, delay time.Duration) {
	if delay == 0 {
		c.copy(to, from)
		return
	}
	line := make(chan chunk, inFlight)
	late, arrive := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() {
		defer close(line)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			line <- chunk{bytes.Clone(buffer[:n]), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	})
	running.Go(func() {
		defer arrive.Close()
		for next := range line {
			time.Sleep(time.Until(next.due))
			_, _ = arrive.Write(next.data) // fails once the pair is closed, which also ends the line
		}
	})
	c.copy(to, late)
	_ = late.Close()
	running.Wait()
}
