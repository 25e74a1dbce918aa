package hostbuilder

import (
	"crypto/tls"

	"github.com/nijn/nijn/internal/config/settings"
)

// WithURLFile is [Builder.WithURL] with the URLs in a file, one to a line or with commas.
// It is read again for each connection.
func (b *Builder) WithURLFile(path string) *Builder {
	return b.set("WithURLFile", texts{settings.URLFile: path})
}

// WithUsernameFile takes the user from a file, which is read again for each connection.
func (b *Builder) WithUsernameFile(path string) *Builder {
	return b.set("WithUsernameFile", texts{settings.UsernameFile: path})
}

// WithPasswordFile takes the password or an OAuth 2 token from a file. It can
// be renewed in place: open connections get the new one too.
func (b *Builder) WithPasswordFile(path string) *Builder {
	return b.set("WithPasswordFile", texts{settings.PasswordFile: path})
}

// WithTLS turns TLS on, with a copy of config; nil trusts the system's CAs.
// Like the other TLS calls, it makes 5671 the default port, and makes an
// amqp:// URL a mistake.
func (b *Builder) WithTLS(config *tls.Config) *Builder {
	b.tls = config.Clone()
	return b.set("WithTLS", texts{settings.TLS: "true"})
}

// WithTLSCAFile turns TLS on, and trusts only the CAs in a PEM file.
func (b *Builder) WithTLSCAFile(path string) *Builder {
	return b.set("WithTLSCAFile", texts{settings.TLS: "true", settings.TLSCAFile: path})
}

// WithTLSCertFiles turns TLS on, with a client certificate and its key from PEM
// files. They are read again for each connection, so they can be renewed in place.
func (b *Builder) WithTLSCertFiles(certPath, keyPath string) *Builder {
	return b.set("WithTLSCertFiles", texts{settings.TLS: "true", settings.TLSCertFile: certPath, settings.TLSKeyFile: keyPath})
}

// WithTLSServerName turns TLS on, and sets the name that the broker's
// certificate must bear. The default is the host in the address.
func (b *Builder) WithTLSServerName(name string) *Builder {
	return b.set("WithTLSServerName", texts{settings.TLS: "true", settings.TLSServerName: name})
}
