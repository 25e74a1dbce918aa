package settings

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/nijn/nijn/bus"
)

// largestBody is the highest max_message_size that RabbitMQ accepts.
const largestBody = 512 << 20

var tooLong = &fault{"the name is too long", fmt.Sprintf("shorten it to %d bytes", bus.MaxName)}

func verbatim(text string) (string, *fault) { return text, nil }

func parseVhost(text string) (string, *fault) {
	if len(text) > bus.MaxName {
		return "", tooLong
	}
	return text, nil
}

// parseName is strict because the broker is not: it would make an exchange
// with the odd name, and events would go where nobody listens.
func parseName(text string) (string, *fault) {
	switch {
	case len(text) > bus.MaxName:
		return "", tooLong
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return "", &fault{"the name has a control character, or is not UTF-8", "use printable characters only"}
	case strings.Trim(text, `"'`) != text:
		return "", &fault{"the name is in quotes", "remove the quotes"}
	}
	return text, nil
}

// parsePrefix allows no dot inside: a user limited to the prefix "a" could
// otherwise reach everything under "a.b".
func parsePrefix(text string) (string, *fault) {
	const longest = 48
	text = strings.TrimSuffix(text, ".")
	switch {
	case text == "" || strings.Contains(text, "."):
		return "", &fault{"the prefix has a dot, so it could lie within another prefix", "write one word, such as Todo or shop-eu"}
	case len(text) > longest:
		return "", &fault{"the prefix is too long", fmt.Sprintf("shorten it to %d bytes", longest)}
	case strings.EqualFold(text, "amq"):
		return "", &fault{`the broker keeps names that start with "amq." for itself`, "choose another prefix"}
	}
	return parseName(text)
}

func parseRedisURL(text string) (RedisAddress, *fault) {
	scheme, rest, _ := strings.Cut(text, "://")
	scheme = strings.ToLower(scheme)
	if rest == "" || scheme != "redis" && scheme != "rediss" && scheme != "unix" {
		return RedisAddress{}, &fault{
			"the value is not a redis://, rediss:// or unix:// URL",
			"write redis://user:password@host:6379, with no quotes around it",
		}
	}
	return RedisAddress{url: new(scheme + "://" + rest)}, nil
}

func parsePort(text string) (int, *fault) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, &fault{"the port is not a number from 1 to 65535", "write a port such as 5672"}
	}
	return int(port), nil
}

func parseDuration(text string) (time.Duration, *fault) {
	const fix = "write a time such as 500ms, 5s or 2m"
	d, err := time.ParseDuration(strings.ToLower(text))
	switch {
	case err != nil && strings.Trim(text, "0123456789.") == "":
		return 0, &fault{"the time has no unit", fix}
	case err != nil:
		return 0, &fault{"the value is not a time", fix}
	case d <= 0:
		return 0, &fault{"the time is not above zero", fix}
	case d < time.Millisecond:
		// In code, this is a bare number that Go took for nanoseconds.
		return 0, &fault{"the time is under a millisecond", fix + "; in Go, 5*time.Second"}
	}
	return d, nil
}

func parseExpiry(text string) (time.Duration, *fault) {
	d, f := parseDuration(text)
	if d > 30*24*time.Hour {
		return 0, &fault{"the time is over 30 days", "write a time up to 720h"}
	}
	return d, f
}

func parseSize(text string) (int, *fault) {
	const fix = "write whole bytes, or a size such as 512KiB or 16MiB, up to 512MiB"
	size, err := humanize.ParseBytes(text)
	// The library would read "1,5MiB" as 15 MiB, and "1.000" as one byte.
	unclear := strings.Contains(text, ",") || strings.Contains(text, ".") && !strings.ContainsFunc(text, unicode.IsLetter)
	switch {
	case err != nil || unclear:
		return 0, &fault{"the value is not a size", fix}
	case size == 0 || size > largestBody:
		return 0, &fault{"the size is out of range", fix}
	}
	return int(size), nil
}

func oneOf[T ~string](choices ...T) parser[T] {
	return func(text string) (T, *fault) {
		names := make([]string, len(choices))
		for i, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
			names[i] = string(choice)
		}
		return "", &fault{"there is no such kind", "write one of: " + strings.Join(names, ", ")}
	}
}
