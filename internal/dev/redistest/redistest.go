// Package redistest gives a test a real redis-server of its own, on loopback.
package redistest

import (
	"crypto/rand"
	mathrand "math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/nijn/nijn/internal/dev/install"
	"github.com/nijn/nijn/internal/dev/proctest"
)

var program = install.Program{
	Name: "Redis", Command: "redis-server", Variable: "REDISTEST_SERVER",
	Download:     "https://redis.io/downloads",
	CondaPackage: "redis-server", CondaPath: "bin/redis-server",
	DebianPackage: "redis-server", DebianPath: "/usr/bin/redis-server",
	DebianUnits: []string{"redis-server.service"},
}

// Server is a Redis that keeps nothing on disk. It is killed when its test ends.
type Server struct {
	Password string

	t          testing.TB
	path, port string
	process    *proctest.Process
}

// New returns once the server accepts connections.
func New(t testing.TB) *Server {
	t.Helper()
	path, err := program.Find(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Password: rand.Text(), t: t, path: path}
	for range 10 {
		// Below the ports of outgoing connections, so that none takes it before a Restart.
		s.port = strconv.Itoa(10000 + mathrand.IntN(20000))
		if s.start() {
			return s
		}
	}
	t.Fatalf("redis-server found no free port:\n%s", s.process.Output())
	return nil
}

func (s *Server) start() bool {
	s.t.Helper()
	s.process = proctest.Start(s.t, s.path, nil,
		"--bind", "127.0.0.1", "--port", s.port, "--requirepass", s.Password, "--save", "", "--dir", s.t.TempDir())
	return s.process.Expect(`(Ready to accept connections)|Address already in use`)[1] != ""
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return "127.0.0.1:" + s.port }

// URL returns the server's address, with its password.
func (s *Server) URL() string { return "redis://:" + s.Password + "@" + s.Addr() }

// Client returns a new client with go-redis's defaults. It is closed when the test ends.
func (s *Server) Client() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.Addr(), Password: s.Password})
	s.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Kill returns once the server has died.
func (s *Server) Kill() {
	s.process.Signal(os.Kill)
	s.process.Wait()
}

// Restart brings a killed server back, empty, at the same address.
func (s *Server) Restart() {
	s.t.Helper()
	if !s.start() {
		s.t.Fatalf("redis-server did not come back:\n%s", s.process.Output())
	}
}

// Freeze makes the server hang with its connections open, until Thaw.
func (s *Server) Freeze() { s.process.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (s *Server) Thaw() { s.process.Signal(syscall.SIGCONT) }
