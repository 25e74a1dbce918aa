package tags

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/mitchellh/mapstructure"

	"github.com/nijn/nijn/internal/mistake"
)

// Report is what was wrong with one tag.
type Report struct {
	Mistakes mistake.List

	where, raw string
	lost       []string
	lostAny    bool
}

// Lost reports whether a mistake may have cost key its value. Its absence is
// then no second mistake.
func (r *Report) Lost(key string) bool { return r.lostAny || slices.Contains(r.lost, key) }

func (r *Report) add(f *fault) {
	r.Mistakes.Add(mistake.Mistake{Where: r.where, Cause: f.cause, Have: Quote(r.raw), Fix: f.fix})
}

// Parse decodes the tag of the field that where names. It reports every fault,
// and leaves zero each value that is absent or wrong.
func Parse[T Place](where, raw string) (T, *Report) {
	pairs, _, malformed := split(raw)
	return parsePairs[T](where, raw, pairs, malformed)
}

// ParseMap is [Parse] for values that come from code or a file, by tag key.
func ParseMap[T Place](where string, values map[string]string) (T, *Report) {
	var pairs []Pair
	var shown []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		p := Pair{key, values[key]}
		pairs, shown = append(pairs, p), append(shown, p.String())
	}
	return parsePairs[T](where, strings.Join(shown, " "), pairs, nil)
}

func parsePairs[T Place](where, raw string, pairs []Pair, malformed *fault) (T, *Report) {
	var out T
	r := &Report{where: where, raw: raw}
	known := Keys[T]()
	seen := map[string]bool{}
	for _, p := range pairs {
		switch {
		case !slices.Contains(known, p.Key):
			r.unknown(p.Key, known)
		case seen[p.Key]:
			r.add(&fault{fmt.Sprintf("tag key %q is repeated", p.Key), fmt.Sprintf("keep one %q", p.Key)})
		default:
			seen[p.Key] = true
			if f := decode(p, &out); f != nil {
				r.lost = append(r.lost, p.Key)
				r.add(&fault{p.Key + " " + f.cause, f.fix})
			}
		}
	}
	if malformed != nil {
		r.lostAny = true
		r.add(malformed)
	}
	if s, ok := any(&out).(interface{ Reconcile(string) mistake.List }); ok {
		r.Mistakes.Add(s.Reconcile(where)...)
	}
	return out, r
}

// Keys lists the keys that a place takes.
func Keys[T Place]() []string {
	var keys []string
	for _, f := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if key := f.Tag.Get("tag"); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

func (r *Report) unknown(key string, known []string) {
	cause := fmt.Sprintf("unknown tag key %q", key)
	nearest, likely := mistake.Nearest(key, known)
	switch {
	case key == "json":
		r.add(&fault{"a json tag does not belong here", "remove it: this field holds no data and adds nothing to a body"})
	case likely:
		r.lost = append(r.lost, nearest)
		r.add(&fault{cause, fmt.Sprintf("rename %q to %q", key, nearest)})
	default:
		r.lostAny = true
		r.add(&fault{cause, "remove it, or use one of " + strings.Join(known, ", ")})
	}
}

// value is a field that checks its own text. The cause of its fault reads on
// from the name of the key.
type value interface{ set(text string) *fault }

// decode takes one pair at a time, because mapstructure flattens the errors of
// its hooks into strings, and a fault has to keep its fix.
func decode(p Pair, out any) *fault {
	text := strings.TrimSpace(p.Value)
	if text == "" {
		return &fault{"is empty", fmt.Sprintf("give %q a value, or remove it", p.Key)}
	}
	var found *fault
	decoder, err := mapstructure.NewDecoder(&mapstructure.DecoderConfig{
		Result:  out,
		TagName: "tag",
		Squash:  true,
		DecodeHook: func(_, to reflect.Type, data any) (any, error) {
			field := reflect.New(to)
			v, ok := field.Interface().(value)
			if !ok {
				return data, nil
			}
			if found = v.set(text); found != nil {
				field.Elem().SetZero()
			}
			return field.Elem().Interface(), nil
		},
	})
	if err == nil {
		err = decoder.Decode(map[string]any{p.Key: text})
	}
	if err != nil {
		return &fault{"cannot be decoded: " + err.Error(), "report this as a bug in nijn"}
	}
	return found
}
