package contracts

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/codec"
	"github.com/nijn/nijn/internal/model/description"
)

// reads reports whether a handler can read a sender's content type. Every handler reads JSON.
func reads(handler, sender description.Message) bool {
	return sender.ContentType == "" || sender.ContentType == handler.ContentType
}

func contentType(m description.Message) string { return cmp.Or(m.ContentType, codec.ContentTypeJSON) }

// walkNumbered compares two protobuf messages, in which a field goes by its number.
func (c *comparison) walkNumbered(path string, w, r *description.Schema) {
	byNumber := map[int]string{}
	for name, f := range r.Fields {
		byNumber[f.Number] = name
	}
	for _, name := range slices.Sorted(maps.Keys(w.Fields)) {
		written, at := w.Fields[name], path+"."+name
		namesake, hasNamesake := r.Fields[name]
		readAs, isRead := byNumber[written.Number]
		switch read := r.Fields[readAs]; {
		case hasNamesake && namesake.Number != written.Number:
			c.found = append(c.found, difference{at, fmt.Sprint("number ", written.Number), fmt.Sprint("number ", namesake.Number)})
		case !isRead:
			c.found = append(c.found, difference{path: at})
		case written.Type != read.Type && widened.Replace(written.Type) != read.Type:
			c.found = append(c.found, difference{at, written.Type, read.Type})
		case strings.Contains(read.Type, "message"):
			c.walk(at, w.Properties[name], r.Properties[readAs])
		}
	}
}

// widened gives the type that holds all values of another, in the same bytes.
var widened = strings.NewReplacer("int32", "int64", "string", "bytes")
