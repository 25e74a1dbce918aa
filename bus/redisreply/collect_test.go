package redisreply_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/nijn/nijn/bus/redisreply"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/redistest"
	"github.com/nijn/nijn/publisher"
)

// abandon returns the id of a job that has outlasted its caller, and is still held.
func abandon(t *testing.T, caller, responder *instance, text string) string {
	t.Helper()
	_, err := publisher.Send(t.Context(), caller.Publisher().With(publisher.Timeout(time.Second)), Job{Text: text})
	if !errors.Is(err, publisher.ErrTimeout) {
		t.Fatalf("Send error = %v, want a timeout", err)
	}
	hosttest.Receive(t, responder.worker.started)
	return publisher.CallID(err)
}

func (in *instance) collect(t *testing.T, id string, wait time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	defer cancel()
	return redisreply.Collect[string](ctx, in.replies, in.Publisher(), id)
}

func (in *instance) awaitNoReply(t *testing.T, id string) {
	t.Helper()
	hosttest.Eventually(t, "Collect times out with ErrNoReply", func() bool {
		_, err := in.collect(t, id, 50*time.Millisecond)
		return errors.Is(err, redisreply.ErrNoReply) && errors.Is(err, publisher.ErrTimeout)
	})
}

func TestLateRepliesCanBeCollected(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, env *hosttest.Env) {
		server := redistest.New(t)
		server.Kill()
		caller, responder := start(env, builder(server.URL())), startWorker(env, builder(server.URL()))
		sentInOutage := abandon(t, caller, responder, "bad")
		server.Restart()
		awaitSubscribed(t, true, caller, responder)
		id := abandon(t, caller, responder, "late")
		caller.awaitNoReply(t, id)
		hosttest.Must(t, caller.Close())
		if _, err := caller.collect(t, id, time.Minute); !errors.Is(err, redisreply.ErrNoRedis) {
			t.Errorf("Collect on a closed host: error = %v, want ErrNoRedis", err)
		}

		other := start(env, builder(server.URL()))
		close(responder.worker.release)
		for range 2 {
			got, err := other.collect(t, id, 30*time.Second)
			hosttest.Must(t, err)
			hosttest.Equal(t, "the late reply", got, "late")
		}
		_, err := other.collect(t, sentInOutage, 30*time.Second)
		refused, _ := errors.AsType[*Refused](err)
		hosttest.Equal(t, "the late error", refused, &Refused{"bad"})
		if left := server.Client().TTL(t.Context(), "nijn::nijn:result:"+id).Val(); left < 8*time.Minute || left > 10*time.Minute {
			t.Errorf("the reply is kept for %v more, want nearly 10 minutes", left)
		}
		_, err = other.collect(t, "", time.Minute)
		hosttest.Mentions(t, err, "publisher.CallID")
	})
}

func TestKeptRepliesExpire(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, env *hosttest.Env) {
		server := redistest.New(t)
		caller, responder := start(env, builder(server.URL())), startWorker(env, builder(server.URL(), redisreply.KeepFor(3*time.Second)))
		id := abandon(t, caller, responder, "late")
		close(responder.worker.release)
		_, err := caller.collect(t, id, 30*time.Second)
		hosttest.Must(t, err)
		caller.awaitNoReply(t, id)
		hosttest.Equal(t, "keys", server.Client().Keys(t.Context(), "*").Val(), []string{})
	})
}

func TestAReplyThatTheFirstVersionKeptIsRead(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, env *hosttest.Env) {
		const id = "0b0c3a52-5f0b-4d0e-9a55-3f1f0e2b7c11"
		const null = `{"type":"nijn.Reply","message_id":"` + id + `","correlation_id":"` + id + `","content_type":"application/json","body":"bnVsbA=="}`
		server := redistest.New(t)
		hosttest.Must(t, server.Client().Set(t.Context(), "nijn::nijn:result:"+id, null, 0).Err())
		got, err := start(env, builder(server.URL())).collect(t, id, time.Minute)
		hosttest.Must(t, err)
		hosttest.Equal(t, "the result of a nil pointer", got, "")
	})
}
