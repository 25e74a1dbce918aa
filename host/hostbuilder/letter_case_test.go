package hostbuilder_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
)

type tolled struct {
	publisher.DomainEvent `topic:"tolled"`
}

type tollBooth struct {
	_ listener.Queue `queue:"billing"`
	_ listener.Topic[tolled]
}

func (*tollBooth) On(tolled) {}

func TestAFileMayListNamesThatDifferInCase(t *testing.T) {
	for _, text := range []string{
		"queues: {Billing: {}, billing: {}}", "exchanges: {Nijn: {}, nijn: {}}", "routes: {Tolled: {topic: a}, tolled: {}}",
	} {
		file := filepath.Join(t.TempDir(), "nijn.yaml")
		hosttest.Must(t, os.WriteFile(file, []byte(text), 0o600))
		if _, err := hostbuilder.New().AddListeners(listener.Of[tollBooth]()).WithConfigFile(file).Describe(); err != nil {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
