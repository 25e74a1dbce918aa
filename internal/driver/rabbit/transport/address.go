package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/nijn/nijn/bus"
)

// defaultHeartbeat lets 15 s of silence end a connection.
const defaultHeartbeat = 10 * time.Second

var (
	tlsOptions   = []string{"cacertfile", "certfile", "keyfile", "server_name_indication", "verify"}
	knownOptions = append([]string{"auth_mechanism", "channel_max", "connection_timeout", "heartbeat"}, tlsOptions...)
)

// address is one node of the broker.
type address struct {
	index              int // among the URLs
	uri                amqp.URI
	heartbeat, timeout time.Duration
	logins             []amqp.Authentication // in order of preference
	tls                *tls.Config           // the caller's, if any; see tlsConfig
}

func (a address) String() string { return net.JoinHostPort(a.uri.Host, strconv.Itoa(a.uri.Port)) }

func parseAddresses(c Config) ([]address, error) {
	if len(c.URLs) == 0 {
		return nil, errors.New("nijn: no broker address; give at least one URL, such as amqp://localhost")
	}
	addresses := make([]address, len(c.URLs))
	for i, raw := range c.URLs {
		var err error
		if addresses[i], err = parseAddress(raw, c.TLS.Clone()); err != nil {
			return nil, fmt.Errorf("nijn: broker address %d: %w", i+1, err)
		}
		addresses[i].index = i
	}
	return addresses, nil
}

// parseAddress drops the parsers' own errors, which quote the URL, password and all.
func parseAddress(raw string, base *tls.Config) (address, error) {
	malformed := errors.New("the URL is not of the form amqp://user:password@host:5672/vhost; " +
		"percent-encode any of /?#%@ and blanks in the user, password and vhost")
	u, err := url.Parse(raw)
	// A bare / ? or # in a password can parse, with pieces of it as the port, vhost or options.
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Contains(cmp.Or(u.RawPath, u.EscapedPath())+u.RawQuery, "@") {
		return address{}, malformed
	}
	options, err := parseOptions(u)
	if err != nil {
		return address{}, err
	}
	uri, err := amqp.ParseURI(raw)
	if err != nil {
		return address{}, malformed
	}
	if len(uri.Vhost) > bus.MaxName {
		return address{}, fmt.Errorf("the vhost is too long; shorten it to %d bytes", bus.MaxName)
	}
	a := address{
		uri: uri, tls: base, heartbeat: defaultHeartbeat,
		timeout: cmp.Or(time.Duration(uri.ConnectionTimeout)*time.Millisecond, dialTimeout),
	}
	if seconds, err := strconv.Atoi(options.Get("heartbeat")); err == nil {
		a.heartbeat = time.Duration(seconds) * time.Second
	}
	if a.logins, err = a.pickLogins(); err != nil {
		return address{}, err
	}
	return a, a.checkTLS()
}

// parseOptions refuses what the AMQP client would pass over in silence.
func parseOptions(u *url.URL) (url.Values, error) {
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("the options after the ? are malformed; write them as ?heartbeat=10&connection_timeout=5000")
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := options.Get(name)
		_, notNumber := strconv.ParseUint(value, 10, 16)
		switch {
		case !slices.Contains(knownOptions, name):
			return nil, fmt.Errorf("there is no option %.40q; use only %s", name, strings.Join(knownOptions, ", "))
		case value == "" || len(options[name]) > 1 && name != "auth_mechanism":
			return nil, fmt.Errorf("option %s is empty or repeated; give it one value", name)
		case slices.Contains(tlsOptions, name) && u.Scheme != "amqps":
			return nil, fmt.Errorf("option %s is for TLS, but the URL is plain; start it with amqps://", name)
		case name == "verify" && value != "verify_peer":
			return nil, errors.New("option verify can only be verify_peer; to trust a private CA, give its certificate as cacertfile")
		case notNumber != nil && slices.Contains([]string{"channel_max", "connection_timeout", "heartbeat"}, name):
			return nil, fmt.Errorf("option %s is not a whole number from 0 to 65535; write it with no unit", name)
		}
	}
	return options, nil
}

func (a address) pickLogins() ([]amqp.Authentication, error) {
	names := a.uri.AuthMechanism
	if len(names) == 0 {
		names = []string{"plain"}
	}
	logins := make([]amqp.Authentication, len(names))
	for i, name := range names {
		switch strings.ToLower(name) {
		case "plain":
			if strings.Contains(a.uri.Username+a.uri.Password, "\x00") {
				return nil, errors.New("the user or password holds a NUL byte, which a plain login cannot carry; remove it")
			}
			logins[i] = a.uri.PlainAuth()
		case "amqplain":
			logins[i] = a.uri.AMQPlainAuth()
		case "external":
			if !a.hasCertificate() {
				return nil, errors.New("auth_mechanism=external logs in by client certificate; use amqps:// and set " + certificateSettings)
			}
			logins[i] = &amqp.ExternalAuth{}
		default:
			return nil, errors.New("option auth_mechanism is unknown; write plain, amqplain or external")
		}
	}
	return logins, nil
}
