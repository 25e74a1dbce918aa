package host_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"testing"

	"go.uber.org/fx"

	"github.com/nijn/nijn/bus"
	"github.com/nijn/nijn/host"
	"github.com/nijn/nijn/host/hostbuilder"
	"github.com/nijn/nijn/internal/dev/hosttest"
	"github.com/nijn/nijn/internal/dev/rabbittest"
	"github.com/nijn/nijn/listener"
	"github.com/nijn/nijn/publisher"
	"github.com/nijn/nijn/testbus"
)

type (
	store  struct{ name string }
	absent struct{}

	injectedParams struct {
		fx.In
		Replica *store  `name:"replica"`
		Absent  *absent `optional:"true"`
	}
	injected struct {
		_         listener.Command[echo]
		Store     *store               `inject:""`
		Replica   *store               `inject:"replica"`
		Log       *slog.Logger         `inject:""`
		Publisher *publisher.Publisher `inject:""`
		given     string
	}
)

func newInjected(s *store, in injectedParams) (injected, error) {
	return injected{given: s.name + " " + in.Replica.name}, nil
}

func (l *injected) Echo(echo) string {
	l.Log.Info("from the listener")
	return fmt.Sprint(l.given, " ", l.Store.name, " ", l.Replica.name, " ", l.Publisher != nil)
}

func injecting(options ...fx.Option) *hostbuilder.Builder {
	return hostbuilder.New().AddListeners(listener.OfFunc(newInjected)).RegisterDependencies(
		fx.Supply(&store{"main"}, fx.Annotated{Name: "replica", Target: &store{"replica"}})).RegisterDependencies(options...)
}

func ask(t *testing.T, p *publisher.Publisher) string {
	t.Helper()
	got, err := publisher.Send(t.Context(), p, echo{})
	hosttest.Must(t, err)
	return got
}

func TestInjection(t *testing.T) {
	hosttest.OnEachBus(t, func(t *testing.T, e *hosttest.Env) {
		for want, option := range map[string]fx.Option{
			"main replica main replica true":   fx.Options(),
			"fake replica fake replica true":   fx.Replace(&store{"fake"}),
			"main+ replica main+ replica true": fx.Decorate(func(s *store) *store { return &store{s.name + "+"} }),
		} {
			h := e.Start(injecting(option))
			hosttest.Equal(t, "dependencies", ask(t, h.Publisher()), want)
			hosttest.Must(t, h.Close())
		}
		e.Log.Await("from the listener")
	})
}

func TestALoggerFromTheDependencies(t *testing.T) {
	for name, option := range map[string]func(*slog.Logger) fx.Option{
		"supplied":    func(l *slog.Logger) fx.Option { return fx.Supply(l) },
		"in a module": func(l *slog.Logger) fx.Option { return fx.Module("logs", fx.Provide(func() *slog.Logger { return l })) },
		"replaced":    func(l *slog.Logger) fx.Option { return fx.Replace(l) },
	} {
		t.Run(name, func(t *testing.T) {
			log, invoked := hosttest.NewLog(t), 0
			h, err := injecting(option(log.Logger), fx.Invoke(func() { invoked++ })).WithBus(testbus.New()).Start()
			hosttest.Must(t, err)
			ask(t, h.Publisher())
			hosttest.Must(t, h.Close())
			log.Await("msg=listening")
			log.Await("from the listener")
			hosttest.Equal(t, "invocations", invoked, 1)
		})
	}
}

type (
	lasting struct {
		_    listener.Command[echo]
		seen int
	}
	fleeting struct {
		_    listener.Command[echo] `scope:"message"`
		seen int
	}
)

func (l *lasting) Echo(echo) string  { l.seen++; return strconv.Itoa(l.seen) }
func (l *fleeting) Echo(echo) string { l.seen++; return strconv.Itoa(l.seen) }

func TestScope(t *testing.T) {
	for want, definition := range map[string]listener.Definition{"12": listener.Of[lasting](), "11": listener.Of[fleeting]()} {
		p := hosttest.InMemory(t).Start(hostbuilder.New().AddListeners(definition)).Publisher()
		hosttest.Equal(t, "messages seen by the instance", ask(t, p)+ask(t, p), want)
	}
	h := hosttest.InMemory(t).Start(hostbuilder.New().AddListeners(listener.OfFunc(func() (*fleeting, error) { return nil, errBroken })))
	_, err := publisher.Send(t.Context(), h.Publisher(), echo{})
	hosttest.Mentions(t, err, "constructor of host_test.fleeting", "it is broken")
}

