package consume

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/nijn/nijn/bus"
)

// segmentSize lets a spool that never runs empty give its disk space back.
const segmentSize = 64 << 20

// spool keeps bodies in nameless temporary files. It is for a reader that has
// been sent more than fits in memory, and cannot give any of it back.
type spool struct {
	segments map[*segment]struct{}
	last     *segment
	warned   bool
}

type segment struct {
	file   *os.File
	size   int64
	bodies int
}

// spooled says where a delivery's body is.
type spooled struct {
	*segment
	at     int64
	length int
}

func (p *spool) empty() bool { return len(p.segments) == 0 }

// put moves d's body to disk, and reports whether it could.
func (p *spool) put(d *delivery, log *slog.Logger) bool {
	err := p.makeRoom()
	if err == nil {
		_, err = p.last.file.WriteAt(d.Body, p.last.size)
	}
	if err != nil {
		if p.last != nil && p.last.bodies == 0 {
			p.remove(p.last)
		}
		if !p.warned {
			p.warned = true
			log.Warn("large messages wait in memory; let TMPDIR name a folder that can be written, or set prefetch", "cause", err.Error())
		}
		return false
	}
	d.spooled = &spooled{p.last, p.last.size, len(d.Body)}
	p.last.size += int64(len(d.Body))
	p.last.bodies++
	d.Body = nil
	return true
}

func (p *spool) makeRoom() error {
	if p.last != nil && p.last.size < segmentSize {
		return nil
	}
	file, err := os.CreateTemp("", "nijn-spool-")
	if err != nil {
		return err
	}
	_ = os.Remove(file.Name()) // Windows refuses, and remove tries again
	if p.last = (&segment{file: file}); p.segments == nil {
		p.segments = map[*segment]struct{}{}
	}
	p.segments[p.last] = struct{}{}
	return nil
}

// withBody returns the message whole, and leaves the body where it is.
func (d *delivery) withBody() (bus.Message, error) {
	m := d.Message
	if at := d.spooled; at != nil {
		m.Body = make([]byte, at.length)
		if _, err := at.file.ReadAt(m.Body, at.at); err != nil {
			return m, fmt.Errorf("read a body back from its temporary file: %w", err)
		}
	}
	return m, nil
}

// take undoes put.
func (p *spool) take(d *delivery) error {
	m, err := d.withBody()
	if err != nil {
		return err
	}
	p.release(d)
	d.Body = m.Body
	return nil
}

// release forgets d's body.
func (p *spool) release(d *delivery) {
	if d.spooled.bodies--; d.spooled.bodies == 0 {
		p.remove(d.spooled.segment)
	}
	d.spooled = nil
}

func (p *spool) remove(s *segment) {
	_ = s.file.Close() // nothing in it is wanted
	_ = os.Remove(s.file.Name())
	if delete(p.segments, s); p.last == s {
		p.last = nil
	}
}

func (p *spool) clear() {
	for s := range p.segments {
		p.remove(s)
	}
}
