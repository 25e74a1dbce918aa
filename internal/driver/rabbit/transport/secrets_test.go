package transport

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
)

func TestRenewedURLs(t *testing.T) {
	for _, tc := range []struct {
		name, url       string
		err             error
		password, warns string
	}{
		{"a new password", "amqp://u:s3cret@rabbit.test/shop", nil, "s3cret", ""},
		{"an unreadable file", "", errors.New("the file is empty"), "old", "the file is empty"},
		{"a bad option", "amqp://u:s3cret@rabbit.test/shop?hartbeat=1", nil, "old", "no option"},
		{"another vhost", "amqp://u:s3cret@rabbit.test/other", nil, "old", "takes a restart"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var log strings.Builder
			b, err := New(Config{
				URLs: []string{"amqp://u:old@rabbit.test/shop"}, Logger: slog.New(slog.NewTextHandler(&log, nil)),
				RenewURLs: func() ([]string, error) { return []string{tc.url}, tc.err },
			})
			if err != nil {
				t.Fatal(err)
			}
			defer b.Close()
			b.addresses.current()
			if got := b.addresses.current()[0].uri.Password; got != tc.password {
				t.Errorf("the password is %q, want %q", got, tc.password)
			}
			if text := log.String(); !strings.Contains(text, tc.warns) || strings.Count(text, "\n") != min(len(tc.warns), 1) || strings.Contains(text, "s3cret") {
				t.Errorf("the log is %q, want %q once and no password", text, tc.warns)
			}
		})
	}
}
