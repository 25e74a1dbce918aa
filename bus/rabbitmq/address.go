package rabbitmq

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// defaultHeartbeat lets 15 s of silence end a connection.
const defaultHeartbeat = 10 * time.Second

// address is one node of the broker.
type address struct {
	uri       amqp.URI
	heartbeat time.Duration
}

func (a address) String() string { return net.JoinHostPort(a.uri.Host, strconv.Itoa(a.uri.Port)) }

func parseAddresses(c Config) ([]address, error) {
	if len(c.URLs) == 0 {
		return nil, errors.New("nijn: no broker address; give at least one URL, such as amqp://localhost")
	}
	addresses := make([]address, len(c.URLs))
	for i, raw := range c.URLs {
		// The parsers' own errors quote the URL, password and all.
		uri, uriErr := amqp.ParseURI(raw)
		u, urlErr := url.Parse(raw)
		if uriErr != nil || urlErr != nil {
			return nil, fmt.Errorf("nijn: broker URL %d is not of the form amqp://user:password@host:5672/vhost; "+
				"percent-encode any of /?#%% in the password", i+1)
		}
		addresses[i] = address{uri: uri, heartbeat: defaultHeartbeat}
		if seconds, err := strconv.Atoi(u.Query().Get("heartbeat")); err == nil {
			addresses[i].heartbeat = time.Duration(seconds) * time.Second
		}
	}
	return addresses, nil
}
