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

// ACME is a certificate authority that certifies the public URL's host, and those of branded hubs.
type ACME struct {
	Directory string // its URL
	Email     string
	Cache     string // the folder for the account's key and the certificates
}

// certificates are the part that TLS has in a Server.
type certificates struct {
	config *tls.Config
	// answering adds the answers to an authority's challenges to a handler.
	answering func(http.Handler) http.Handler
}

func newCertificates(cfg TLS, publicURL string, branded func(host string) bool, log *slog.Logger) (certificates, error) {
	// HTTP/1.1 alone: a stream costs little only because it takes over its connection, which HTTP/2 does not allow.
	c := certificates{&tls.Config{NextProtos: []string{"http/1.1"}}, func(h http.Handler) http.Handler { return h }}
	if len(cfg.Listen) == 0 {
		return c, nil
	}
	if cfg.ACME.Directory == "" {
		files := &certificateFiles{paths: [2]string{cfg.CertFile, cfg.KeyFile}, log: log}
		c.config.GetCertificate = files.get
		if _, err := files.refresh(); err != nil {
			return c, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		return c, nil
	}
	public, err := url.Parse(publicURL)
	if err != nil {
		return c, fmt.Errorf("--public-url: %w", err)
	}
	allowed := autocert.HostWhitelist(public.Hostname())
	manager := &autocert.Manager{
		Prompt: autocert.AcceptTOS, Email: cfg.ACME.Email, Cache: autocert.DirCache(cfg.ACME.Cache),
		Client: &acme.Client{DirectoryURL: cfg.ACME.Directory},
		// An HTTP challenge's Host can have a port.
		HostPolicy: func(ctx context.Context, host string) error {
			if branded(host) {
				return nil
			}
			return allowed(ctx, (&url.URL{Host: host}).Hostname())
		},
	}
	c.answering, c.config.NextProtos = manager.HTTPHandler, append(c.config.NextProtos, acme.ALPNProto)
	c.config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		hello.ServerName = cmp.Or(hello.ServerName, public.Hostname()) // old clients name no host
		return manager.GetCertificate(hello)
	}
	return c, nil
}

// certificateFiles looks at its files at each handshake, which costs far more than that.
type certificateFiles struct {
	paths [2]string
	log   *slog.Logger

	mu      sync.Mutex
	seen    [2]time.Time
	tried   time.Time
	failing bool
	current *tls.Certificate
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

// refresh reads the files if they have changed. After a failure it also does so once a minute, since mending their
// permissions does not change them.
func (f *certificateFiles) refresh() (loaded bool, err error) {
	var modified [2]time.Time
	for i, path := range f.paths {
		if info, err := os.Stat(path); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if f.current != nil && modified == f.seen && (!f.failing || time.Since(f.tried) < time.Minute) {
		return false, nil
	}
	certificate, err := tls.LoadX509KeyPair(f.paths[0], f.paths[1])
	if f.seen, f.tried, f.failing = modified, time.Now(), err != nil; err != nil {
		return false, err
	}
	f.current = &certificate
	return true, nil
}
