// Package deploy holds the commands for before and after a deploy: plan,
// unbind and permissions. Start with [Commands].
package deploy

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/driver/prefix"
	"github.com/nijn/nijn/internal/model/description"
)

// Commands returns plan, unbind and permissions.
func Commands(env *cli.Env) []*cobra.Command {
	return []*cobra.Command{planCommand(env), unbindCommand(env), permissionsCommand(env)}
}

// service is a description, with the mapping to its names on the broker.
type service struct {
	*description.Service
	names prefix.Names
}

func readService(path string) (service, error) {
	d, err := description.Read(path)
	if err != nil {
		return service{}, err
	}
	names, err := prefix.For(bus.Settings{Prefix: d.Prefix, Exchange: d.Exchange}.WithDefaults())
	if err == nil {
		_, err = names.Topology(d.Topology)
	}
	if err != nil {
		return service{}, fmt.Errorf("the description %q: %w", path, err)
	}
	return service{d, names}, nil
}

// readCurrent refuses a description that was made for other settings than those
// in force, since the answer would be about names that the deploy does not use.
func readCurrent(env *cli.Env, path string) (service, cli.Config, error) {
	config, err := env.Settings()
	for _, n := range config.Ignored {
		env.Notef("nijn: %s is ignored: %s", n.Setting, n.Reason)
	}
	if err != nil {
		return service{}, config, err
	}
	s, err := readService(path)
	if err != nil {
		return s, config, err
	}
	set, usual := config.Bus.WithDefaults(), bus.Settings{}.WithDefaults()
	for _, c := range []struct{ name, set, usual, described string }{
		{"NIJN_PREFIX", set.Prefix, "", s.Prefix},
		{"NIJN_COMPAT", config.Compat, "", s.Profile},
		{"NIJN_EXCHANGE_NAME", set.Exchange.Name, usual.Exchange.Name, s.Exchange.Name},
		{"NIJN_EXCHANGE_TYPE", string(set.Exchange.Kind), string(usual.Exchange.Kind), string(s.Exchange.Kind)},
	} {
		if c.set != c.usual && c.set != c.described {
			return s, config, fmt.Errorf("%s is %q here, but %q in the description %q; describe the service again with this setting, or unset it",
				c.name, c.set, c.described, path)
		}
	}
	return s, config, nil
}

// auditLog is the logical name of the stream that a replay reads.
func (s service) auditLog() string { return s.Exchange.AuditLog() }

// quote makes one word for a shell. What a terminal cannot show is spelt out in
// bytes, so that the command still means the same when it is pasted.
func quote(word string) string {
	if cli.Safe(word) == word {
		return shellescape.Quote(word)
	}
	var spelt strings.Builder
	for _, b := range []byte(word) {
		fmt.Fprintf(&spelt, `\x%02x`, b)
	}
	return "$'" + spelt.String() + "'"
}

// operands quotes words, and keeps them from being read as flags.
func operands(words ...string) string {
	var end, line string
	for _, word := range words {
		if line += " " + quote(word); strings.HasPrefix(word, "-") {
			end = " --"
		}
	}
	return end + line
}
