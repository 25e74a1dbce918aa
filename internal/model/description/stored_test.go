package description

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheSideQueuesOfAVersion1DescriptionAreRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "billing.json")
	const stored = `{"Version":1,"Name":"billing","Exchange":{"Name":"nijn","Kind":"topic","Transient":false},"Topology":{"Queues":[
		{"Name":"billing","Kind":"quorum","Position":"","Ordered":false,"Quarantine":"billing.quarantine"}]}}`
	if err := os.WriteFile(path, []byte(stored), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if got := s.Topology.Queues[0].Front; got != "billing.quarantine" {
		t.Errorf("Front = %q, want billing.quarantine", got)
	}
}
