package proxytest

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestCutClientsTellsTheServerLater(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	p, url := For(t, "tcp://"+l.Addr().String())
	client, err := net.Dial("tcp", strings.TrimPrefix(url, "tcp://"))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	server, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	expect := func(what string, c net.Conn, within time.Duration, want error) {
		t.Helper()
		_ = c.SetReadDeadline(time.Now().Add(within))
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Fatalf("%s: Read error = %v, want %v", what, err, want)
		}
	}
	if _, err := client.Write([]byte{1}); err != nil {
		t.Fatal(err)
	}
	expect("the server, before the cut", server, time.Minute, nil)

	notice := p.CutClients()
	expect("the client, after the cut", client, time.Minute, io.EOF)
	expect("the server, after the cut", server, 100*time.Millisecond, os.ErrDeadlineExceeded)
	notice()
	expect("the server, after the notice", server, time.Minute, io.EOF)
}
