package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func saved(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTLSAndFiles(t *testing.T) {
	for _, tc := range []struct {
		name string
		vars env
		code Layer
		want string
	}{
		{"switch", env{"NIJN_TLS": "True\r"}, nil, "amqps://guest:guest@localhost:5671/%2F"},
		{"off", env{"NIJN_TLS": "0"}, nil, "amqp://guest:guest@localhost:5672/%2F"},
		{"own port", env{"NIJN_TLS": "on", "NIJN_PORT": "5672"}, nil, "amqps://guest:guest@localhost:5672/%2F"},
		{"a CA turns it on", env{"NIJN_TLS_CA_FILE": "a b"}, nil, "amqps://guest:guest@localhost:5671/%2F?cacertfile=a+b"},
		{"outlives a URL", env{"NIJN_TLS_SERVER_NAME": "n"}, code(URL, "amqps://h?heartbeat=1"), "amqps://guest:guest@h:5671/%2F?heartbeat=1&server_name_indication=n"},
		{"password file", env{"NIJN_PASSWORD_FILE": saved(t, "\ufeff p \r\n\r\n")}, nil, "amqp://guest:%20p%20@localhost:5672/%2F"},
		{"code over file", env{"NIJN_USERNAME_FILE": saved(t, "u")}, code(Username, "c"), "amqp://c:guest@localhost:5672/%2F"},
		{"URL to a line", env{"NIJN_URL_FILE": saved(t, "amqp://a\r\namqp://b\r\n")}, nil, "amqp://guest:guest@a:5672/%2F amqp://guest:guest@b:5672/%2F"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s, _, mistakes := load(t, tc.vars, tc.code)
			if got := strings.Join(s.URLs(), " "); got != tc.want || mistakes != nil {
				t.Errorf("%q gives %s, %v; want %s", tc.vars, got, mistakes.Err(), tc.want)
			}
		})
	}
}

func TestTLSAndFileMistakes(t *testing.T) {
	for _, tc := range []struct {
		vars env
		want string
	}{
		{env{"NIJN_TLS": "maybe"}, "true or false"},
		{env{"NIJN_TLS": "true", "NIJN_URL": "amqps://a,amqp://u:s3cret@b"}, "the address is plain"},
		{env{"NIJN_TLS_CA_FILE": "ca", "NIJN_URL": "amqp://a"}, "the address is plain"},
		{env{"NIJN_TLS_CA_FILE": "ca", "NIJN_TLS": "false"}, "the address is plain"},
		{env{"NIJN_TLS": "false", "NIJN_URL": "amqps://a"}, "turns TLS off"},
		{env{"NIJN_TLS_CA_FILE": "ca", "NIJN_URL": "amqps://a?cacertfile=b"}, "another value"},
		{env{"NIJN_TLS_KEY_FILE": "-----BEGIN PRIVATE KEY-----\ns3cret"}, "save it in a file"},
		{env{"NIJN_PASSWORD_FILE": "s3cret"}, "cannot be read"},
		{env{"NIJN_PASSWORD_FILE": t.TempDir()}, "directory"},
		{env{"NIJN_PASSWORD_FILE": saved(t, "\ufeff\n")}, "is empty"},
		{env{"NIJN_PASSWORD_FILE": saved(t, "\xff\xfep\x00")}, "UTF-16"},
		{env{"NIJN_PASSWORD_FILE": saved(t, strings.Repeat("s3cret", 11000))}, "larger than 64 KiB"},
		{env{"NIJN_PASSWORD_FILE": saved(t, "s3cret"), "NIJN_PASSWORD": "s3cret"}, "NIJN_PASSWORD is set too"},
		{env{"NIJN_URL_FILE": saved(t, "s3cret")}, "NIJN_URL_FILE: the URL does not start"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, _, mistakes := load(t, tc.vars)
			if err := mistakes.Err(); err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%q gives %v, want %q and no secret", tc.vars, err, tc.want)
			}
		})
	}
}
