package settings

import (
	"maps"

	"github.com/nijn/nijn/internal/config/secretfile"
	"github.com/nijn/nijn/internal/mistake"
)

const largestSecret = 64 << 10

// fileFor makes the setting that names a file holding the value of s.
func fileFor(s *Setting) *Setting {
	return define(&Setting{name: s.name + "_FILE", role: s.role, secret: true, fills: s})
}

// rereader returns a function that resolves some of the settings again, or nil if none of them is in a file.
func rereader(layers []Layer, wanted func(*Setting) bool) func() (Settings, error) {
	kept, hasFile := make([]Layer, len(layers)), false
	for i, layer := range layers {
		kept[i] = layer.without(func(s *Setting) bool { return !wanted(s) })
		for s := range kept[i] {
			hasFile = hasFile || s.fills != nil
		}
	}
	if !hasFile {
		return nil
	}
	return func() (Settings, error) {
		now, _, mistakes := overlay(kept)
		return now, mistakes.Err()
	}
}

// readFiles returns a copy of the layer with each file's text in place of its path.
func readFiles(layer Layer) (Layer, mistake.List) {
	var mistakes mistake.List
	read := maps.Clone(layer)
	for _, s := range all {
		path, ok := layer[s]
		if !ok || s.fills == nil {
			continue
		}
		delete(read, s)
		if direct, both := layer[s.fills]; both {
			mistakes.Add(s.blame(path, &fault{direct.where + " is set too", "keep one of the two"}))
			continue
		}
		text, err := secretfile.Read(path.text.reveal(), largestSecret)
		if err != nil {
			mistakes.Add(s.blame(path, &fault{
				"the file " + err.Error(),
				"give the path of a UTF-8 file that holds only the value; the value itself goes in " + s.fills.name,
			}))
			continue
		}
		read[s.fills] = s.fills.Value(path.where, string(text))
	}
	return read, mistakes
}
