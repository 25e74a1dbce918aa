package rabbittest

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v, want it to contain %q", err, want)
	}
}

func TestNodeKeepsDataUntilStop(t *testing.T) {
	ctx := t.Context()
	n := New(t, Options{Config: "cluster_name = burrow"})
	var cluster struct{ Name string }
	if err := n.API(ctx, http.MethodGet, "cluster-name", nil, &cluster); err != nil || cluster.Name != "burrow" {
		t.Errorf("cluster name = %q, %v, want the configured burrow", cluster.Name, err)
	}
	if err := n.API(ctx, http.MethodPut, "/api/queues/%2F/kept", map[string]bool{"durable": true}, nil); err != nil {
		t.Fatal(err)
	}
	// Only a clean shutdown is sure to write the queue to disk on every version.
	if err := n.Restart(ctx); err != nil {
		t.Fatal(err)
	}

	n.Kill()
	if accepts(n.layout.AMQP)(ctx) == nil {
		t.Error("AMQP port is open after Kill")
	}
	if err := n.Restart(ctx); err != nil {
		t.Fatal(err)
	}
	if out, err := n.Ctl(ctx, "list_queues", "name"); err != nil || !strings.Contains(out, "kept") {
		t.Errorf("queues after Restart = %q, %v, want kept", out, err)
	}

	if err := n.Stop(); err != nil {
		t.Fatal(err)
	}
	for _, port := range []int{n.layout.AMQP, n.layout.Management, n.layout.Distribution, n.layout.EPMD} {
		if accepts(port)(ctx) == nil {
			t.Errorf("port %d of %s is open after Stop", port, n.Describe())
		}
	}
	if _, err := os.Stat(n.layout.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("directory after Stop: error = %v, want it gone", err)
	}
	wantError(t, n.Restart(ctx), "use Kill instead")
}

func TestVhostLastsForOneTest(t *testing.T) {
	var vhost string
	t.Run("guest may use it", func(t *testing.T) {
		vhost = path.Base(URL(t))
		var may struct{ Configure, Write, Read string }
		err := Shared(t).API(t.Context(), http.MethodGet, "permissions/"+vhost+"/guest", nil, &may)
		if err != nil || may.Configure != ".*" || may.Write != ".*" || may.Read != ".*" {
			t.Errorf("permissions = %+v, %v, want all", may, err)
		}
	})
	wantError(t, Shared(t).API(t.Context(), http.MethodGet, "vhosts/"+vhost, nil, nil), "404")
}

func TestSharedNodeCannotBeDisturbed(t *testing.T) {
	n := Shared(t)
	wantError(t, n.Stop(), "call rabbittest.New")
	wantError(t, n.Restart(t.Context()), "call rabbittest.New")
	defer func() {
		err, _ := recover().(error)
		wantError(t, err, "call rabbittest.New")
	}()
	n.Kill()
}

func TestFailuresNameTheCause(t *testing.T) {
	t.Run("port in use", func(t *testing.T) {
		_, err := Start(t.Context(), Options{Port: Shared(t).layout.AMQP})
		wantError(t, err, "pick another")
	})
	t.Run("bad config", func(t *testing.T) {
		_, err := Start(t.Context(), Options{Config: "no_such_setting = 1"})
		wantError(t, err, "no_such_setting")
	})
	t.Run("missing server", func(t *testing.T) {
		t.Setenv(serverVariable, filepath.Join(t.TempDir(), "missing"))
		_, err := Start(t.Context(), Options{})
		wantError(t, err, serverVariable)
	})
	t.Run("bad description", func(t *testing.T) {
		_, err := attach("localhost")
		wantError(t, err, "unset it")
	})
}
