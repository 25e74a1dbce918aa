package hostbuilder

import (
	"strconv"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/config/settings"
)

// WithURL sets the broker's amqp:// or amqps:// URL, or several with commas,
// which are tried in turn. It replaces the address, credentials and vhost from
// the environment and from earlier calls.
func (b *Builder) WithURL(url string) *Builder {
	return b.set("WithURL", texts{settings.URL: url})
}

// WithAddress sets the broker's host and port. The other parts of a URL stay.
func (b *Builder) WithAddress(host string, port int) *Builder {
	return b.set("WithAddress", texts{settings.Hostname: host, settings.Port: strconv.Itoa(port)})
}

// WithCredentials sets the user and password. Neither needs escaping.
func (b *Builder) WithCredentials(user, password string) *Builder {
	return b.set("WithCredentials", texts{settings.Username: user, settings.Password: password})
}

// WithVhost sets the virtual host. The default is "/".
func (b *Builder) WithVhost(vhost string) *Builder {
	return b.set("WithVhost", texts{settings.Vhost: vhost})
}

// WithExchange names the exchange for events. The default is "nijn".
func (b *Builder) WithExchange(name string) *Builder {
	return b.set("WithExchange", texts{settings.ExchangeName: name})
}

// WithExchangeType sets the kind of that exchange. The default is [bus.Topic].
func (b *Builder) WithExchangeType(kind bus.ExchangeKind) *Builder {
	return b.set("WithExchangeType", texts{settings.ExchangeType: string(kind)})
}

// WithQueueKind sets the kind of the event and task queues that have no kind
// tag. The default is [bus.Quorum].
func (b *Builder) WithQueueKind(kind bus.QueueKind) *Builder {
	return b.set("WithQueueKind", texts{settings.QueueKind: string(kind)})
}

// WithCommandTimeout bounds a command that has no other deadline. The default is 5 s.
func (b *Builder) WithCommandTimeout(d time.Duration) *Builder {
	return b.set("WithCommandTimeout", texts{settings.CommandTimeout: d.String()})
}

// WithPublishTimeout bounds a Publish that has no deadline. The default is 30 s.
func (b *Builder) WithPublishTimeout(d time.Duration) *Builder {
	return b.set("WithPublishTimeout", texts{settings.PublishTimeout: d.String()})
}

// WithStartTimeout bounds the start, with its wait for the broker. The default is 60 s.
func (b *Builder) WithStartTimeout(d time.Duration) *Builder {
	return b.set("WithStartTimeout", texts{settings.StartTimeout: d.String()})
}

// WithShutdownTimeout bounds the wait for running handlers on Close. The default is 25 s.
func (b *Builder) WithShutdownTimeout(d time.Duration) *Builder {
	return b.set("WithShutdownTimeout", texts{settings.ShutdownTimeout: d.String()})
}

// WithMaxBody sets the largest body that may be sent, up to 512 MiB. The default is 16 MiB.
func (b *Builder) WithMaxBody(bytes int) *Builder {
	return b.set("WithMaxBody", texts{settings.MaxBody: strconv.Itoa(bytes)})
}

// WithPrefix puts prefix and a dot before the name of every exchange and queue,
// to keep services apart on one broker. It has up to 48 bytes, and no dot inside.
func (b *Builder) WithPrefix(prefix string) *Builder {
	return b.set("WithPrefix", texts{settings.Prefix: prefix})
}

// WithTemporaryExpiry sets how long a temporary queue outlives its last
// consumer. The default is 60 s.
func (b *Builder) WithTemporaryExpiry(d time.Duration) *Builder {
	return b.set("WithTemporaryExpiry", texts{settings.TemporaryExpiry: d.String()})
}

// WithRedisURL sets the Redis server that redisreply.Module uses.
func (b *Builder) WithRedisURL(url string) *Builder {
	return b.set("WithRedisURL", texts{settings.RedisURL: url})
}

// WithConfigFile names a YAML or JSON file with settings, topology, routes and
// overrides. It is read when the host is made, in place of NIJN_CONFIG.
func (b *Builder) WithConfigFile(path string) *Builder {
	return b.set("WithConfigFile", texts{settings.Config: path})
}

// texts holds values as text, so that code gets the same checks as the environment.
type texts map[*settings.Setting]string

func (b *Builder) set(method string, values texts) *Builder {
	layer := settings.Layer{}
	for setting, text := range values {
		layer[setting] = setting.Value(method, text)
	}
	b.code = append(b.code, layer)
	return b
}