type sloppy struct {
	_      listener.Queue `queue:"sloppy" prefech:"1"`
	_      listener.Topic[noted]
	Absent *absent `inject:""`
}

func TestMistakes(t *testing.T) {
	with := func(constructor any) *hostbuilder.Builder {
		return hostbuilder.New().AddListeners(listener.OfFunc(constructor))
	}
	logger := fx.Supply(slog.New(slog.DiscardHandler))
	for _, tc := range []struct {
		name    string
		builder *hostbuilder.Builder
		want    []string
	}{
		{"all together", with(newInjected).AddListeners(listener.Of[sloppy]()).WithStartTimeout(-1), []string{
			"WithStartTimeout", `"prefech"`, "listener.Topic[noted]", "host_test.sloppy, field Absent",
			"host_test.injected, constructor parameter 1", "constructor parameter 2", "field Store", "field Replica",
		}},
		{"with a logger of the user's", with(newInjected).RegisterDependencies(logger), []string{"field Store"}},
		{"a dependency's dependency", with(func(*store) *lasting { return nil }).RegisterDependencies(fx.Provide(func(*absent) *store { return nil })),
			[]string{"host_test.lasting", "*host_test.absent"}},
		{"an invoke that fails beside a logger", hostbuilder.New().RegisterDependencies(logger, fx.Invoke(func(*absent) {})),
			[]string{"missing type: *host_test.absent"}},
		{"a failed constructor", with(func() (*lasting, error) { return nil, errBroken }), []string{"host_test.lasting", "it is broken"}},
		{"a nil listener", with(func() *lasting { return nil }), []string{"host_test.lasting", "returned nil"}},
		{"hooks for each message", with(func(fx.Lifecycle) *fleeting { return nil }), []string{"host_test.fleeting", "fx.Lifecycle"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			b := testbus.New()
			_, err := tc.builder.WithBus(b).Start()
			hosttest.Mentions(t, err, tc.want...)
			hosttest.Equal(t, "queues declared", len(b.Queues()), 0)
		})
	}
}

func TestModule(t *testing.T) {
	t.Parallel()
	for name, builder := range map[string]func(*testing.T, *hostbuilder.Builder) *hostbuilder.Builder{
		"testbus":  func(_ *testing.T, b *hostbuilder.Builder) *hostbuilder.Builder { return b.WithBus(testbus.New()) },
		"rabbitmq": func(t *testing.T, b *hostbuilder.Builder) *hostbuilder.Builder { return b.WithURL(rabbittest.URL(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			s, log := newSpy(t, nil), hosttest.NewLog(t)
			var h *host.MicroserviceHost
			// A component of the user's can publish at both ends of its life, when no listener runs.
			component := fx.Invoke(func(lc fx.Lifecycle, p *publisher.Publisher) {
				hook := func(ctx context.Context) error {
					hosttest.Equal(t, "listening", h.Health() == nil, false)
					return p.Publish(ctx, noted{Text: "hook"})
				}
				lc.Append(fx.StartStopHook(hook, hook))
			})
			app := fx.New(fx.NopLogger, fx.Supply(log.Logger), component, builder(t, serve[single](s)).Module(), fx.Populate(&h))
			hosttest.Must(t, app.Start(t.Context()))
			s.expect("single:hook")
			hosttest.Must(t, h.Health())
			hosttest.Mentions(t, h.StartListening(t.Context()), "start the app")
			hosttest.Must(t, app.Stop(t.Context()))
			s.expectNoMore()
			log.Await("msg=listening", "queue=single")
			hosttest.Equal(t, "its own bus is closed", errors.Is(h.Publisher().Publish(t.Context(), noted{}), bus.ErrClosed), name == "rabbitmq")
		})
	}
}

func TestModuleWithoutALogger(t *testing.T) {
	var p *publisher.Publisher
	log := hosttest.NewLog(t)
	app := fx.New(fx.NopLogger, injecting().WithBus(testbus.New()).WithLogger(log.Logger).Module(), fx.Populate(&p))
	hosttest.Must(t, app.Start(t.Context()))
	ask(t, p)
	hosttest.Must(t, app.Stop(t.Context()))
	log.Await("from the listener")
}

func TestModuleMistakes(t *testing.T) {
	module := func(d listener.Definition) error {
		return fx.New(fx.NopLogger, hostbuilder.New().AddListeners(d).WithBus(testbus.New()).Module()).Err()
	}
	hosttest.Mentions(t, module(listener.Of[single]()), "host_test.single", "*host_test.spy")
	hosttest.Mentions(t, module(listener.Of[sloppy]()), "host_test.sloppy", `"prefech"`)
}
