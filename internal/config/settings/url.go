package settings

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var (
	amqpScheme = regexp.MustCompile(`(?i)amqps?://`)
	// A comma or line end parts two URLs only before a scheme, so a password may hold one.
	nextURL = regexp.MustCompile(`(?i)[,\n]\s*amqps?://`)
)

const (
	urlShape = "write amqp://user:password@host:5672/vhost, or amqps:// for TLS"
	urlFix   = urlShape + "; in the user, password and vhost, write / ? # % @ and blank as %2F %3F %23 %25 %40 %20"
)

func setURLs(s *Settings, text string) *fault {
	parts := splitURLs(text)
	brokers := make([]broker, len(parts))
	for i, part := range parts {
		var f *fault
		if brokers[i], f = parseURL(part); f != nil {
			if len(parts) > 1 {
				return &fault{fmt.Sprintf("in URL %d of %d, %s", i+1, len(parts), f.cause), f.fix}
			}
			return f
		}
	}
	s.brokers = brokers
	return nil
}

func splitURLs(text string) []string {
	const around = ", \t\r\n"
	text = strings.Trim(text, around)
	var parts []string
	start := 0
	for _, match := range nextURL.FindAllStringIndex(text, -1) {
		parts = append(parts, strings.Trim(text[start:match[0]], around))
		start = match[0]
	}
	return append(parts, strings.Trim(text[start:], around))
}

// parseURL drops the errors of net/url, as they quote the password.
func parseURL(text string) (broker, *fault) {
	scheme, rest, found := strings.Cut(text, "://")
	b := localBroker()
	b.scheme = strings.ToLower(scheme)
	if !found || b.scheme != "amqp" && b.scheme != "amqps" {
		return b, &fault{"the URL does not start with amqp:// or amqps://", urlShape + ", with no quotes around it"}
	}

	// A bare / ? or # in a password ends the host early. Such a URL can still
	// parse, with pieces of the password as its host, port and vhost.
	var tail string
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		tail = rest[end:]
	}
	u, err := url.Parse(text)
	if err != nil || strings.ContainsAny(tail, "@# ") {
		return b, &fault{"the URL is malformed", urlFix}
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return b, &fault{"the options after the URL's ? are malformed", "write them as ?heartbeat=10&connection_timeout=5000"}
	}
	b.query = hide(query.Encode())
	if strings.Contains(tail, ",") || strings.Contains(tail, "://") {
		return b, &fault{"the URL runs on into another", "put a comma between URLs and start each with amqp:// or amqps://; write a vhost's comma as %2C"}
	}

	var f *fault
	if b.host, b.port, f = parseHostPort(u.Host); f != nil {
		return b, f
	}
	if u.User != nil {
		b.username = u.User.Username()
		if password, ok := u.User.Password(); ok {
			b.password = hide(password)
		}
	}
	if vhost := strings.TrimPrefix(u.Path, "/"); vhost != "" {
		b.vhost, f = parseVhost(vhost)
	}
	return b, f
}
