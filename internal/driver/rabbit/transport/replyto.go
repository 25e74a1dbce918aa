package transport

import (
	"encoding/base64"
	"encoding/binary"
	"regexp"
	"strings"
)

// On RabbitMQ 3 a direct reply address is the pseudo-queue's name, an Erlang
// process id in base64, and a key, with dots between. The broker drops the
// whole connection if it cannot decode the id, and any sender can make one up.
const (
	pidStart   = "\x83X" // the external term format's version, and its tag for a process id
	pidNumbers = 12      // the bytes that follow the node's name
)

var nodeName = regexp.MustCompile(`^[\w.-]+@[\w.-]+$`)

// breaksVersion3 reports whether replyTo claims to be a direct reply address, but is none.
func breaksVersion3(replyTo string) bool {
	token, direct := strings.CutPrefix(replyTo, directReplyTo+".")
	if !direct {
		return false
	}
	encoded, key, _ := strings.Cut(token, ".")
	pid, err := base64.StdEncoding.DecodeString(encoded)
	if _, keyErr := base64.StdEncoding.DecodeString(key); err != nil || keyErr != nil || key == "" {
		return true
	}
	if len(pid) < len(pidStart)+3+pidNumbers || string(pid[:len(pidStart)]) != pidStart {
		return true
	}
	switch atom := pid[len(pidStart) : len(pid)-pidNumbers]; atom[0] {
	case 'd', 'v': // a name with a length of two bytes
		return int(binary.BigEndian.Uint16(atom[1:])) != len(atom)-3 || !nodeName.Match(atom[3:])
	case 's', 'w': // and of one
		return int(atom[1]) != len(atom)-2 || !nodeName.Match(atom[2:])
	}
	return true
}
