package minornijn

import (
	"encoding/json"
	"fmt"

	"github.com/nijn/nijn/bus"
)

// auditQueue is where Minor.Nijn's audit service takes its one command, ReplayEventsCommand.
const auditQueue = "Minor.Nijn.Audit.CommandQueue"

// noteExchanges remembers how the service declares its exchanges, for checkReplay.
func (p *profile) noteExchanges(exchanges ...bus.Exchange) {
	for _, e := range exchanges {
		p.exchanges.Store(e.Name, e)
	}
}

// checkReplay refuses to ask the audit service for a replay that cannot arrive.
// It would answer with the number of events, and only then fail to declare the exchange.
func (p *profile) checkReplay(m *bus.Message) error {
	var command struct{ ExchangeName string }
	if m.RoutingKey != auditQueue || json.Unmarshal(m.Body, &command) != nil {
		return nil
	}
	theirs := bus.Exchange{Name: command.ExchangeName, Kind: bus.Topic, Transient: true, AutoDelete: true}
	if ours, declared := p.exchanges.Load(theirs.Name); !declared || ours == theirs {
		return nil
	}
	return fmt.Errorf("%w: the audit service cannot replay into exchange %q as this service declares it; give the replay an exchange "+
		"of its own, with DeclareExchange(name, bus.Topic, hostbuilder.Transient, hostbuilder.AutoDelete)", bus.ErrRefused, theirs.Name)
}
