package contracts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/codec/schema"
	"github.com/nijn/nijn/internal/model/description"
)

// difference is a value that the reader cannot decode or, if read is empty, has no field for.
type difference struct{ path, written, read string }

func (d difference) place() string {
	if d.path == "" {
		return ""
	}
	return ", field " + strings.TrimPrefix(d.path, ".")
}

type comparison struct {
	writer, reader *description.Schema
	seen           map[[2]*description.Schema]bool // ends the walk of recursive types
	found          []difference
}

// compare lists where a body of one schema does not fit another.
func compare(writer, reader *description.Schema) []difference {
	if writer == nil || reader == nil {
		return nil
	}
	c := comparison{writer: writer, reader: reader, seen: map[[2]*description.Schema]bool{}}
	c.walk("", writer, reader)
	return c.found
}

func (c *comparison) walk(path string, w, r *description.Schema) {
	w, r = c.writer.Resolve(w), c.reader.Resolve(r)
	pair := [2]*description.Schema{w, r}
	if len(w.Type) == 0 || len(r.Type) == 0 || c.seen[pair] {
		return
	}
	c.seen[pair] = true
	if w.Fields != nil && r.Fields != nil {
		c.walkNumbered(path, w, r)
		return
	}
	written, read := typeName(w), typeName(r)
	if written != read && read != w.Type[0] && (written != "integer" || read != "number" && r.Format != schema.Int64) {
		c.found = append(c.found, difference{path, written, read})
		return
	}
	c.walk(path+"[]", w.Items, r.Items)
	c.walk(path+"[]", w.Values, r.Values)
	folded := map[string]*description.Schema{} // encoding/json ignores case if it has to
	for _, name := range slices.Sorted(maps.Keys(r.Properties)) {
		folded[strings.ToLower(name)] = r.Properties[name]
		c.walk(path+"."+name, w.Values, r.Properties[name])
	}
	for _, name := range slices.Sorted(maps.Keys(w.Properties)) {
		if field := cmp.Or(r.Properties[name], folded[strings.ToLower(name)], r.Values); field != nil {
			c.walk(path+"."+name, w.Properties[name], field)
		} else {
			c.found = append(c.found, difference{path: path + "." + name})
		}
	}
}

func typeName(s *description.Schema) string {
	return strings.TrimSpace(s.Format + s.ContentEncoding + " " + s.Type[0])
}
