// Package demotest runs a web example as a real process and talks HTTP to it.
package demotest

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
)

// OnEachBus runs a test with the environment for testbus, and with that for an empty vhost.
func OnEachBus(t *testing.T, test func(t *testing.T, env []string)) {
	t.Run("testbus", func(t *testing.T) {
		t.Parallel()
		test(t, nil)
	})
	t.Run("RabbitMQ", func(t *testing.T) {
		t.Parallel()
		test(t, []string{"NIJN_URL=" + rabbittest.URL(t)})
	})
}

// Server is a running example.
type Server struct {
	*proctest.Process
	t   *testing.T
	url string
}

// Start runs a program on a free port, and returns once it is healthy.
func Start(t *testing.T, program string, env []string, args ...string) *Server {
	t.Helper()
	return awaitHealth(t, proctest.Start(t, program, env, append([]string{"-addr", "127.0.0.1:0"}, args...)...), env)
}

// StartUnder is [Start] for a program that a launcher runs.
func StartUnder(t *testing.T, launcher, program string) *Server {
	t.Helper()
	return awaitHealth(t, proctest.Start(t, launcher, nil, program, "-addr", "127.0.0.1:0"), nil)
}

func awaitHealth(t *testing.T, p *proctest.Process, env []string) *Server {
	t.Helper()
	if len(env) == 0 {
		p.Expect("Running on testbus")
	} else {
		p.Expect("Running on RabbitMQ")
	}
	s := &Server{Process: p, t: t, url: p.Expect(`listening on (http://\S+)\n`)[1]}
	s.Want("GET", "/health/", "", http.StatusOK, "ok")
	return s
}

// Want makes a request, checks its status and that its body holds the text, and returns the body.
func (s *Server) Want(method, path, body string, status int, text string) string {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status || !strings.Contains(string(got), text) {
		s.t.Fatalf("%s %s %.80s = %d %s (error %v), want %d with %s\nOutput:\n%s",
			method, path, body, response.StatusCode, got, err, status, text, s.Output())
	}
	return string(got)
}

// Stop sends SIGTERM and checks that the program ends well.
func (s *Server) Stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	if code := s.Wait(); code != 0 {
		s.t.Errorf("exit code = %d, want 0. Output:\n%s", code, s.Output())
	}
}
