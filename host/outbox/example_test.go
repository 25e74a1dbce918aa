package outbox_test

import (
	"fmt"
	"strings"

	"github.com/nijn/nijn/host/outbox"
)

// Write the whole text to a file among your own migrations. This shows the tables that it makes.
func ExampleSchema() {
	for line := range strings.Lines(outbox.Schema(0)) {
		if strings.HasPrefix(line, "CREATE TABLE") {
			fmt.Println(strings.Fields(line)[2])
		}
	}
	// Output:
	// nijn_schema
	// nijn_outbox
	// nijn_inbox
}
