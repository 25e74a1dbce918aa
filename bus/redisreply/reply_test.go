package redisreply_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"go.uber.org/fx"
	"golang.org/x/sync/errgroup"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/redistest"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

func TestRepliesGoByRedisAndLeaveNothing(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, env *hosttest.Env) {
		server := redistest.New(t)
		caller, responder := start(env, builder(server.URL())), startWorker(env, builder(server.URL(), patient))
		awaitSubscribed(t, true, caller, responder)

		var calls errgroup.Group
		for i := range 200 {
			calls.Go(func() error {
				got, err := publisher.Send(t.Context(), caller.Publisher(), Echo{Text: strconv.Itoa(i)})
				hosttest.Equal(t, "the reply", got, strconv.Itoa(i))
				return err
			})
		}
		hosttest.Must(t, calls.Wait())
		_, err := publisher.Send(t.Context(), caller.Publisher(), Echo{Text: "bad"})
		refused, _ := errors.AsType[*Refused](err)
		hosttest.Equal(t, "the error", refused, &Refused{"bad"})
		hosttest.Equal(t, "ordinary replies", responder.ordinary.Load(), 0)
		hosttest.Equal(t, "ordinary replies for a large body", echo(t, caller, responder, strings.Repeat("x", 65<<10)), 1)

		hosttest.Must(t, errors.Join(caller.Close(), responder.Close()))
		client := server.Client()
		hosttest.Eventually(t, "only our own connection is left", func() bool {
			return strings.Count(client.ClientList(t.Context()).Val(), "\n") == 1
		})
		hosttest.Equal(t, "channels", client.PubSubChannels(t.Context(), "*").Val(), []string{})
		hosttest.Equal(t, "keys", client.Keys(t.Context(), "*").Val(), []string{})
	})
}

func TestEitherSideMayLackRedis(t *testing.T) {
	for name, other := range map[string]func(*testing.T) *hostbuilder.Builder{
		"no module": func(*testing.T) *hostbuilder.Builder { return hostbuilder.New() },
		"no address": func(*testing.T) *hostbuilder.Builder {
			return hostbuilder.New().RegisterDependencies(redisreply.Module())
		},
		"another Redis": func(t *testing.T) *hostbuilder.Builder { return builder(redistest.New(t).URL()) },
	} {
		t.Run(name, func(t *testing.T) {
			hosttest.OnEachBus(t, func(t *testing.T, env *hosttest.Env) {
				url := redistest.New(t).URL()
				with, without := start(env, builder(url)), startWorker(env, other(t))
				awaitSubscribed(t, true, with)
				hosttest.Equal(t, "ordinary replies from it", echo(t, with, without, "a"), 1)
				hosttest.Must(t, without.Close())
				hosttest.Equal(t, "ordinary replies to it", echo(t, start(env, other(t)), startWorker(env, builder(url)), "b"), 1)
				if name == "no address" {
					hosttest.Equal(t, "notices from two hosts", len(env.Log.Lines("no Redis is configured")), 2)
				}
			})
		})
	}
}

func TestRedisGoesAndComesBack(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, env *hosttest.Env) {
		server := redistest.New(t)
		server.Kill()
		caller, responder := start(env, builder(server.URL())), startWorker(env, builder(server.URL(), patient))
		for outage := 1; outage <= 2; outage++ {
			awaitSubscribed(t, false, caller, responder)
			hosttest.Equal(t, "ordinary replies while down", echo(t, caller, responder, "a"), 1)
			server.Restart()
			hosttest.Eventually(t, "replies go by Redis again", func() bool { return echo(t, caller, responder, "b") == 0 })
			hosttest.Equal(t, "warnings from two hosts", len(env.Log.Lines("Redis is unavailable")), 2*outage)
			midCall(t, caller, responder, server.Kill)
		}
		hosttest.Equal(t, "lines with the password", env.Log.Lines(server.Password), nil)
	})
}

func TestRedisHangs(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, env *hosttest.Env) {
		server := redistest.New(t)
		// This client never times out by itself.
		client := redis.NewClient(&redis.Options{Addr: server.Addr(), Password: server.Password, ReadTimeout: -1})
		t.Cleanup(func() { _ = client.Close() })
		caller := start(env, builder(server.URL()))
		responder := startWorker(env, hostbuilder.New().RegisterDependencies(redisreply.Module(), fx.Supply(client)))
		awaitSubscribed(t, true, caller, responder)
		defer server.Thaw()

		midCall(t, caller, responder, server.Freeze)
		late := start(env, builder(server.URL()))
		hosttest.Equal(t, "ordinary replies to a host started meanwhile", echo(t, late, responder, "a"), 1)
		awaitSubscribed(t, false, caller)
		server.Thaw()
		hosttest.Eventually(t, "replies go by Redis again", func() bool { return echo(t, late, responder, "b") == 0 })
	})
}

func TestOnlyOurOwnChannelsAreUsed(t *testing.T) {
	t.Parallel()
	client, id := redistest.New(t).Client(), uuid.NewString()
	under := &counting{Bus: testbus.New(testbus.WithSettings(bus.Settings{Prefix: "Todo"}))}
	replies, err := redisreply.New(under, client, patient)
	hosttest.Must(t, err)
	defer func() { hosttest.Must(t, replies.Close()) }()
	hosttest.Eventually(t, "it subscribes", replies.Subscribed)

	for channel, want := range map[string]int32{
		"nijn:Todo:nijn:reply:" + id: 0, "nijn::nijn:reply:" + id: 1, "nijn:Todo:other:reply:" + id: 1,
		"nijn:Todo:nijn:reply:news": 1, "news": 1,
	} {
		sub := client.Subscribe(t.Context(), channel)
		_, err := sub.Receive(t.Context())
		hosttest.Must(t, err)
		hosttest.Must(t, replies.Reply(t.Context(), "gone", bus.Message{Headers: bus.Headers{bus.HeaderReplyVia: channel}}))
		hosttest.Equal(t, "ordinary replies for "+channel, under.ordinary.Swap(0), want)
		hosttest.Must(t, sub.Close())
	}
}
