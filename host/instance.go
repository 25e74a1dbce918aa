package host

import (
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strconv"

	"go.uber.org/dig"
	"go.uber.org/fx"

	"github.com/nijn/nijn/internal/dispatch"
	"github.com/nijn/nijn/internal/mistake"
	"github.com/nijn/nijn/internal/model/routes"
)

// dependency is one thing that a listener asks of fx.
type dependency struct {
	where string
	typ   reflect.Type
	name  string
}

var (
	errorType  = reflect.TypeFor[error]()
	loggerType = reflect.TypeFor[*slog.Logger]()
)

// dependencies lists the constructor's parameters, and then the injected fields.
func dependencies(l *routes.Listener) (deps []dependency) {
	if l.Constructor.IsValid() {
		for i := range l.Constructor.Type().NumIn() {
			deps = append(deps, dependency{where: fmt.Sprintf("constructor parameter %d", i+1), typ: l.Constructor.Type().In(i)})
		}
	}
	for _, f := range l.Fields {
		deps = append(deps, dependency{"field " + f.Name, f.Type, f.Named})
	}
	return deps
}

// request returns an fx.In struct whose fields, after the first, are deps.
func request(deps ...dependency) reflect.Type {
	fields := []reflect.StructField{{Name: "In", Type: reflect.TypeFor[fx.In](), Anonymous: true}}
	for i, d := range deps {
		field := reflect.StructField{Name: "D" + strconv.Itoa(i), Type: d.typ}
		if d.name != "" {
			field.Tag = reflect.StructTag("name:" + strconv.Quote(d.name))
		} else if d.typ == loggerType {
			field.Tag = `optional:"true"` // the user's own app may have none
		}
		fields = append(fields, field)
	}
	return reflect.StructOf(fields)
}

// wired is what fx builds for each listener. It bears the listener's name,
// because fx itself would blame a missing dependency on reflect.makeFuncStub.
type wired struct{}

// wire has fx resolve a listener's dependencies, once, for all its instances.
func (h *MicroserviceHost) wire(l *routes.Listener) fx.Option {
	deps := dependencies(l)
	signature := reflect.FuncOf([]reflect.Type{request(deps...)}, []reflect.Type{reflect.TypeFor[wired](), errorType}, false)
	constructor := reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
		values := make([]reflect.Value, len(deps))
		for i, d := range deps {
			values[i] = in[0].Field(i + 1)
			if log, ok := reflect.TypeAssert[*slog.Logger](values[i]); ok && d.name == "" && log == nil {
				values[i] = reflect.ValueOf(h.shared.Log)
			} else if ok && log != nil {
				values[i] = reflect.ValueOf(wrapLogger(log, h.plugins))
			}
		}
		f := dispatch.Factory{Create: func() (reflect.Value, error) { return instantiate(l, values) }}
		var err error
		if usesScope(h.service, l, false) {
			f.Shared, err = f.Create()
		}
		h.shared.Factories[l] = f
		return []reflect.Value{reflect.ValueOf(wired{}), reflect.ValueOf(&err).Elem()}
	})
	return fx.Options(
		fx.Provide(fx.Annotated{Name: l.Name, Target: constructor.Interface()}),
		demand(dependency{typ: reflect.TypeFor[wired](), name: l.Name}),
	)
}

// demand makes an app fail unless it can build d.
func demand(d dependency) fx.Option {
	signature := reflect.FuncOf([]reflect.Type{request(d)}, nil, false)
	return fx.Invoke(reflect.MakeFunc(signature, func([]reflect.Value) []reflect.Value { return nil }).Interface())
}

func instantiate(l *routes.Listener, values []reflect.Value) (reflect.Value, error) {
	params, fields := values[:len(values)-len(l.Fields)], values[len(values)-len(l.Fields):]
	var instance reflect.Value
	if l.Constructor.IsValid() {
		out := l.Constructor.Call(params)
		if len(out) > 1 && !out[1].IsNil() {
			return instance, fmt.Errorf("the constructor of %s: %w", l.Name, out[1].Interface().(error))
		}
		if instance = out[0]; instance.Kind() != reflect.Pointer {
			instance = reflect.New(l.Type)
			instance.Elem().Set(out[0])
		} else if instance.IsNil() {
			return instance, fmt.Errorf("the constructor of %s returned nil", l.Name)
		}
	} else {
		instance = reflect.New(l.Type)
	}
	for i, f := range l.Fields {
		field, err := instance.Elem().FieldByIndexErr(f.Index)
		if err != nil {
			return instance, fmt.Errorf("inject %s.%s: %w", l.Name, f.Name, err)
		}
		field.Set(fields[i])
	}
	return instance, nil
}

// usesScope reports whether one of l's handlers is, or is not, scoped to its message.
func usesScope(s *routes.Service, l *routes.Listener, perMessage bool) bool {
	return slices.ContainsFunc(s.Queues, func(q *routes.Queue) bool {
		return slices.ContainsFunc(q.Handlers, func(h *routes.Handler) bool {
			return h.Listener == l && h.PerMessage == perMessage
		})
	})
}

func checkConstructors(s *routes.Service) (mistakes mistake.List) {
	for _, l := range s.Listeners {
		for _, d := range dependencies(l) {
			if d.typ == reflect.TypeFor[fx.Lifecycle]() && usesScope(s, l, true) {
				mistakes.Add(mistake.Mistake{
					Where: l.Name + ", " + d.where,
					Cause: "a listener that is made for each message cannot take fx.Lifecycle: its hooks would pile up and never run",
					Fix:   "move what needs hooks into a dependency, and inject that",
				})
			}
		}
	}
	return mistakes
}

// missingDependencies tries each dependency in a dry run of the app.
func missingDependencies(s *routes.Service, app fx.Option) (mistakes mistake.List) {
	if err := fx.ValidateApp(app); err != nil {
		return mistake.List{{Where: "RegisterDependencies", Cause: err.Error(), Fix: "mend the fx options"}}
	}
	for _, l := range s.Listeners {
		for _, d := range dependencies(l) {
			if err := fx.ValidateApp(app, demand(d)); err != nil {
				mistakes.Add(mistake.Mistake{
					Where: l.Name + ", " + d.where,
					Cause: fmt.Sprintf("cannot get a %v: %v", d.typ, dig.RootCause(err)),
					Fix:   "add what is missing with RegisterDependencies(fx.Provide(…)) or fx.Supply(…)",
				})
			}
		}
	}
	return mistakes
}
