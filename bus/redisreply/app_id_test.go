package redisreply

import (
	"testing"

	"github.com/nijn/nijn/bus"
)

func TestAReplyStillSaysWhoWroteIt(t *testing.T) {
	payload, err := encode(&bus.Message{Name: "nijn.Reply", CorrelationID: "1", AppID: "nijn"})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := decode(string(payload)); err != nil || got.AppID != "nijn" {
		t.Errorf("%s gives the app id %q, %v", payload, got.AppID, err)
	}
}
