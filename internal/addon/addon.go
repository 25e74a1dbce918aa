// Package addon is where a host and its optional modules meet, in fx. Neither
// imports the other, so a service that uses no module links none.
package addon

import (
	"log/slog"

	"github.com/nijn/nijn/bus"
)

// Replies is another way for replies to travel. A module provides it, and the
// host then uses the bus that it returns. The host never closes that bus, only
// the one beneath it.
type Replies func(under bus.Bus, log *slog.Logger) bus.Bus

// RedisURL is the setting NIJN_REDIS_URL, which the host supplies. It may hold a password.
type RedisURL struct{ url *string }

// NewRedisURL returns the setting with this value.
func NewRedisURL(url string) RedisURL { return RedisURL{&url} }

// Reveal returns the URL, or "" if none is set.
func (r RedisURL) Reveal() string {
	if r.url == nil {
		return ""
	}
	return *r.url
}
