package live

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/cmd/nijn/internal/cli"
	"github.com/nijn/nijn/internal/codec/payload"
	"github.com/nijn/nijn/internal/topic"
)

// moment is a flag that takes a time, or an age.
type moment struct{ time.Time }

func (m *moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339Nano)
}

func (m *moment) Set(text string) (err error) {
	text = strings.TrimSpace(text)
	if age, err := time.ParseDuration(strings.ToLower(text)); err == nil && age >= 0 {
		m.Time = time.Now().Add(-age)
		return nil
	}
	if m.Time, err = time.Parse(time.RFC3339, strings.ToUpper(text)); err != nil {
		return cli.Usagef("write an age, such as 90m, or a time with its zone, such as 2026-03-01T09:30:00Z")
	}
	return nil
}

// filter picks messages. One has to meet every condition that is set.
type filter struct {
	from, until        moment
	names, topics, ids []string
	text               string

	patterns []topic.Pattern
}

// register adds the flags; when says which of a message's times counts.
func (f *filter) register(cmd *cobra.Command, when string) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.names, "name", nil, "only messages of this name; may be repeated")
	flags.StringArrayVar(&f.topics, "topic", nil, "only routing keys that match this pattern; may be repeated")
	flags.StringArrayVar(&f.ids, "id", nil, "only the message with this id; may be repeated")
	flags.StringVar(&f.text, "text", "", "only messages with this text in their body or error, in any case")
	flags.Var(&f.from, "from", "only messages "+when+" at or after this time (2026-03-01T09:30:00Z) or age (90m)")
	flags.Var(&f.until, "until", "only messages "+when+" before this time or age")
	for _, name := range []string{"from", "until"} {
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions([]string{"15m", "1h", "24h"}, cobra.ShellCompDirectiveNoFileComp))
	}
	cmd.PreRunE = func(*cobra.Command, []string) error {
		// An unset shell variable must not widen a drop to the whole queue.
		if flags.Changed("text") && f.text == "" {
			return cli.Usagef("--text is empty; give a text, or leave the flag out")
		}
		if !f.until.IsZero() && !f.from.Before(f.until.Time) {
			return cli.Usagef("--from is not before --until; swap them")
		}
		return f.addTopics(f.topics)
	}
}

func (f *filter) addTopics(patterns []string) error {
	for _, pattern := range patterns {
		if err := topic.CheckPattern(pattern); err != nil {
			return cli.Usagef("%w", err)
		}
		f.patterns = append(f.patterns, topic.Compile(pattern))
	}
	return nil
}

// picks reports whether m is wanted. With no time it meets no bound.
func (f *filter) picks(b bodies, m *bus.Message, timeOf func(*bus.Message) time.Time) bool {
	labelled := b.label(m, f.names...)
	m = &labelled
	switch at := timeOf(m); {
	case at.Before(f.from.Time), !f.until.IsZero() && (at.IsZero() || !at.Before(f.until.Time)),
		len(f.names) > 0 && !slices.Contains(f.names, m.Name) && !slices.Contains(f.names, payload.WithoutAssembly(m.Name)),
		len(f.ids) > 0 && !slices.Contains(f.ids, m.ID),
		len(f.patterns) > 0 && !slices.ContainsFunc(f.patterns, func(p topic.Pattern) bool { return p.Match(m.Key()) }):
		return false
	case f.text == "":
		return true
	}
	text := strings.ToLower(f.text)
	has := func(in string) bool { return strings.Contains(strings.ToLower(in), text) }
	if has(causeOf(m)) || has(string(m.Body)) {
		return true
	}
	unpacked, _ := payload.Unpack(m, b.maxBody)
	return has(string(unpacked.Data))
}
