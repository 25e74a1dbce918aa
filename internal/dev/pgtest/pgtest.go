// Package pgtest gives a test a real PostgreSQL of its own, on loopback.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/nijn/nijn/internal/dev/install"
)

var program = install.Program{
	Name: "PostgreSQL", Command: "postgres", Variable: "PGTEST_SERVER",
	Download:     "https://www.postgresql.org/download/",
	CondaPackage: "postgresql", CondaPath: "bin/postgres",
	DebianPackage: "postgresql", DebianPath: "/usr/lib/postgresql/*/bin/postgres",
	DebianUnits: []string{"postgresql.service"},
	RefusesRoot: true,
}

// Server is a PostgreSQL with the default, durable settings. Kill, Restart and
// Stop are for one goroutine at a time.
type Server struct {
	bin, dir, password string
	port               int
	owner              *syscall.Credential // nil unless we are root
	daemon
}

// New is [Start] for one test. The server stops when the test ends.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

// Start returns once a new server accepts connections. The caller stops it.
func Start(ctx context.Context) (*Server, error) {
	path, err := program.Find(ctx)
	if err != nil {
		return nil, err
	}
	// initdb is beside the real program, and not always beside a link to it.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return nil, err
	}
	s := &Server{bin: filepath.Dir(path), password: rand.Text()}
	if s.dir, err = os.MkdirTemp("", "pgtest-"); err != nil {
		return nil, err
	}
	if err = s.initialize(ctx); err == nil {
		err = onFreePort(func(port int) error {
			s.port = port
			return s.Restart(ctx)
		})
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("start PostgreSQL: %w", err)
	}
	return s, nil
}

// URL returns the address of the database "postgres", with the superuser's password.
func (s *Server) URL() string { return s.url("postgres") }

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/%s?sslmode=disable", s.password, s.port, database)
}

// NewDatabase returns the URL of an empty database, which lasts as long as the server.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := "test_" + strings.ToLower(rand.Text())
	if err := s.exec(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}

func (s *Server) exec(ctx context.Context, query string) error {
	conn, err := pgx.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, query)
	return err
}

// Stop ends the server and removes its files.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.dir) // it is a temporary folder
}
