package settings

// RedisPlugin is the name of the plugin that [RedisAddress] is for.
const RedisPlugin = "redisreply"

// RedisAddress is the value of NIJN_REDIS_URL, which hostbuilder supplies to the
// fx app. It may hold a password, so printing it shows none of it.
type RedisAddress struct {
	url *string
	// Renew reads the URL's file again. It is nil if there is none.
	Renew func() (RedisAddress, error)
}

func (r *RedisAddress) follow(layers []Layer) {
	if again := rereader(layers, func(s *Setting) bool { return s == RedisURL || s == RedisURLFile }); again != nil {
		r.Renew = func() (RedisAddress, error) {
			now, err := again()
			return now.RedisURL, err
		}
	}
}

// Reveal returns the URL, or "" if none is set.
func (r RedisAddress) Reveal() string {
	if r.url == nil {
		return ""
	}
	return *r.url
}
