package envelope

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits that docs/errors.md states.
const (
	maxName   = 255
	maxText   = 32 << 10
	maxData   = 64 << 10
	maxDepth  = 32
	maxErrors = 512
	maxBody   = 1 << 20
	maxSteps  = 100_000 // errors looked at in one tree, which may be cyclic

	shortText = 256 // what is left of a text when the envelope is nearly full
	cutMark   = "… (cut)"
)

// Codec turns errors into envelopes and back. The zero value is ready for use.
type Codec struct {
	// Exclude holds name prefixes. An error whose name starts with one crosses
	// as its text alone, in both directions.
	Exclude []string
}

func (c Codec) allows(name string) bool {
	return name != "" && len(name) <= maxName &&
		!slices.ContainsFunc(c.Exclude, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// envelope is one error on the wire.
type envelope struct {
	Type    string          `json:"type"`
	Class   string          `json:"class,omitempty"` // the foreign name that Type stands for
	Message string          `json:"message"`
	Data    json.RawMessage `json:"data,omitempty"`
	Lost    bool            `json:"lost,omitempty"` // there was data, but it could not be sent
	Causes  []*envelope     `json:"causes,omitempty"`
}

func (e *envelope) loseData() {
	if e.Data != nil {
		e.Data, e.Lost = nil, true
	}
}

func (e *envelope) marshal() []byte {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false) // or data that is passed on could outgrow its limit
	_ = enc.Encode(e)        // cannot fail: Data was written or read by encoding/json
	return bytes.TrimSuffix(b.Bytes(), []byte("\n"))
}

// size is the most bytes that e, still without causes, adds to a body.
func (e *envelope) size() int { return len(e.marshal()) + len(`,"causes":[],`) }

// tree builds an envelope within the limits and exclusions, for both directions.
//
// Half of the room is kept for the first error of each name. Those decide what
// errors.Is and errors.As find, so wrappers and repeats must not crowd them out.
type tree struct {
	codec        Codec
	root         *envelope
	count, bytes int
	names        map[string]bool
}

// place is where in a tree the next error goes. The zero place is the root.
type place struct {
	parent *envelope
	depth  int
}

// wants reports whether an error of this name, or of none, may yet fit at p.
func (t *tree) wants(p place, name string) bool {
	if name != "" && !t.names[name] {
		return t.count < maxErrors
	}
	return t.count < maxErrors/2 && (name != "" || p.depth < maxDepth)
}

// add puts e at p if it fits, and returns the place for e's causes. That is p
// again if e was left out or lies at the deepest level.
func (t *tree) add(p place, e envelope) place {
	if !t.codec.allows(e.Type) || e.Class != "" && !t.codec.allows(e.Class) {
		e = envelope{Message: e.Message}
	}
	if !t.wants(p, e.Type) {
		return p
	}
	e.Message, e.Causes = cut(e.Message, maxText), nil
	if len(e.Data) > maxData || nestsTooDeep(e.Data) {
		e.loseData()
	}
	room := maxBody/2 - t.bytes
	if e.Type != "" && !t.names[e.Type] {
		// Each later name is left the room that its shortest form usually takes.
		room = maxBody - t.bytes - (maxErrors-t.count)*2*shortText
		if e.size() > room {
			e.Message = cut(e.Message, shortText)
		}
		if e.size() > room {
			e.loseData()
		}
	}
	size := e.size()
	if size > room {
		return p
	}

	t.count++
	t.bytes += size
	if t.root == nil {
		t.root, t.names = &e, map[string]bool{}
	} else {
		p.parent.Causes = append(p.parent.Causes, &e)
	}
	t.names[e.Type] = true
	if p.depth == maxDepth {
		return p
	}
	return place{&e, p.depth + 1}
}

// nestsTooDeep reports whether data, put at the deepest level of an envelope,
// would pass the nesting limit of encoding/json and spoil the whole body.
func nestsTooDeep(data []byte) bool {
	const levels = 2*maxDepth + 1
	return !json.Valid(slices.Concat(bytes.Repeat([]byte("["), levels), data, bytes.Repeat([]byte("]"), levels)))
}

// cut returns text as valid UTF-8 of at most limit bytes.
func cut(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	end := limit - len(cutMark)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + cutMark
}
