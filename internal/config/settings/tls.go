package settings

import (
	"net/url"
	"strings"

	"github.com/nijn/nijn/internal/mistake"
)

// tlsOption makes a setting that reaches the driver as an option of each URL.
func tlsOption(name, option string) *Setting {
	return define(&Setting{name: name, role: security, secret: true, option: option, apply: checkOption})
}

func checkOption(_ *Settings, text string) *fault {
	if strings.Contains(text, "-----BEGIN") {
		return &fault{"the value is a certificate or key itself", "save it in a file, and give the file's path"}
	}
	return nil
}

func parseSwitch(text string) (bool, *fault) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, &fault{"the value is neither true nor false", "write true or false"}
}

// secure lays the TLS settings over the finished addresses. A URL does not
// replace them, so that none can turn TLS off unnoticed.
func (s *Settings) secure(chosen Layer) mistake.List {
	var mistakes mistake.List
	for _, setting := range all {
		v, ok := chosen[setting]
		for i := 0; ok && i < len(s.brokers); i++ {
			if f := s.brokers[i].secure(setting, v.text.reveal(), s.tls); f != nil {
				mistakes.Add(mistake.Mistake{Where: v.where, Cause: f.cause, Fix: f.fix})
				break
			}
		}
	}
	return mistakes
}

func (b *broker) secure(setting *Setting, text string, on bool) *fault {
	want := "amqps"
	if setting == TLS && !on {
		want = "amqp"
	}
	switch {
	case b.scheme == "":
		b.scheme = want
	case b.scheme == want:
	case want == "amqp":
		return &fault{"it turns TLS off, but the URL starts with amqps://", "drop this setting, or write amqp://"}
	default:
		return &fault{
			"it is for TLS, but the address is plain: an amqp:// URL, or NIJN_TLS is false",
			"write amqps:// in every URL and leave NIJN_TLS out, or drop this setting",
		}
	}
	if setting.option == "" {
		return nil
	}
	query, _ := url.ParseQuery(b.query.reveal()) // parseURL has checked it
	if query.Has(setting.option) && query.Get(setting.option) != text {
		return &fault{"the URL's " + setting.option + " option gives another value", "keep one of the two"}
	}
	query.Set(setting.option, text)
	b.query = hide(query.Encode())
	return nil
}
