package settings

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/kelseyhightower/envconfig"

	"github.com/nijn/nijn/internal/mistake"
)

var (
	// The match stops at the first odd character: in a badly written
	// env file, what follows it is the value.
	ourVariable = regexp.MustCompile(`^(?i:NIJN_)\w*`)

	// Kubernetes sets these for each service named nijn or nijn-something.
	linkName  = regexp.MustCompile(`^NIJN(_\w+)?_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)$`)
	linkValue = regexp.MustCompile(`^(tcp|udp|sctp)://`)
)

// Environment reads the NIJN_* variables. An empty one counts as unset.
func Environment() (Layer, []Notice) {
	// The struct holds only strings, as envconfig would read 05672 as octal,
	// stop at the first bad value and echo it. Each tag has the whole name:
	// with a prefix, envconfig falls back to the bare $HOSTNAME or $PORT.
	fields := make([]reflect.StructField, len(all))
	for i, s := range all {
		fields[i] = reflect.StructField{
			Name: s.name,
			Type: reflect.TypeFor[string](),
			Tag:  reflect.StructTag(fmt.Sprintf("envconfig:%q", s.name)),
		}
	}
	raw := reflect.New(reflect.StructOf(fields))
	envconfig.MustProcess("", raw.Interface()) // optional strings cannot fail

	layer, notices := Layer{}, unknownVariables()
	for i, s := range all {
		v := s.Value(s.name, raw.Elem().Field(i).String())
		switch text := v.text.reveal(); {
		case s == Port && linkValue.MatchString(text):
			notices = append(notices, Notice{s.name, "it is a link that Kubernetes sets for a service named nijn, not a port"})
		case text != "":
			layer[s] = v
		}
	}
	return layer, notices
}

func unknownVariables() []Notice {
	known := make([]string, len(all))
	for i, s := range all {
		known[i] = s.name
	}
	var notices []Notice
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, value, _ := strings.Cut(entry, "=")
		shown := ourVariable.FindString(strings.TrimLeft(name, "\ufeff \t"))
		isLink := linkName.MatchString(name) || strings.HasSuffix(name, "_PORT") && linkValue.MatchString(value)
		if shown == "" || isLink || slices.Contains(known, name) {
			continue
		}
		nearest, _ := mistake.Nearest(shown, known)
		reason := "no such variable; the nearest is " + nearest
		if shown != name {
			reason = "its name has stray characters; the nearest is " + nearest
		}
		notices = append(notices, Notice{shown, reason})
	}
	return notices
}
