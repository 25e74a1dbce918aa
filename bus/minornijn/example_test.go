package minornijn_test

import (
	"fmt"
	"time"

	"github.com/nijn/nijn/bus/minornijn"
	"github.com/nijn/nijn/testbus"
)

func ExampleWrap() {
	b := minornijn.Wrap(testbus.New())
	defer b.Close()

	var loan struct {
		Books  int
		Due    time.Time
		Period time.Duration
	}
	fromCSharp := `{"Books":2.0,"Due":"2024-05-01T09:00:00","Period":"1.12:00:00"}`
	err := b.Settings().Codec.Unmarshal([]byte(fromCSharp), &loan)
	fmt.Println(loan.Books, loan.Due, loan.Period, err)
	// Output: 2 2024-05-01 09:00:00 +0000 UTC 36h0m0s <nil>
}
