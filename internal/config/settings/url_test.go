package settings

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	const two = "amqps://u:p@a/v?heartbeat=5,amqps://u:p@b/v?heartbeat=5"
	for _, tc := range []struct {
		name string
		vars env
		code []Layer
		want string
	}{
		{"no bare names", env{"HOSTNAME": "pod", "PORT": "80", "USERNAME": "me", "URL": "x"}, nil, "amqp://guest:guest@localhost:5672/%2F"},
		{"decimal port", env{"NIJN_HOSTNAME": " h\r", "NIJN_PORT": "05672"}, nil, "amqp://guest:guest@h:5672/%2F"},
		{"host and port", env{"NIJN_HOSTNAME": "h:1"}, nil, "amqp://guest:guest@h:1/%2F"},
		{"the same port twice", env{"NIJN_HOSTNAME": "h:1", "NIJN_PORT": "1"}, nil, "amqp://guest:guest@h:1/%2F"},
		{"IPv6", env{"NIJN_HOSTNAME": "::1"}, nil, "amqp://guest:guest@[::1]:5672/%2F"},
		{"IPv6 in brackets", env{"NIJN_HOSTNAME": "[::1]"}, nil, "amqp://guest:guest@[::1]:5672/%2F"},
		{"IPv6 zone and port", env{"NIJN_HOSTNAME": "[fe80::1%eth0]:1"}, nil, "amqp://guest:guest@[fe80::1%25eth0]:1/%2F"},
		{"any character", env{"NIJN_PASSWORD": " p@/#% \r\n", "NIJN_VHOST": "/a b+@?"}, nil, "amqp://guest:%20p%40%2F%23%25%20@localhost:5672/%2Fa%20b%2B%40%3F"},
		{"URL as typed", env{"NIJN_URL": " AMQPS://h/\r"}, nil, "amqps://guest:guest@h:5671/%2F"},
		{"commas", env{"NIJN_URL": "amqp://u:a,b@h/v , Amqp://[::1]:1,"}, nil, "amqp://u:a,b@h:5672/v amqp://guest:guest@[::1]:1/%2F"},
		{"URL replaces the row", env{"NIJN_URL": "amqp://h", "NIJN_PORT": "x", "NIJN_USERNAME": "u"}, nil, "amqp://guest:guest@h:5672/%2F"},
		{"address over URL", env{"NIJN_URL": two}, []Layer{code(Hostname, "c"), code(Port, "1")}, "amqps://u:p@c:1/v?heartbeat=5"},
		{"login over URL", env{"NIJN_URL": two}, []Layer{code(Username, "x"), code(Password, "")}, "amqps://x:@a:5671/v?heartbeat=5 amqps://x:@b:5671/v?heartbeat=5"},
		{"URL over row", env{"NIJN_PASSWORD": "p", "NIJN_VHOST": "v"}, []Layer{code(URL, "amqp://h")}, "amqp://guest:guest@h:5672/%2F"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s, _, mistakes := load(t, tc.vars, tc.code...)
			if got := strings.Join(s.URLs(), " "); got != tc.want || mistakes != nil {
				t.Errorf("%q gives %s, %v; want %s", tc.vars, got, mistakes.Err(), tc.want)
			}
		})
	}
}

// FuzzURL pastes a URL with an unescaped password into every setting.
func FuzzURL(f *testing.F) {
	for _, seed := range []string{"", ",", "/", "?", "#", "@", "%", "%41", " ", "@[", "\n", "@h/", ":1/"} {
		f.Add(seed, "h/v")
		f.Add(seed, "[::1]:1/?heartbeat=1,amqps://b")
	}
	f.Fuzz(func(t *testing.T, middle, rest string) {
		const mark = "Zq7"
		if strings.Contains(rest, mark) || nextURL.MatchString(middle) {
			return // the mark would be outside any password
		}
		text := "amqp://u:" + mark + middle + mark + "@" + rest
		for _, setting := range all {
			s, notices, mistakes := Resolve(code(setting, text))
			if shown := fmt.Sprintf("%+v %v %v", s, notices, mistakes); strings.Contains(shown, mark) {
				t.Fatalf("%s=%q shows the password: %s", setting.name, text, shown)
			}
			urls := s.URLs()
			again, _, mistakes := Resolve(code(URL, strings.Join(urls, ",")))
			if mistakes != nil || !slices.Equal(again.URLs(), urls) {
				t.Fatalf("%s=%q gives %q, which reads back as %q, %v", setting.name, text, urls, again.URLs(), mistakes.Err())
			}
		}
	})
}

func FuzzPasswordAndVhostSurvive(f *testing.F) {
	f.Add("p@ss/w,amqp://#?% ", "a/b c%2F+é")
	f.Add("\xff\x00", "//..")
	f.Fuzz(func(t *testing.T, password, vhost string) {
		password, vhost = password+".", "/"+vhost[:min(len(vhost), 200)]+"."
		s, _, mistakes := Resolve(code(Password, password), code(Vhost, vhost))
		if mistakes != nil && amqpScheme.MatchString(vhost) {
			return
		}
		u, err := url.Parse(s.URLs()[0])
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := u.User.Password(); got != password || u.Path != "/"+vhost {
			t.Errorf("password %q and vhost %q came out as %q and %q", password, vhost, got, u.Path)
		}
	})
}
