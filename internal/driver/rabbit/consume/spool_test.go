package consume

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nijn/nijn/bus"
)

func withBody(fill byte, size int) *delivery {
	return &delivery{Delivery: bus.Delivery{Message: bus.Message{Body: bytes.Repeat([]byte{fill}, size)}}}
}

func TestTheSpoolGivesBodiesBackInAnyOrderAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	const size = segmentSize / 2
	var p spool
	var all []*delivery
	for fill := range byte(3) {
		d := withBody(fill, size)
		if all = append(all, d); !p.put(d, slog.Default()) || d.Body != nil {
			t.Fatalf("body %d is still in memory", fill)
		}
	}
	if named, _ := os.ReadDir(dir); len(named) > 0 || len(p.segments) != 2 {
		t.Errorf("%d segments, of which %d have a name; want 2 and none", len(p.segments), len(named))
	}
	for _, fill := range []byte{2, 0, 1} {
		if err := p.take(all[fill]); err != nil || bytes.Count(all[fill].Body, []byte{fill}) != size {
			t.Errorf("body %d came back changed, with error %v", fill, err)
		}
	}
	if !p.empty() {
		t.Error("a file is still open")
	}
}

func TestWithNoFolderTheBodyStaysAndTheLogSaysSoOnce(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	var p spool
	var log bytes.Buffer
	for range 2 {
		if d := withBody(1, 10); p.put(d, slog.New(slog.NewTextHandler(&log, nil))) || len(d.Body) != 10 {
			t.Error("the body is gone")
		}
	}
	if n := strings.Count(log.String(), "TMPDIR"); n != 1 {
		t.Errorf("the log names TMPDIR %d times, want once: %s", n, &log)
	}
}
