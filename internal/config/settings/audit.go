package settings

import (
	"fmt"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/tags"
)

func parseRetention(text string) (tags.Retention, *fault) {
	parsed, report := tags.ParseMap[tags.Settings]("", map[string]string{"retention": text})
	if len(report.Mistakes) > 0 {
		return tags.Retention{}, &fault{"the " + report.Mistakes[0].Cause, report.Mistakes[0].Fix}
	}
	return parsed.Retention, nil
}

// AuditLog returns the stream that records every event on the exchange. It is zero if the log is off.
func (s Settings) AuditLog() bus.Queue {
	if !s.audit {
		return bus.Queue{}
	}
	exchange := s.Bus.Exchange.Name
	return bus.Queue{
		Name: s.Bus.Exchange.AuditLog(), Kind: bus.Stream, Retention: s.auditRetention.Bounded(),
		Bindings: []bus.Binding{{Exchange: exchange, Pattern: "#"}},
	}
}

// clashes reports the settings that are each valid, but do not go together.
func (s Settings) clashes() mistake.List {
	var found mistake.List
	_, auditChosen := s.setAt[AuditLog]
	for _, rule := range []struct {
		broken     bool
		blamed     *Setting
		cause, fix string
	}{
		{s.audit && s.Bus.Exchange.Kind == bus.Direct, AuditLog,
			"the audit log needs every event, and no binding to a direct exchange matches every key", "use a topic or fanout exchange, or drop this setting"},
		{s.audit && len(s.AuditLog().Name) > bus.MaxName, AuditLog,
			"the exchange's name leaves no room for the audit log's", fmt.Sprintf("shorten it to %d bytes", bus.MaxName-len(bus.Exchange{}.AuditLog()))},
		{s.auditRetention != tags.Retention{} && !auditChosen, AuditRetention,
			"the audit log has a retention, but is not switched on", "set NIJN_AUDIT_LOG to true or false, or call WithAuditLog"},
		{s.Compat != "" && s.Bus.Prefix != "", Compat,
			"a prefix is set too, and it would hide this service from the Minor.Nijn ones", "drop the prefix; a vhost can keep groups of services apart"},
	} {
		if rule.broken {
			found.Add(mistake.Mistake{Where: s.setAt[rule.blamed], Cause: rule.cause, Fix: rule.fix})
		}
	}
	return found
}
