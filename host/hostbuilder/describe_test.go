package hostbuilder_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type describedEvent struct {
	publisher.DomainEvent `topic:"a.b"`
}

type describedCache struct {
	_ listener.Queue `queue:"cache" instance:"true"`
	_ listener.Topic[describedEvent]
	_ listener.Sends[describedEvent]
}

func (*describedCache) On(describedEvent) {}

type describedLedger struct {
	_ listener.Queue `queue:"ledger"`
	_ listener.Topic[describedEvent]
}

func (*describedLedger) On(describedEvent) {}

func TestDescribeIsStableAndRunsNothing(t *testing.T) {
	b := hostbuilder.New().WithURL("amqp://user:hunter2@127.0.0.1:1").WithAuditLog().
		Route(bus.Route{Message: "describedEvent", Topic: "c.d"}).
		AddListeners(listener.OfFunc(func() *describedCache { t.Error("the constructor ran"); return nil }))
	var texts [2][]byte
	for i := range texts {
		d, err := b.Describe()
		if err != nil {
			t.Fatal(err)
		}
		texts[i], _ = d.JSON()
	}
	if !bytes.Equal(texts[0], texts[1]) {
		t.Errorf("two descriptions differ:\n%s\n%s", texts[0], texts[1])
	}
	for part, want := range map[string]bool{"cache.{instance}": true, "nijn.audit": true, `"Topic": "c.d"`: true, "hunter2": false, "127.0.0.1": false} {
		if bytes.Contains(texts[0], []byte(part)) != want {
			t.Errorf("contains %q = %v, in %s", part, !want, texts[0])
		}
	}
}

func TestDescribeAppliesTheProfile(t *testing.T) {
	d, err := hostbuilder.New().WithCompat("minor-nijn").AddListeners(listener.Of[describedLedger]()).Describe()
	if err != nil {
		t.Fatal(err)
	}
	if q, _ := d.Topology.Queue("ledger"); q.Kind != bus.Classic || !d.Topology.Exchanges[0].Transient {
		t.Errorf("topology = %+v, want a classic queue on a transient exchange", d.Topology)
	}
}

func TestDescribeReportsMistakes(t *testing.T) {
	type misspelt struct {
		_ listener.Queue `qeue:"a"`
	}
	if _, err := hostbuilder.New().AddListeners(listener.Of[misspelt]()).Describe(); err == nil || !strings.Contains(err.Error(), `rename "qeue"`) {
		t.Errorf("error = %v, want the misspelt key", err)
	}
}
