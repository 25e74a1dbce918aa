package transport

import (
	"encoding/base64"
	"strings"
	"testing"
)

func replyAddress(pid, key string) string {
	return directReplyTo + "." + base64.StdEncoding.EncodeToString([]byte(pid)) + "." + key
}

func TestMadeUpReplyAddresses(t *testing.T) {
	numbers := strings.Repeat("\x01", pidNumbers)
	for replyTo, want := range map[string]bool{
		"answers": false,
		replyAddress("\x83Xd\x00\x07reply@1"+numbers, "a2V5"): false,
		replyAddress("\x83Xw\x07reply@1"+numbers, "a2V5"):     false,
		replyAddress("\x83Xw\x07reply@1"+numbers, ""):         true,
		replyAddress("\x83Xw\x07reply@1"+numbers, "\xff"):     true,
		replyAddress("\x83Xw\x08reply@1"+numbers, "a2V5"):     true,
		replyAddress("\x83Xw\x07reply@\xff"+numbers, "a2V5"):  true,
		replyAddress("\x83a\x01", "a2V5"):                     true,
		directReplyTo + ".":                                   true,
		directReplyTo + ".x.y":                                true,
	} {
		if got := breaksVersion3(replyTo); got != want {
			t.Errorf("breaksVersion3(%q) = %v, want %v", replyTo, got, want)
		}
	}
}

func FuzzReplyAddress(f *testing.F) {
	f.Add("\x83Xw\x07reply@1123456789012", "a2V5")
	f.Fuzz(func(t *testing.T, pid, key string) {
		if !breaksVersion3(replyAddress(pid, key)) && !strings.Contains(pid, "@") {
			t.Errorf("process id %q passes, though it names no node", pid)
		}
	})
}
