package redisreply

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/fx"

	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/config/settings"
)

// Module switches Redis replies on for a host, and provides its [*Replies].
//
// It uses the app's *redis.Client or redis.UniversalClient, and else connects
// to NIJN_REDIS_URL. With none of those, or while Redis is down, the host
// starts all the same and replies go the ordinary way.
func Module(opts ...Option) fx.Option {
	plugin := host.ProvidePlugin(func(r *Replies) host.Plugin { return host.Plugin{Name: settings.RedisPlugin, Bus: r.wrap} })
	return fx.Options(plugin, fx.Provide(func(life fx.Lifecycle, from source) (*Replies, error) {
		r, err := newReplies(opts)
		if err != nil {
			return nil, err
		}
		client, own, err := from.choose()
		if err != nil {
			return nil, err
		}
		life.Append(fx.Hook{
			OnStart: func(ctx context.Context) error { return r.start(ctx, client, own) },
			OnStop:  r.stop,
		})
		return r, nil
	}))
}

// source is where a client may come from.
type source struct {
	fx.In
	Client    *redis.Client         `optional:"true"`
	Universal redis.UniversalClient `optional:"true"`
	URL       settings.RedisAddress `optional:"true"`
}

// choose returns the app's client, or the options for one of our own, or neither.
func (s source) choose() (redis.UniversalClient, *redis.Options, error) {
	for _, client := range []redis.UniversalClient{s.Client, s.Universal} {
		if !isNil(client) {
			return client, nil, nil
		}
	}
	address := strings.TrimSpace(s.URL.Reveal())
	if address == "" {
		return nil, nil, nil
	}
	own, err := parseURL(address)
	if err == nil && s.URL.Renew != nil {
		own.CredentialsProvider = latestLogin(s.URL, own)
	}
	return nil, own, err
}

// latestLogin reads the URL's file for each new connection. While that holds no
// URL of the same server, the last login serves.
func latestLogin(address settings.RedisAddress, first *redis.Options) func() (user, password string) {
	var last atomic.Pointer[redis.Options]
	last.Store(&redis.Options{Username: first.Username, Password: first.Password})
	server := first.Addr
	return func() (string, string) {
		if now, err := address.Renew(); err == nil {
			if o, err := parseURL(now.Reveal()); err == nil && o.Addr == server {
				last.Store(o)
			}
		}
		o := last.Load()
		return o.Username, o.Password
	}
}

// errURL stands in for the parsers' errors, which quote the password.
var errURL = errors.New("NIJN_REDIS_URL is not a Redis URL; write redis://user:password@host:6379/0, or rediss:// for TLS, " +
	"with only go-redis's options after a ?, and percent-encode any / ? # % in the password")

func parseURL(address string) (*redis.Options, error) {
	// A late @ means that the password ended the host part, so the start of it would be dialled, and logged.
	if u, err := url.Parse(address); err != nil || u.Opaque != "" || strings.Contains(u.RawQuery+u.Fragment, "@") {
		return nil, errURL
	}
	o, err := redis.ParseURL(address)
	if err != nil {
		return nil, errURL
	}
	// The broker is a quicker way round a fault than patience is.
	o.ContextTimeoutEnabled = true
	o.DialerRetries = cmp.Or(o.DialerRetries, 1)
	o.ReadTimeout = cmp.Or(o.ReadTimeout, silenceLimit)
	o.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return o, nil
}

func (r *Replies) start(ctx context.Context, client redis.UniversalClient, own *redis.Options) error {
	switch {
	case r.under == nil:
		return errors.New("redisreply.Module has no host; give it to RegisterDependencies, or wrap a bus with redisreply.New")
	case own != nil:
		client = redis.NewClient(own)
	case client == nil:
		r.options.log.InfoContext(ctx, "no Redis is configured, so replies go the ordinary way; set NIJN_REDIS_URL or provide a *redis.Client")
		return nil
	}
	l := openLink(client, own != nil, r.Settings(), r.options)
	r.link.Store(l)
	l.awaitFirstTry(ctx)
	return nil
}
