package settings

import (
	"fmt"
	"log/slog"
	"maps"
	"reflect"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/internal/mistake"
)

// Notice is something that was set but has no effect. It holds no value.
type Notice struct{ Setting, Reason string }

// Log writes the notice as a warning.
func (n Notice) Log(log *slog.Logger) {
	log.Warn("nijn: a setting is ignored", "setting", n.Setting, "reason", n.Reason)
}

// Resolve lays the layers over the defaults; for each setting the last wins.
// A bad value is reported and skipped, so the result is always usable.
func Resolve(layers ...Layer) (Settings, []Notice, mistake.List) {
	result, notices, mistakes := overlay(layers)
	if again := rereader(layers, func(s *Setting) bool { return s.role != other }); again != nil {
		result.RenewURLs = func() ([]string, error) {
			now, err := again()
			return now.URLs(), err
		}
	}
	result.RedisURL.follow(layers)
	return result, notices, append(mistakes, result.clashes()...)
}

func overlay(layers []Layer) (Settings, []Notice, mistake.List) {
	var (
		notices  []Notice
		mistakes mistake.List
		address  []Value   // what the address is made of so far
		secured  = Layer{} // the TLS settings that count
	)
	result := Settings{Bus: bus.Settings{}.WithDefaults(), brokers: []broker{localBroker()}, setAt: map[*Setting]string{}}
	for _, layer := range append([]Layer{defaults()}, layers...) {
		layer, unread := readFiles(layer)
		mistakes.Add(unread...)
		url, hasURL := layer[URL]
		for _, s := range all {
			v, ok := layer[s]
			if !ok {
				continue
			}
			if s.role == addressPart {
				address = append(address, v)
				if hasURL {
					continue
				}
			}
			bad := s.set(&result, v)
			mistakes.Add(bad...)
			if bad == nil {
				result.setAt[s] = v.where
			}
			if s.role == security && bad == nil {
				secured[s] = v
			}
		}
		if !hasURL {
			mistakes.Add(twoPorts(layer)...)
			continue
		}
		for _, v := range address {
			notices = append(notices, Notice{v.where, url.where + " replaces it"})
		}
		address = []Value{url}
	}
	mistakes.Add(result.secure(secured)...)
	return result, notices, mistakes
}

// ForBus is Resolve for a bus that exists already. Such a bus has its own
// address, so none is read. It has its own settings too: those in the file give
// way to them, and one in code that differs is a mistake.
func ForBus(given bus.Settings, file Layer, code ...Layer) (Settings, mistake.List) {
	// A test that uses production's file must not reach production's Redis.
	layers := []Layer{file.without(func(s *Setting) bool { return s.role != other || s == RedisURL || s == RedisURLFile })}
	merged := Layer{}
	for _, layer := range code {
		layer = layer.without(func(s *Setting) bool { return s.role != other })
		layers = append(layers, layer)
		maps.Copy(merged, layer)
	}

	result, _, mistakes := overlay(layers)
	result.Bus, result.brokers = given, nil
	result.RedisURL.follow(layers)
	mistakes.Add(result.clashes()...)
	for _, s := range all {
		v, ok := merged[s]
		trial := Settings{Bus: given}
		if ok && s.fills == nil && s.set(&trial, v) == nil && !reflect.DeepEqual(trial.Bus, given) {
			mistakes.Add(s.blame(v, &fault{
				fmt.Sprintf("the bus given to WithBus carries its own settings, and they differ: %+v", given),
				"set it on the bus when you make the bus, or drop this call",
			}))
		}
	}
	return result, mistakes
}

func (l Layer) without(drop func(*Setting) bool) Layer {
	kept := maps.Clone(l)
	maps.DeleteFunc(kept, func(s *Setting, _ Value) bool { return drop(s) })
	return kept
}

func defaults() Layer {
	layer := Layer{}
	for _, s := range all {
		if s.fallback != "" {
			layer[s] = s.Value("the default of "+s.name, s.fallback)
		}
	}
	return layer
}

// twoPorts reports a layer whose host name ends in another port than its own.
func twoPorts(layer Layer) mistake.List {
	host, hasHost := layer[Hostname]
	port, hasPort := layer[Port]
	if !hasHost || !hasPort {
		return nil
	}
	_, inHost, hostFault := parseHostPort(host.text.reveal())
	alone, portFault := parsePort(port.text.reveal())
	if hostFault != nil || portFault != nil || inHost == 0 || inHost == alone {
		return nil
	}
	return mistake.List{Hostname.blame(host, &fault{
		"the host ends in a port, and " + port.where + " gives another", "give the port once",
	})}
}
