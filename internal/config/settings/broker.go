package settings

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// broker is one address to try, with its login. With no scheme it is plain,
// and with no port it has its scheme's.
type broker struct {
	scheme, host    string
	port            int
	username, vhost string
	password, query hidden
}

func localBroker() broker {
	return broker{
		host: "localhost", vhost: "/",
		username: "guest", password: hide("guest"), query: hide(""),
	}
}

func (b broker) url() string {
	scheme := cmp.Or(b.scheme, "amqp")
	port := cmp.Or(b.port, map[string]int{"amqp": 5672, "amqps": 5671}[scheme])
	u := url.URL{
		Scheme:   scheme,
		User:     url.UserPassword(b.username, b.password.reveal()),
		Host:     net.JoinHostPort(b.host, strconv.Itoa(port)),
		Path:     "/" + b.vhost,
		RawPath:  "/" + strings.ReplaceAll(url.QueryEscape(b.vhost), "+", "%20"),
		RawQuery: b.query.reveal(),
	}
	return u.String()
}

// onBrokers makes a setting that changes one part of every broker's address.
func onBrokers[T any](parse parser[T], store func(*broker, T)) func(*Settings, string) *fault {
	return into(parse, func(s *Settings, v T) {
		for i := range s.brokers {
			store(&s.brokers[i], v)
		}
	})
}

func setHostname(s *Settings, text string) *fault {
	host, port, f := parseHostPort(text)
	if f != nil {
		return f
	}
	for i := range s.brokers {
		s.brokers[i].host = host
		if port != 0 {
			s.brokers[i].port = port
		}
	}
	return nil
}

var hostName = regexp.MustCompile(`^[\w.-]{1,254}$`)

// parseHostPort reads a name or an IP address. The port is 0 if none follows.
func parseHostPort(text string) (host string, port int, f *fault) {
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		host = text
		if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
			host = text[1 : len(text)-1]
		}
	}
	ip, err := netip.ParseAddr(host)
	isIP := err == nil && (ip.Zone() == "" || hostName.MatchString(ip.Zone()))
	if !isIP && !hostName.MatchString(host) || strings.ContainsAny(digits, "@,/") {
		return "", 0, &fault{
			"the host is not a name or an IP address",
			"write one host, such as rabbit, rabbit:5672 or [::1]:5672; several go in NIJN_URL, each with its own amqp://",
		}
	}
	if digits != "" {
		port, f = parsePort(digits)
	}
	return host, port, f
}
