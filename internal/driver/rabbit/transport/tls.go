package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"github.com/nijn/nijn/internal/config/secretfile"
)

const (
	largestPEM = 4 << 20

	caSetting           = "NIJN_TLS_CA_FILE (cacertfile in a URL)"
	certSetting         = "NIJN_TLS_CERT_FILE (certfile in a URL)"
	keySetting          = "NIJN_TLS_KEY_FILE (keyfile in a URL)"
	nameSetting         = "NIJN_TLS_SERVER_NAME (server_name_indication in a URL)"
	certificateSettings = "NIJN_TLS_CERT_FILE and NIJN_TLS_KEY_FILE (certfile and keyfile in a URL)"
)

func (a address) usesTLS() bool { return a.uri.Scheme == "amqps" }

func (a address) hasCertificate() bool { return a.uri.CertFile != "" || holdsCertificate(a.tls) }

func holdsCertificate(c *tls.Config) bool {
	return c != nil && (len(c.Certificates) > 0 || c.GetClientCertificate != nil)
}

// checkTLS finds the mistakes that need no broker to show.
func (a address) checkTLS() error {
	const twice = "the tls.Config and %s both give %s; keep one of the two"
	switch {
	case a.tls != nil && !a.usesTLS():
		return errors.New("a tls.Config is given, but the URL is plain; start it with amqps://")
	case (a.uri.CertFile == "") != (a.uri.KeyFile == ""):
		return errors.New("a client certificate needs its key; set both " + certificateSettings)
	case a.tls == nil:
	case a.tls.RootCAs != nil && a.uri.CACertFile != "":
		return fmt.Errorf(twice, caSetting, "CAs")
	case holdsCertificate(a.tls) && a.uri.CertFile != "":
		return fmt.Errorf(twice, certSetting, "a client certificate")
	case a.tls.ServerName != "" && a.uri.ServerName != "":
		return fmt.Errorf(twice, nameSetting, "a server name")
	}
	_, err := a.tlsConfig()
	return err
}

// tlsConfig reads the files anew each time, so that renewed ones take effect.
func (a address) tlsConfig() (*tls.Config, error) {
	c := cmp.Or(a.tls.Clone(), &tls.Config{})
	c.ServerName = cmp.Or(c.ServerName, a.uri.ServerName, a.uri.Host)
	if a.uri.CACertFile != "" {
		authorities, err := readPEM(a.uri.CACertFile, caSetting)
		if err != nil {
			return nil, err
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("the file in " + caSetting + " holds no certificate; give the CA's certificate in PEM form")
		}
	}
	if a.uri.CertFile != "" {
		chain, chainErr := readPEM(a.uri.CertFile, certSetting)
		key, keyErr := readPEM(a.uri.KeyFile, keySetting)
		if err := cmp.Or(chainErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(chain, key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate is unusable (%w); give a PEM certificate and its unencrypted key in %s", err, certificateSettings)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	return c, nil
}

func readPEM(path, setting string) ([]byte, error) {
	text, err := secretfile.Read(path, largestPEM)
	if err != nil {
		return nil, fmt.Errorf("the file in %s %w; give the path of a PEM file", setting, err)
	}
	return text, nil
}

// secure returns the stream to speak AMQP on.
func (a address) secure(ctx context.Context, raw net.Conn) (net.Conn, error) {
	if !a.usesTLS() {
		return &plainStream{Conn: raw}, nil
	}
	config, err := a.tlsConfig()
	if err != nil {
		return nil, refusal{err}
	}
	stream := tls.Client(raw, config)
	if err := stream.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("the TLS handshake failed: %w", err)
	}
	return stream, nil
}

var errTLSPort = errors.New("the port speaks TLS, but the address is plain; write amqps:// or set NIJN_TLS=true")

// plainStream notices a peer that opens with a TLS alert, which the AMQP client
// would take for a broken frame.
type plainStream struct {
	net.Conn
	begun atomic.Bool
}

func (s *plainStream) Read(p []byte) (int, error) {
	const alertRecord = 21
	n, err := s.Conn.Read(p)
	if n > 0 && !s.begun.Swap(true) && p[0] == alertRecord {
		return 0, refusal{errTLSPort}
	}
	return n, err
}

// tlsFix says how to mend a TLS failure. It is empty for one that may pass.
func (a address) tlsFix(err error) string {
	// crypto/tls exports no type for the alerts that it receives.
	var alert string
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		alert = op.Err.Error()
	}
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return "connect by a name in the broker's certificate, or put that name in " + nameSetting
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "put the CA that signed the broker's certificate in " + caSetting
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "renew the broker's certificate, or check this machine's clock"
	case errors.As(err, new(tls.RecordHeaderError)):
		return "the port does not speak TLS; use the broker's TLS port, usually 5671"
	case alert == "" || strings.Contains(alert, "internal error"):
		return ""
	case !strings.Contains(alert, "certificate"):
		return "check that the broker allows this TLS version and these ciphers, and whether it wants other " + certificateSettings
	case a.hasCertificate():
		return "the broker refused the client certificate; give one that is in date and signed by a CA in its ssl_options.cacertfile"
	}
	return "the broker wants a client certificate; set " + certificateSettings
}
