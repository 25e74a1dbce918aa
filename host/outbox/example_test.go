package outbox_test

import (
	"fmt"
	"regexp"

	"github.com/nijn/nijn/host/outbox"
)

// Write the whole text to a file among your own migrations. This shows the tables that it makes.
func ExampleSchema() {
	for _, table := range regexp.MustCompile(`CREATE TABLE .*?(nijn_\w+)`).FindAllStringSubmatch(outbox.Schema(0), -1) {
		fmt.Println(table[1])
	}
	// Output:
	// nijn_schema
	// nijn_outbox
	// nijn_inbox
	// nijn_schedule
	// nijn_cron
}
