// Package settings turns raw text from several sources into a host's settings.
//
// Each source is a [Layer], and [Resolve] lays them over the defaults. Every
// setting is named and parsed once, in this file, whatever its source. To add
// one, give it a field in [Settings] and a line in the list below.
//
// Nothing here shows a password: not a mistake, a notice or a printed value.
package settings

import (
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/model/tags"
)

// Settings holds every setting, parsed.
type Settings struct {
	Bus             bus.Settings
	QueueKind       bus.QueueKind
	StartTimeout    time.Duration
	ShutdownTimeout time.Duration
	RedisURL        RedisAddress
	// Compat is [MinorNijn], or empty.
	Compat string
	// RenewURLs is [Settings.URLs] from the secret files as they are now. It is nil if there are none.
	RenewURLs func() ([]string, error)

	brokers        []broker
	tls            bool
	audit          bool
	auditRetention tags.Retention
	setAt          map[*Setting]string // where each value that counts was written
}

// MinorNijn is the profile for running beside Minor.Nijn services.
const MinorNijn = "minor-nijn"

// The settings. Those with no default here get it from
// [bus.Settings.WithDefaults] or from localBroker.
var (
	URL      = define(&Setting{name: "NIJN_URL", role: wholeAddress, secret: true, apply: setURLs})
	Hostname = define(&Setting{name: "NIJN_HOSTNAME", role: addressPart, secret: true, apply: setHostname})
	Port     = define(&Setting{name: "NIJN_PORT", role: addressPart, apply: onBrokers(parsePort, func(b *broker, v int) { b.port = v })})
	Username = define(&Setting{name: "NIJN_USERNAME", role: addressPart, secret: true, apply: onBrokers(verbatim, func(b *broker, v string) { b.username = v })})
	Password = define(&Setting{name: "NIJN_PASSWORD", role: addressPart, secret: true, exact: true, apply: onBrokers(verbatim, func(b *broker, v string) { b.password = hide(v) })})
	Vhost    = define(&Setting{name: "NIJN_VHOST", role: addressPart, apply: onBrokers(parseVhost, func(b *broker, v string) { b.vhost = v })})

	URLFile      = fileFor(URL)
	UsernameFile = fileFor(Username)
	PasswordFile = fileFor(Password)

	TLS           = define(&Setting{name: "NIJN_TLS", role: security, apply: into(parseSwitch, func(s *Settings, v bool) { s.tls = v })})
	TLSCAFile     = tlsOption("NIJN_TLS_CA_FILE", "cacertfile")
	TLSCertFile   = tlsOption("NIJN_TLS_CERT_FILE", "certfile")
	TLSKeyFile    = tlsOption("NIJN_TLS_KEY_FILE", "keyfile")
	TLSServerName = tlsOption("NIJN_TLS_SERVER_NAME", "server_name_indication")

	ExchangeName    = plain("NIJN_EXCHANGE_NAME", "", parseName, func(s *Settings, v string) { s.Bus.Exchange.Name = v })
	ExchangeType    = plain("NIJN_EXCHANGE_TYPE", "", oneOf(bus.Topic, bus.Direct, bus.Fanout), func(s *Settings, v bus.ExchangeKind) { s.Bus.Exchange.Kind = v })
	CommandTimeout  = plain("NIJN_COMMAND_TIMEOUT", "", parseDuration, func(s *Settings, v time.Duration) { s.Bus.CommandTimeout = v })
	PublishTimeout  = plain("NIJN_PUBLISH_TIMEOUT", "", parseDuration, func(s *Settings, v time.Duration) { s.Bus.PublishTimeout = v })
	MaxBody         = plain("NIJN_MAX_BODY", "", parseSize, func(s *Settings, v int) { s.Bus.MaxBody = v })
	QueueKind       = plain("NIJN_QUEUE_KIND", "quorum", oneOf(bus.Quorum, bus.Classic), func(s *Settings, v bus.QueueKind) { s.QueueKind = v })
	StartTimeout    = plain("NIJN_START_TIMEOUT", "60s", parseDuration, func(s *Settings, v time.Duration) { s.StartTimeout = v })
	ShutdownTimeout = plain("NIJN_SHUTDOWN_TIMEOUT", "25s", parseDuration, func(s *Settings, v time.Duration) { s.ShutdownTimeout = v })
	Prefix          = plain("NIJN_PREFIX", "", parsePrefix, func(s *Settings, v string) { s.Bus.Prefix = v })
	TemporaryExpiry = plain("NIJN_TEMPORARY_EXPIRY", "", parseExpiry, func(s *Settings, v time.Duration) { s.Bus.TemporaryExpiry = v })

	AuditLog       = plain("NIJN_AUDIT_LOG", "", parseSwitch, func(s *Settings, v bool) { s.audit = v })
	AuditRetention = plain("NIJN_AUDIT_RETENTION", "", parseRetention, func(s *Settings, v tags.Retention) { s.auditRetention = v })
	Compat         = plain("NIJN_COMPAT", "", oneOf(MinorNijn), func(s *Settings, v string) { s.Compat = v })

	RedisURL     = define(&Setting{name: "NIJN_REDIS_URL", secret: true, apply: into(parseRedisURL, func(s *Settings, v RedisAddress) { s.RedisURL = v })})
	RedisURLFile = fileFor(RedisURL)

	// Config is read by [ConfigPath], before the others.
	Config = define(&Setting{name: "NIJN_CONFIG", secret: true, apply: func(*Settings, string) *fault { return nil }})
)

// URLs returns the brokers to try in turn. They hold passwords.
func (s Settings) URLs() []string {
	var urls []string
	seen := map[string]bool{}
	for _, b := range s.brokers {
		// One address laid over several URLs leaves copies.
		if u := b.url(); !seen[u] {
			seen[u] = true
			urls = append(urls, u)
		}
	}
	return urls
}
