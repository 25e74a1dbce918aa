package main

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/nijn/nijn/internal/dev/demotest"
	"github.com/nijn/nijn/internal/dev/proctest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/internal/dev/redistest"
)

func TestMain(m *testing.M) { os.Exit(rabbittest.Main(m)) }

func TestCallbacks(t *testing.T) {
	program := proctest.Build(t, ".")

	demotest.OnEachBus(t, func(t *testing.T, env []string) {
		s := demotest.Start(t, program, env)
		s.Expect("no Redis is configured")
		s.Want("GET", useAndOutwait(t, s), "", http.StatusNotImplemented, "NIJN_REDIS_URL")
		s.Stop()
	})

	t.Run("testbus and Redis", func(t *testing.T) {
		t.Parallel()
		p := proctest.Start(t, program, []string{"NIJN_REDIS_URL=" + redistest.New(t).URL()}, "-addr", "127.0.0.1:0")
		p.Expect(`(?s)Running on testbus.*replies go over Redis`)
	})

	t.Run("RabbitMQ and Redis", func(t *testing.T) {
		t.Parallel()
		redis := redistest.New(t)
		env := []string{"NIJN_URL=" + rabbittest.URL(t), "NIJN_REDIS_URL=" + redis.URL()}
		worker, web := demotest.Start(t, program, env, "-role", "worker"), demotest.Start(t, program, env, "-role", "web")
		worker.Expect("replies go over Redis")
		web.Expect("replies go over Redis")
		late := useAndOutwait(t, web)
		if stats := redis.Client().Info(t.Context(), "commandstats").Val(); !strings.Contains(stats, "cmdstat_publish") {
			t.Errorf("no reply was published on Redis:\n%s", stats)
		}
		web.Stop()

		web = demotest.Start(t, program, env, "-role", "web")
		web.Want("GET", late, "", http.StatusOK, `{"words":4}`)
		redis.Kill()
		web.Want("POST", "/api/counts", `{"text":"still here"}`, http.StatusOK, `{"words":2}`)
		web.Stop()
		worker.Stop()
		if output := web.Output() + worker.Output(); strings.Contains(output, redis.Password) {
			t.Errorf("the password shows in:\n%s", output)
		}
	})
}

// useAndOutwait checks what works with or without Redis, and returns the path of a late count.
func useAndOutwait(t *testing.T, s *demotest.Server) string {
	t.Helper()
	s.Want("POST", "/api/counts", `{"text":"one two three"}`, http.StatusOK, `{"words":3}`)
	s.Want("POST", "/api/counts", `{}`, http.StatusBadRequest, "missing or blank")
	s.Want("GET", "/api/counts/nonsense", "", http.StatusBadRequest, "no id")
	s.Want("POST", "/api/callbacks", `{"text":"one two"}`, http.StatusAccepted, "")
	s.Expect("called back words=2")

	var late struct{ ID string }
	body := s.Want("POST", "/api/counts", `{"text":"a b c d","slow":true}`, http.StatusAccepted, `"id"`)
	if err := json.Unmarshal([]byte(body), &late); err != nil {
		t.Fatal(err)
	}
	return "/api/counts/" + late.ID
}
