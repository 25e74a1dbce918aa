package settings

import (
	"path/filepath"
	"slices"
	"strings"
)

// ConfigPath returns the config file that the last of the layers to name one
// names, and where it does so. The path is empty if there is none.
func ConfigPath(layers ...Layer) (path, where string) {
	for _, layer := range slices.Backward(layers) {
		if v, ok := layer[Config]; ok {
			return v.text.reveal(), v.where
		}
	}
	return "", ""
}

// ByKey returns the settings that a config file may hold, under their keys,
// such as "command_timeout".
func ByKey() map[string]*Setting {
	keys := map[string]*Setting{}
	for _, s := range all {
		if s != Config {
			keys[strings.ToLower(strings.TrimPrefix(s.name, "NIJN_"))] = s
		}
	}
	return keys
}

// ValueIn is [Setting.Value] for a config file in the folder dir, at which
// relative paths start.
func (s *Setting) ValueIn(dir, where, text string) Value {
	v := s.Value(where, text)
	if path := v.text.reveal(); strings.HasSuffix(s.name, "_FILE") && path != "" && !filepath.IsAbs(path) {
		v.text = hide(filepath.Join(dir, path))
	}
	return v
}
