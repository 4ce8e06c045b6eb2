package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"
)

// TLS says where to serve HTTPS, and with which certificate: that in CertFile and KeyFile, or else one from ACME.
type TLS struct {
	Listen            []string
	CertFile, KeyFile string
	ACME              ACME
}

// ACME names the authority that issues certificates for the public URL's host, and for the hosts of branded hubs.
type ACME struct {
	Directory string // its URL
	Email     string
	Cache     string // the folder for the account's key and the certificates
}

// A tlsSetup is what a Server needs in order to serve HTTPS.
type tlsSetup struct {
	config *tls.Config
	acme   *autocert.Manager // nil unless the certificates come from ACME
}

// newTLSSetup chooses where certificates come from: files, ACME, or nowhere if HTTPS is off.
func newTLSSetup(cfg TLS, publicURL string, isBrandedHub func(host string) bool, log *slog.Logger) (tlsSetup, error) {
	// Only HTTP/1.1 is offered. A stream is cheap because it takes over its connection, which HTTP/2 does not allow.
	setup := tlsSetup{config: &tls.Config{NextProtos: []string{"http/1.1"}}}
	if len(cfg.Listen) == 0 {
		return setup, nil
	}
	if cfg.ACME.Directory == "" {
		files := &certificateFiles{paths: [2]string{cfg.CertFile, cfg.KeyFile}, log: log}
		if _, err := files.refresh(); err != nil {
			return tlsSetup{}, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		setup.config.GetCertificate = files.get
		return setup, nil
	}
	public, err := url.Parse(publicURL)
	if err != nil {
		return tlsSetup{}, fmt.Errorf("--public-url: %w", err)
	}
	setup.useACME(cfg.ACME, public.Hostname(), isBrandedHub)
	return setup, nil
}

// useACME has the authority issue a certificate when a client first asks for the public host or a branded hub.
func (t *tlsSetup) useACME(cfg ACME, publicHost string, isBrandedHub func(host string) bool) {
	allowPublicHost := autocert.HostWhitelist(publicHost)
	t.acme = &autocert.Manager{
		Prompt: autocert.AcceptTOS,
		Email:  cfg.Email,
		Cache:  autocert.DirCache(cfg.Cache),
		Client: &acme.Client{DirectoryURL: cfg.Directory},
		HostPolicy: func(ctx context.Context, host string) error {
			if isBrandedHub(host) {
				return nil
			}
			// The Host header of an HTTP challenge can include a port.
			return allowPublicHost(ctx, (&url.URL{Host: host}).Hostname())
		},
	}
	t.config.NextProtos = append(t.config.NextProtos, acme.ALPNProto)
	t.config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		hello.ServerName = cmp.Or(hello.ServerName, publicHost) // old clients name no host
		return t.acme.GetCertificate(hello)
	}
}

// withChallenges returns a handler that answers the ACME authority's challenges, and passes all else on to next.
func (t *tlsSetup) withChallenges(next http.Handler) http.Handler {
	if t.acme == nil {
		return next
	}
	return t.acme.HTTPHandler(next)
}

// certificateFiles serves a certificate from disk, and reloads it when its files change. It checks the files at each
// handshake, which is cheap beside the handshake itself.
type certificateFiles struct {
	paths [2]string // of the certificate and the key
	log   *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	// These describe the last attempt to load the files.
	modified [2]time.Time
	triedAt  time.Time
	failed   bool
}

func (f *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// A renewal writes one file and then the other, so for a moment they do not match.
	if loaded, err := f.refresh(); err != nil {
		f.log.Warn("the new certificate can't be used, so the old one stays", "err", err)
	} else if loaded {
		f.log.Info("certificate reloaded")
	}
	return f.current, nil
}

// refresh reads the files if they have changed. After a failure it also reads them once a minute, because fixing their
// permissions does not change their modification times.
func (f *certificateFiles) refresh() (loaded bool, err error) {
	var modified [2]time.Time
	for i, path := range f.paths {
		if info, err := os.Stat(path); err == nil {
			modified[i] = info.ModTime()
		}
	}
	retryDue := f.failed && time.Since(f.triedAt) >= time.Minute
	if f.current != nil && modified == f.modified && !retryDue {
		return false, nil
	}
	certificate, err := tls.LoadX509KeyPair(f.paths[0], f.paths[1])
	f.modified = modified
	f.triedAt = time.Now()
	f.failed = err != nil
	if err != nil {
		return false, err
	}
	f.current = &certificate
	return true, nil
}
