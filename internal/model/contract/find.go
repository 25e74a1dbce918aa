package contract

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/contract/shape"
	"github.com/nijn/nijn/internal/model/tags"
)

// embedding is one publisher.DomainEvent, DomainTask or DomainCommand within a struct.
type embedding struct {
	field  shape.Field
	via    []shape.Field // the embedded structs that it sits in
	kind   Kind
	result shape.Type
}

func (e *embedding) path() []shape.Field { return append(slices.Clip(e.via), e.field) }

func (e *embedding) String() string {
	var names []string
	for _, f := range e.path() {
		names = append(names, f.Name)
	}
	return strings.Join(names, ".")
}

// findEmbeds walks the fields itself, because the method set hides a second
// embed at another depth and shows neither of two at the same depth.
func findEmbeds(t shape.Type, via ...shape.Field) []*embedding {
	if t.Kind() != reflect.Struct {
		return nil
	}
	var found []*embedding
	for _, f := range t.Fields() {
		if !f.Anonymous || slices.ContainsFunc(via, func(outer shape.Field) bool { return outer.Type == f.Type }) {
			continue
		}
		if name, result := Unwrap(Deref(f.Type), answered.resultType); embedKinds[name] != "" {
			found = append(found, &embedding{f, via, embedKinds[name], result})
		} else {
			found = append(found, findEmbeds(Deref(f.Type), append(slices.Clip(via), f)...)...)
		}
	}
	return found
}

// IsEmbed reports whether t is publisher.DomainEvent, DomainTask or DomainCommand, or a pointer to one.
func IsEmbed(t shape.Type) bool {
	name, _ := Unwrap(Deref(t), answered.resultType)
	return embedKinds[name] != ""
}

func onlyEmbed(t shape.Type) (*embedding, mistake.List) {
	embeds := findEmbeds(t)
	switch len(embeds) {
	case 0:
		return nil, mistake.List{{
			Where: ShortName(t),
			Cause: "it is not a message",
			Fix:   "use a struct that embeds publisher.DomainEvent, publisher.DomainTask or publisher.DomainCommand[R]",
		}}
	case 1:
		return embeds[0], embeds[0].check(t)
	}
	return nil, mistake.List{{
		Where: ShortName(t),
		Cause: fmt.Sprintf("it embeds both %s and %s", embeds[0], embeds[1]),
		Fix:   "keep one; to carry another message inside this one, give that field a name",
	}}
}

func (e *embedding) check(t shape.Type) (found mistake.List) {
	for _, f := range e.path() {
		if f.Type.Kind() == reflect.Pointer {
			found.Add(mistake.Mistake{
				Where: ShortName(t) + ", " + ShortName(f.Type),
				Cause: "it is embedded by pointer",
				Fix:   "remove the *",
			})
		}
	}
	ours := slices.Concat(tags.Keys[tags.Event](), tags.Keys[tags.Command]())
	for _, f := range e.via {
		if slices.ContainsFunc(tags.Pairs(string(f.Tag)), func(p tags.Pair) bool { return slices.Contains(ours, p.Key) }) {
			found.Add(mistake.Mistake{
				Where: ShortName(t) + ", " + ShortName(f.Type),
				Cause: "a message's tags have no effect on a struct that only holds the embed",
				Have:  tags.Quote(string(f.Tag)),
				Fix:   fmt.Sprintf("move them to %s", e),
			})
		}
	}
	return found
}
