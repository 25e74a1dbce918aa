package redisreply_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"

	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/internal/dev/redistest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestClientsOfOthersAreUsedAndLeftOpen(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, env *hosttest.Env) {
		client := redistest.New(t).Client()
		responder := startWorker(env, hostbuilder.New().RegisterDependencies(
			redisreply.Module(patient), fx.Provide(func() redis.UniversalClient { return client })))
		awaitSubscribed(t, true, responder)
		plain, err := redisreply.New(env.Bus, client, redisreply.Logger(env.Log.Logger))
		hosttest.Must(t, err)
		hosttest.Eventually(t, "it subscribes", plain.Subscribed)

		got, err := publisher.Send(t.Context(), publisher.New(plain), Echo{Text: "a"})
		hosttest.Must(t, err)
		hosttest.Equal(t, "the reply", got, "a")
		hosttest.Equal(t, "ordinary replies", responder.ordinary.Load(), 0)
		hosttest.Must(t, responder.Close())
		hosttest.Must(t, plain.Close())
		hosttest.Must(t, client.Ping(t.Context()).Err())
	})
}

func TestMistakesNameTheFixAndNoPassword(t *testing.T) {
	for _, tc := range []struct {
		name    string
		builder *hostbuilder.Builder
		want    string
	}{
		{"scheme", builder("http://:s3cret@127.0.0.1"), "write redis://"},
		{"no slashes", builder("redis:s3cret@127.0.0.1"), "write redis://"},
		{"percent", builder("redis://:s3cret%@127.0.0.1"), "write redis://"},
		{"slash", builder("redis://:1/s3cret@127.0.0.1"), "write redis://"},
		{"hash", builder("redis://s3cret:1#x@127.0.0.1"), "write redis://"},
		{"option", builder("redis://127.0.0.1?s3cret=1"), "write redis://"},
		{"KeepFor", hostbuilder.New().RegisterDependencies(redisreply.Module(redisreply.KeepFor(0))), "redisreply.KeepFor"},
		{"Timeout", hostbuilder.New().RegisterDependencies(redisreply.Module(redisreply.Timeout(0))), "redisreply.Timeout"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, err := tc.builder.WithBus(testbus.New()).CreateHost()
			if text := fmt.Sprint(err); !strings.Contains(text, tc.want) || strings.Contains(text, "s3cret") {
				t.Errorf("error = %v, want it to contain %q and no password", err, tc.want)
			}
		})
	}
}

func TestWrongPasswordIsReportedButNotShown(t *testing.T) {
	t.Parallel()
	env := hosttest.InMemory(t)
	in := startWorker(env, builder("redis://:s3cret@"+redistest.New(t).Addr()))
	env.Log.Await("Redis is unavailable", "WRONGPASS")
	hosttest.Equal(t, "ordinary replies", echo(t, in, in, "a"), 1)
	_, err := in.collect(t, "id", time.Second)
	hosttest.Mentions(t, err, "WRONGPASS")
	if all := fmt.Sprintf("%v %v %+v", err, env.Log.Lines(), in.replies); strings.Contains(all, "s3cret") {
		t.Errorf("the password shows in %s", all)
	}
}

func TestRotatedPassword(t *testing.T) {
	server, file := redistest.New(t), filepath.Join(t.TempDir(), "url")
	hosttest.Must(t, os.WriteFile(file, []byte(server.URL()), 0o600))
	t.Setenv("NIJN_REDIS_URL_FILE", file)
	h, err := hostbuilder.New().WithURL(rabbittest.URL(t)).RegisterDependencies(redisreply.Module(patient)).Start()
	hosttest.Must(t, err)
	defer h.Close()
	admin := server.Client().Conn()
	subscribed := func() bool { return len(admin.PubSubChannels(t.Context(), "*").Val()) > 0 }
	hosttest.Eventually(t, "it subscribes", subscribed)

	hosttest.Must(t, admin.ConfigSet(t.Context(), "requirepass", "rotated").Err())
	hosttest.Must(t, os.WriteFile(file, []byte("redis://:rotated@"+server.Addr()), 0o600))
	hosttest.Must(t, admin.ClientKillByFilter(t.Context(), "TYPE", "pubsub").Err())
	hosttest.Eventually(t, "it subscribes with the new password", subscribed)
}
