package transport

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"
	"testing/iotest"
)

func headerFrame(table []byte) []byte {
	payload := slices.Concat(make([]byte, 12), []byte{0xA0, 0, 1, 'j'}, binary.BigEndian.AppendUint32(nil, uint32(len(table))), table)
	return slices.Concat([]byte{contentHeader, 0, 1}, binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload, []byte{0xCE})
}

func FuzzFrameGuard(f *testing.F) {
	f.Add(bytes.Repeat([]byte("\x01aS\x00\x00\x00\x02hi"), 40))
	f.Add(bytes.Repeat([]byte("\x01aF\x00\x00\x00\x04\x01bt\x01"), 40))
	f.Add(bytes.Repeat([]byte("\x00V"), readableEntries+1))
	f.Add(bytes.Repeat([]byte("\x01a?"), 100))
	f.Fuzz(func(t *testing.T, table []byte) {
		heartbeat := []byte{8, 0, 0, 0, 0, 0, 0, 0xCE}
		in, want := headerFrame(table), headerFrame(table)
		if len(in) > maxUnreadable {
			return
		}
		if len(in)-framePrefix > harmlessSize && !readable(table, true, 0) {
			want = headerFrame(slices.Concat([]byte("\x0fnijn-unreadablex"), binary.BigEndian.AppendUint32(nil, uint32(len(table))), table))
		}
		got, err := io.ReadAll(&frameGuard{from: iotest.HalfReader(bytes.NewReader(append(in, heartbeat...)))})
		if err != nil || !bytes.Equal(got, append(want, heartbeat...)) {
			t.Errorf("the guard turned %x into %x, %v; want %x and the next frame", in, got, err, want)
		}
	})
}
