package transport

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nijn/nijn/internal/wait"
)

const (
	secretLookEvery = 2 * time.Second
	// refusedSecretRest spaces the logins with a secret that the broker does not take, which could lock an account.
	refusedSecretRest = 30 * time.Second
)

// addressBook has the broker's addresses, with the latest logins.
type addressBook struct {
	log *slog.Logger

	mu        sync.Mutex
	config    Config // its URLs are those of known
	known     []address
	complaint string // the last that was logged
	// worked has, for each node, the address with the last login that it took.
	worked sync.Map
}

// current asks for the URLs again. If that fails, the last good ones serve.
func (k *addressBook) current() []address {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.config.RenewURLs == nil {
		return k.known
	}
	if err := k.renew(); err == nil {
		k.complaint = ""
	} else if err.Error() != k.complaint {
		k.complaint = err.Error()
		k.log.Warn("cannot read the broker's address and login again, so the last ones stay in use", "cause", k.complaint)
	}
	return k.known
}

func (k *addressBook) renew() (err error) {
	c := k.config
	if c.URLs, err = c.RenewURLs(); err != nil || slices.Equal(c.URLs, k.config.URLs) {
		return err
	}
	fresh, err := parseAddresses(c)
	if err != nil {
		return err
	}
	for _, a := range fresh {
		if !slices.ContainsFunc(k.known, func(old address) bool { return old.uri.Vhost == a.uri.Vhost }) {
			// One connection would go there while the other stayed.
			return errors.New("the vhost has changed, which takes a restart")
		}
	}
	k.config, k.known = c, fresh
	return nil
}

// latest returns a as it is now, or as it was if its node is no longer listed.
func (k *addressBook) latest(a address) address {
	all := k.current()
	if a.index < len(all) && all[a.index].String() == a.String() {
		return all[a.index]
	}
	if i := slices.IndexFunc(all, func(other address) bool { return other.String() == a.String() }); i >= 0 {
		return all[i]
	}
	return a
}

// dial connects with the latest login. If that is refused it tries the last that
// worked, since a file may change before the broker does.
func (b *Client) dial(ctx context.Context, a address, role string) (*Connection, error) {
	a = b.addresses.latest(a)
	conn, err := b.dialAs(ctx, a, role)
	if last, ok := b.addresses.worked.Load(a.String()); ok && errors.As(err, new(refusal)) && last.(address).uri.Password != a.uri.Password {
		if conn, lastErr := b.dialAs(ctx, last.(address), role); lastErr == nil {
			return conn, nil
		}
	}
	return conn, err
}

// attend looks after conn until it or ctx ends, closes it, and says why it ended.
func (b *Client) attend(ctx context.Context, conn *Connection, log *slog.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer conn.close()
	if b.renews {
		b.Spawn(func() { b.passOnSecrets(ctx, conn, log) })
	}
	return conn.watch(ctx, log)
}

// passOnSecrets gives an open connection each new password. Once an OAuth 2
// token has expired, the broker keeps the connection and refuses all work on it.
func (b *Client) passOnSecrets(ctx context.Context, conn *Connection, log *slog.Logger) {
	var refused string
	var refusedAt time.Time
	for inUse := conn.address.uri; wait.For(ctx, secretLookEvery); {
		a := b.addresses.latest(conn.address)
		if a.uri.Password == inUse.Password || a.uri.Username != inUse.Username || a.uri.Password == refused && time.Since(refusedAt) < refusedSecretRest {
			continue
		}
		// The broker closes a connection that offers a bad secret, so a spare one goes first.
		spare, err := b.dialAs(ctx, a, "trying a new secret")
		if err == nil {
			spare.close()
		} else if errors.As(err, new(refusal)) {
			log.Warn("RabbitMQ does not take the new password or token yet; the connection keeps the old one", "cause", err.Error())
			refused, refusedAt = a.uri.Password, time.Now()
			continue
		}
		if ctx.Err() == nil && conn.amqp.UpdateSecret(a.uri.Password, "renewed") == nil {
			log.Info("gave RabbitMQ the new password or token")
			inUse = a.uri
		}
	}
}
