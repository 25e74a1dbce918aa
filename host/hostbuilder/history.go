package hostbuilder

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/tags"
	"github.com/nijn/nijn/internal/topic"
)

// ListenFrom gives handlers only the events stamped at or after t. A stream is
// read from t on; on other queues, older events are acknowledged unhandled.
// Tasks and commands are never filtered.
func (b *Builder) ListenFrom(t time.Time) *Builder {
	b.listenFrom = t
	return b
}

// WithAuditLog records every event on the exchange in the stream
// "<exchange>.audit". The broker goes on recording when this host is gone.
func (b *Builder) WithAuditLog() *Builder {
	return b.set("WithAuditLog", texts{settings.AuditLog: "true"})
}

// WithAuditRetention bounds what the audit log keeps. A zero field has its
// default: 7 days, or 10 GiB. All hosts that switch the log on must agree.
func (b *Builder) WithAuditRetention(r bus.Retention) *Builder {
	return b.set("WithAuditRetention", texts{settings.AuditRetention: tags.Retention(tags.Retention(r).Bounded()).String()})
}

// Replay gives the event handlers what r picks from the audit log, before they
// join their queues. A later call replaces an earlier one.
func (b *Builder) Replay(r host.Replay) *Builder {
	r.Names, r.Topics = trimmed(r.Names), trimmed(r.Topics)
	b.replay = &r
	return b
}

func trimmed(list []string) []string {
	list = slices.Clone(list)
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return list
}

// checkReplay refuses a filter that could pick nothing, which would pass for an empty history.
func checkReplay(r *host.Replay) (found mistake.List) {
	if r == nil {
		return nil
	}
	add := func(cause, fix string) { found.Add(mistake.Mistake{Where: "Replay", Cause: cause, Fix: fix}) }
	if !r.Until.IsZero() && !r.From.Before(r.Until) {
		add(fmt.Sprintf("From (%s) is not before Until (%s)", r.From.Format(time.RFC3339Nano), r.Until.Format(time.RFC3339Nano)),
			"swap them, or leave one out")
	}
	for _, item := range slices.Concat(r.Names, r.Topics) {
		if item == "" || strings.Contains(item, ",") {
			add(fmt.Sprintf("the item %.60q is empty or a list", item), "give each name and each topic an item of its own")
		}
	}
	for _, pattern := range r.Topics {
		if bad := (*topic.Error)(nil); pattern != "" && errors.As(topic.CheckPattern(pattern), &bad) {
			add("a topic is not valid: "+bad.Cause, bad.Fix)
		}
	}
	return found
}
