package hostbuilder

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
)

func TestAuditLog(t *testing.T) {
	t.Setenv("NIJN_AUDIT_LOG", "True")
	t.Setenv("NIJN_AUDIT_RETENTION", "2h,1MiB")
	retention := bus.Retention{MaxAge: 2 * time.Hour, MaxBytes: 1 << 20}
	for name, b := range map[string]*Builder{
		"environment": New(),
		"code":        New().WithBus(memoryBus(t)).WithAuditLog().WithAuditRetention(retention),
		"file":        New().WithBus(memoryBus(t)).WithConfigFile(configFile(t, "audit_log: yes\naudit_retention: [2h, 1MiB]")),
	} {
		want := bus.Queue{Name: "nijn.audit", Kind: bus.Stream, Retention: retention, Bindings: []bus.Binding{{Exchange: "nijn", Pattern: "#"}}}
		if c := b.hostConfig(); !reflect.DeepEqual(c.AuditLog, want) || c.Mistakes != nil {
			t.Errorf("%s: audit log = %+v, %v; want %+v", name, c.AuditLog, c.Mistakes.Err(), want)
		}
	}
	t.Setenv("NIJN_AUDIT_LOG", "false")
	if c := New().hostConfig(); c.AuditLog.Name != "" || c.Mistakes != nil {
		t.Errorf("switched off: audit log = %+v, %v; want none", c.AuditLog, c.Mistakes.Err())
	}
}

func TestConnectDeclaresStreams(t *testing.T) {
	shared := memoryBus(t)
	file := configFile(t, "queues: {log: {kind: stream, retention: [1d, 1GiB]}, theirs: {retention: 2d}}")
	if _, err := New().WithBus(shared).WithConfigFile(file).WithAuditLog().Connect(t.Context()); err != nil {
		t.Fatal(err)
	}
	for name, exists := range map[string]bool{"nijn.audit": true, "log": true, "theirs": false} {
		err := shared.Declare(t.Context(), bus.Topology{Queues: []bus.Queue{{Name: name, Kind: bus.Classic}}})
		if got := strings.Contains(fmt.Sprint(err), "x-queue-type = stream"); got != exists {
			t.Errorf("declaring %q as a classic queue: %v; want a conflict with a stream = %v", name, err, exists)
		}
	}
}

func TestReplayReachesTheHost(t *testing.T) {
	want := &host.Replay{From: time.Unix(1, 0), Topics: []string{"order.#"}}
	if c := New().Replay(host.Replay{From: want.From, Topics: []string{" order.# "}}).hostConfig(); !reflect.DeepEqual((*host.Replay)(c.Replay), want) || c.Mistakes != nil {
		t.Errorf("replay = %+v, %v; want %+v", (*host.Replay)(c.Replay), c.Mistakes.Err(), want)
	}
	_, err := New().WithBus(memoryBus(t)).Replay(*want).Connect(t.Context())
	wantText(t, fmt.Sprint(err), "Connect runs no listener")
}

func TestMistakesInHistory(t *testing.T) {
	at := time.Unix(5, 0)
	for want, b := range map[string]*Builder{
		"direct exchange":  New().WithAuditLog().WithExchangeType(bus.Direct),
		"leaves no room":   New().WithAuditLog().WithExchange(strings.Repeat("e", 250)),
		"not switched on":  New().WithAuditRetention(bus.Retention{MaxAge: time.Hour}),
		"out of range":     New().WithAuditLog().WithAuditRetention(bus.Retention{MaxAge: 30}),
		"cannot be read":   New().DeclareQueue("q", Queue{Kind: bus.Stream, Retention: bus.Retention{MaxBytes: -1}}),
		"quorum, classic":  New().WithQueueKind(bus.Stream),
		"not before Until": New().Replay(host.Replay{From: at, Until: at}),
		"empty or a list":  New().Replay(host.Replay{Names: []string{"a,b"}}),
		"is not valid":     New().Replay(host.Replay{Topics: []string{"order.pl*"}}),
	} {
		_, err := b.CreateHost()
		wantText(t, fmt.Sprint(err), "1 mistake", want)
	}
}
