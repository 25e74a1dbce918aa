package redisreply

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/nijn/nijn/bus"
)

const (
	firstTryLimit = time.Second
	commandLimit  = 5 * time.Second
	// maxCommands bounds what a hanging Redis can tie up.
	maxCommands = 1024
)

var errBacklog = fmt.Errorf("%d commands are already waiting for Redis", maxCommands)

// link is the use of one client, from start to stop. It owns all the package's goroutines.
type link struct {
	options
	client     redis.UniversalClient
	ownsClient bool
	names      namespace
	channel    string

	subscribed atomic.Bool
	firstTry   context.Context // ends once the first subscription has succeeded, failed or taken too long
	tried      context.CancelFunc
	calls      sync.Map                  // *call by correlation id
	failedAt   atomic.Pointer[time.Time] // of the last failed PUBLISH

	life     context.Context
	end      context.CancelFunc
	starting sync.RWMutex // keeps goroutines from starting once close waits for them
	running  sync.WaitGroup
	slots    chan struct{}
}

func openLink(client redis.UniversalClient, owned bool, s bus.Settings, o options) *link {
	l := &link{options: o, client: client, ownsClient: owned, names: namespaceOf(s), slots: make(chan struct{}, maxCommands)}
	l.channel = l.names.channel(uuid.NewString())
	l.life, l.end = context.WithCancel(context.Background())
	l.firstTry, l.tried = context.WithTimeout(l.life, firstTryLimit)
	l.running.Go(l.staySubscribed)
	return l
}

func (l *link) awaitFirstTry(ctx context.Context) {
	select {
	case <-l.firstTry.Done():
	case <-ctx.Done():
	}
}

// run waits for a Redis command until ctx ends, and then leaves it to finish.
// It needs a goroutine because by default a client's reads ignore their context.
func run[T any](ctx context.Context, l *link, command func(context.Context) (T, error)) (T, error) {
	var (
		result, none T
		done         = make(chan error, 1)
	)
	err := l.spawn(func(ctx context.Context) {
		var err error
		result, err = command(ctx)
		done <- err
	})
	if err != nil {
		return none, err
	}
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (l *link) spawn(command func(context.Context)) error {
	l.starting.RLock()
	defer l.starting.RUnlock()
	if l.life.Err() != nil {
		return bus.ErrClosed
	}
	select {
	case l.slots <- struct{}{}:
	default:
		return errBacklog
	}
	l.running.Go(func() {
		defer func() { <-l.slots }()
		ctx, cancel := context.WithTimeout(l.life, max(commandLimit, l.timeout))
		defer cancel()
		command(ctx)
	})
	return nil
}

func (l *link) close(ctx context.Context) error {
	l.starting.Lock()
	l.end()
	l.starting.Unlock()
	if l.ownsClient {
		// This also frees the commands that hang. A connection that was broken already has nothing to add.
		_ = l.client.Close()
	}
	done := make(chan struct{})
	go func() {
		l.running.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("redisreply: Redis has not answered; give its client a shorter ReadTimeout: %w", ctx.Err())
	}
}
