// Package configfile reads a service's YAML or JSON config file.
//
// Start with [Load]. It checks the file's shape and keys, and hands each value
// on as the text that was typed: packages settings and routes check those, as
// they do for variables and tags. No mistake from here shows a value.
package configfile

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/config/secretfile"
	"github.com/nijn/nijn/internal/config/settings"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
)

const largestFile = 256 << 10

// File is what a config file says, in the order in which it says it.
type File struct {
	Settings settings.Layer
	Declared routes.Declared
}

// Load reads the file at path, which the setting at where gave. It reports
// every mistake, and returns what it could read.
func Load(path, where string) (File, mistake.List) {
	text, err := secretfile.ReadRaw(path, largestFile)
	if err != nil {
		m := mistake.Mistake{Where: where, Cause: "the config file " + err.Error(), Fix: "give the path of a YAML or JSON file"}
		// With one of these signs, it may be a URL or the file's own text.
		if !strings.ContainsAny(path, ":@=\n") {
			m.Have = fmt.Sprintf("%.200q", path)
		}
		return File{}, mistake.List{m}
	}
	return parse(path, text)
}

func parse(path string, text []byte) (File, mistake.List) {
	r := &reader{path: path, file: File{Settings: settings.Layer{}}}
	sections := map[string]func(entry){"exchanges": r.exchange, "queues": r.queue, "routes": r.route, "handlers": r.handler}
	byKey := settings.ByKey()
	known := slices.AppendSeq(slices.Collect(maps.Keys(byKey)), maps.Keys(sections))
	slices.Sort(known)

	for _, e := range r.fields(entry{key: "the file", value: r.document(text)}, known...) {
		if s, ok := byKey[e.key]; ok {
			r.setting(s, e)
			continue
		}
		fold := func(name string) string { return name }
		if e.key == "handlers" {
			fold = strings.ToLower // only a handler is found in any letter case
		}
		for _, named := range r.entries(e, fold) {
			sections[e.key](named)
		}
	}
	return r.file, r.mistakes
}

func (r *reader) setting(s *settings.Setting, e entry) {
	read := r.text
	switch s {
	case settings.URL, settings.AuditRetention:
		read = r.list
	case settings.Password:
		read = r.required
	}
	// As in the environment, an empty value counts as unset. A password may be empty.
	if text, ok := read(e); ok && (text != "" || s == settings.Password) {
		r.file.Settings[s] = s.ValueIn(filepath.Dir(r.path), r.at(e.line)+", "+e.key, text)
	}
}
