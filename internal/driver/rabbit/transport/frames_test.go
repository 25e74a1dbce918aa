package transport

import (
	"bytes"
	"encoding/binary"
	"io"
	"runtime"
	"slices"
	"testing"
	"testing/iotest"
)

const (
	// beforeTable has a content type, and says that headers and a priority follow.
	beforeTable = "\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xA8\x00\x01j"
	afterTable  = "\x07\xCE"
	heartbeat   = "\x08\x00\x00\x00\x00\x00\x00\xCE"
	offsetEntry = "\x0fx-stream-offsetl\x00\x00\x00\x00\x00\x00\x00\x07"
)

func withLength(b []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(b))), b...)
}

func headerFrame(table []byte) []byte {
	payload := slices.Concat([]byte(beforeTable), withLength(table), []byte(afterTable[:1]))
	return slices.Concat([]byte{contentHeader, 0, 1}, withLength(payload), []byte(afterTable[1:]))
}

func guard(in []byte, frameMax int) ([]byte, error) {
	g := &frameGuard{from: iotest.HalfReader(bytes.NewReader(in))}
	g.frameMax.Store(int64(frameMax))
	return io.ReadAll(g)
}

// guardedTable returns the headers that the client gets, in a frame that is otherwise the same.
func guardedTable(t *testing.T, table []byte, frameMax int) []byte {
	t.Helper()
	got, err := guard(append(headerFrame(table), heartbeat...), frameMax)
	if err != nil {
		t.Fatal(err)
	}
	out, _, _ := cutLong(got[framePrefix+len(beforeTable):])
	if frame := headerFrame(out); len(frame) > frameMax || !bytes.Equal(got, append(frame, heartbeat...)) {
		t.Fatalf("the guard turned the table %.200x into %.200x; want a frame of up to %d bytes with the same properties, and the next frame", table, got, frameMax)
	}
	return out
}

func FuzzFrameGuard(f *testing.F) {
	f.Add([]byte("\x01aS\x00\x00\x00\x02hi"), uint16(40), uint16(0))
	f.Add([]byte("\x01aS\x00\x00\x00\x02hi"), uint16(4000), uint16(4096))
	f.Add([]byte("\x01aF\x00\x00\x00\x04\x01bt\x01"), uint16(40), uint16(0))
	f.Add([]byte("\x00V"), uint16(readableEntries), uint16(60000))
	f.Add([]byte("\x01a?"), uint16(100), uint16(0))
	f.Fuzz(func(t *testing.T, part []byte, times, aboveLeast uint16) {
		const leastFrameMax = 4096
		frameMax := leastFrameMax + int(aboveLeast)
		table := append([]byte(offsetEntry), bytes.Repeat(part, min(int(times), 2*frameMax/(1+len(part))))...)
		got, size := guardedTable(t, table, frameMax), len(headerFrame(table))
		if size-framePrefix <= harmlessSize || size <= frameMax && readable(table, true, 0) {
			if !bytes.Equal(got, table) {
				t.Errorf("the guard changed the harmless table %x into %x", table, got)
			}
		} else if !readable(got, true, 0) || !bytes.HasPrefix(got, []byte(offsetEntry)) || !bytes.Contains(got, []byte(headerUnreadable)) {
			t.Errorf("the guard turned %.200x into %.200x; want a readable table with the offset and %s", table, got, headerUnreadable)
		}
	})
}

// Whatever a peer sends, the guard passes on what is no header frame as it is.
func FuzzFrameStream(f *testing.F) {
	f.Add([]byte("HTTP/1.1 400 Bad Request\r\n"))
	f.Add(append([]byte(heartbeat), headerFrame(bytes.Repeat([]byte("\x01a?"), 100))...))
	f.Add([]byte("\x02\x00\x01\x1f\xff\xff\xffshort"))
	f.Fuzz(func(t *testing.T, in []byte) {
		got, _ := guard(in, 4096) // a stream that is cut short is an error
		if !bytes.Contains(got, []byte(headerUnreadable)) && !bytes.HasPrefix(in, got) {
			t.Errorf("the guard turned %x into %x, want it unchanged", in, got)
		}
	})
}

func TestGuardKeepsTheHeadersThatSteerADelivery(t *testing.T) {
	crowd := bytes.Repeat([]byte("\x01aV"), 100_000)
	if got := guardedTable(t, append(crowd, offsetEntry...), 8192); !bytes.HasPrefix(got, []byte(offsetEntry)) {
		t.Errorf("the table begins with %.40q, want the offset", got)
	}
}

func TestGuardTakesNoMemoryForAMereClaim(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := guard([]byte("\x02\x00\x01\x1f\xff\xff\xffshort"), frameSize)
	runtime.ReadMemStats(&after)
	if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken > 64<<20 {
		t.Errorf("a frame that claims 512 MiB took %d bytes and gave %v, want little and an error", taken, err)
	}
}
