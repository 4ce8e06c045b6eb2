package outbound

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
)

const (
	siteName  = "127.0.0.1.test"
	otherName = "127.0.0.1_other.test"
	year      = 365 * 24 * time.Hour
)

// A credential is a certificate with its key and its issuer.
type credential struct {
	cert   *x509.Certificate
	key    *ecdsa.PrivateKey
	issuer *credential
}

// issue makes a certificate for a name, or for an authority if the name is empty. A nil credential issues a root.
func (c *credential) issue(t testing.TB, name string, life time.Duration) *credential {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, NotBefore: testStart.Add(-time.Hour), NotAfter: testStart.Add(life)}
	if name == "" {
		template.IsCA, template.BasicConstraintsValid, template.KeyUsage = true, true, x509.KeyUsageCertSign
	} else {
		template.DNSNames = []string{name}
	}
	signer := c
	if c == nil {
		signer = &credential{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.cert, key.Public(), signer.key)
	if err != nil {
		t.Fatal(err)
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		t.Fatal(err)
	}
	return &credential{cert, key, c}
}

func newRoot(t testing.TB, life time.Duration) *credential {
	return (*credential)(nil).issue(t, "", life)
}

// chain is what a server sends: its certificate and the issuers below the root.
func (c *credential) chain() *tls.Certificate {
	chain := &tls.Certificate{PrivateKey: c.key}
	for ; c.issuer != nil; c = c.issuer {
		chain.Certificate = append(chain.Certificate, c.cert.Raw)
	}
	return chain
}

// trust returns a client's settings that trust a root, and the count of the chains that were verified against it.
func (c *credential) trust() (*tls.Config, *atomic.Int64) {
	roots, verifications := x509.NewCertPool(), new(atomic.Int64)
	roots.AddCertWithConstraint(c.cert, func([]*x509.Certificate) error {
		verifications.Add(1)
		return nil
	})
	return &tls.Config{RootCAs: roots}, verifications
}

// A securePeer closes each connection after one answer, which says whether the session was resumed.
type securePeer struct {
	port  string
	chain atomic.Pointer[tls.Certificate]
}

func newSecurePeer(t *testing.T, cfg *tls.Config, chain *tls.Certificate) *securePeer {
	p := new(securePeer)
	p.chain.Store(chain)
	cfg.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.chain.Load(), nil }
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, "resumed=", r.TLS.DidResume)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = cfg
	server.StartTLS()
	server.TLS.Certificates = nil // or httptest's own would go to clients that send no name
	t.Cleanup(server.Close)
	_, p.port, _ = net.SplitHostPort(server.Listener.Addr().String())
	return p
}

func (p *securePeer) url(name string) string { return "https://" + name + ":" + p.port }

func wantBody(t *testing.T, c *Client, url, want string) {
	t.Helper()
	if got, err := fetch(t, c, url); err != nil || got != want {
		t.Fatalf("got %.200q, %v; want %.200q", got, err, want)
	}
}

// eachTLSMode runs a test with full and with resumed handshakes, in both versions of TLS.
func eachTLSMode(t *testing.T, test func(t *testing.T, server *tls.Config)) {
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for _, tickets := range []bool{false, true} {
			t.Run(fmt.Sprint(tls.VersionName(version), " tickets=", tickets), func(t *testing.T) {
				test(t, &tls.Config{MaxVersion: version, SessionTicketsDisabled: !tickets})
			})
		}
	}
}

// warmClient returns a client that has verified the peer's chain once, and has since made a handshake without that.
func warmClient(t *testing.T, root *credential, p *securePeer, server *tls.Config) (*Client, *clock, *atomic.Int64) {
	t.Helper()
	trust, verifications := root.trust()
	now := new(clock)
	c := newClient(t, Config{TLS: trust, Now: now.now})
	wantBody(t, c, p.url(siteName), "resumed=false")
	wantBody(t, c, p.url(siteName), fmt.Sprint("resumed=", !server.SessionTicketsDisabled))
	if n := verifications.Load(); n != 1 {
		t.Fatalf("two handshakes verified the chain %d times, want once", n)
	}
	return c, now, verifications
}

func TestVerifiedChainHoldsOnlyForItsName(t *testing.T) {
	eachTLSMode(t, func(t *testing.T, server *tls.Config) {
		root := newRoot(t, year)
		p := newSecurePeer(t, server, root.issue(t, "", year).issue(t, siteName, year).chain())
		c, _, _ := warmClient(t, root, p, server)
		for _, name := range []string{otherName, "127.0.0.1"} {
			for range 2 { // a failure is not remembered as a success
				_, err := fetch(t, c, p.url(name))
				wantFailure(t, err, cloud.CauseTLS, "another name")
			}
		}
	})
}

func TestVerifiedChainHoldsOnlyForItsCertificates(t *testing.T) {
	eachTLSMode(t, func(t *testing.T, server *tls.Config) {
		root := newRoot(t, year)
		issuer := root.issue(t, "", year)
		leaf := issuer.issue(t, siteName, year)
		c, _, _ := warmClient(t, root, newSecurePeer(t, server, leaf.chain()), server)

		stranger := newRoot(t, year).issue(t, "", year).issue(t, siteName, year)
		for name, test := range map[string]struct {
			key    *ecdsa.PrivateKey
			certs  [][]byte
			detail string
		}{
			"another authority":              {stranger.key, stranger.chain().Certificate, "known authority"},
			"another leaf, the known issuer": {stranger.key, [][]byte{stranger.cert.Raw, issuer.cert.Raw}, "known authority"},
			"the known chain behind another": {stranger.key, [][]byte{stranger.cert.Raw, leaf.cert.Raw, issuer.cert.Raw}, "known authority"},
			"the known leaf alone":           {leaf.key, [][]byte{leaf.cert.Raw}, "known authority"},
			"the known chain, another key":   {stranger.key, leaf.chain().Certificate, "handshake failed"},
		} {
			t.Run(name, func(t *testing.T) {
				impostor := newSecurePeer(t, &tls.Config{MaxVersion: server.MaxVersion}, &tls.Certificate{PrivateKey: test.key, Certificate: test.certs})
				_, err := fetch(t, c, impostor.url(siteName))
				wantFailure(t, err, cloud.CauseTLS, test.detail)
			})
		}
	})
}

func TestVerifiedChainEndsWithItsFirstCertificate(t *testing.T) {
	for name, lives := range map[string][3]time.Duration{
		"root": {time.Hour, year, year}, "issuer": {year, time.Hour, year}, "leaf": {year, year, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			eachTLSMode(t, func(t *testing.T, server *tls.Config) {
				root := newRoot(t, lives[0])
				p := newSecurePeer(t, server, root.issue(t, "", lives[1]).issue(t, siteName, lives[2]).chain())
				c, now, _ := warmClient(t, root, p, server)
				now.advance(time.Hour + time.Second)
				_, err := fetch(t, c, p.url(siteName))
				if err == nil || cloud.AsFailure(err).Cause != cloud.CauseTLS {
					t.Errorf("got %v, want a failure of TLS", err)
				}
			})
		})
	}
}

func TestRenewedChainIsAcceptedAtOnceWhenTheOldHasExpired(t *testing.T) {
	eachTLSMode(t, func(t *testing.T, server *tls.Config) {
		root := newRoot(t, year)
		p := newSecurePeer(t, server, root.issue(t, "", time.Hour).issue(t, siteName, year).chain())
		c, now, _ := warmClient(t, root, p, server)
		p.chain.Store(root.issue(t, "", year).issue(t, siteName, year).chain())
		now.advance(2 * time.Hour)
		wantBody(t, c, p.url(siteName), "resumed=false")
	})
}

func TestVerifiedChainIsVerifiedAgainAfterADay(t *testing.T) {
	eachTLSMode(t, func(t *testing.T, server *tls.Config) {
		root := newRoot(t, year)
		p := newSecurePeer(t, server, root.issue(t, "", year).issue(t, siteName, year).chain())
		c, now, verifications := warmClient(t, root, p, server)
		for i, want := range []int64{1, 1, 2} { // use does not lengthen the day
			now.advance(8 * time.Hour)
			if _, err := fetch(t, c, p.url(siteName)); err != nil || verifications.Load() != want {
				t.Errorf("after %d hours: %d verifications, %v; want %d", 8*(i+1), verifications.Load(), err, want)
			}
		}
	})
}

func TestVerifiedChainDoesNotHoldBeforeItWasVerified(t *testing.T) {
	eachTLSMode(t, func(t *testing.T, server *tls.Config) {
		root := newRoot(t, year)
		p := newSecurePeer(t, server, root.issue(t, siteName, year).chain())
		c, now, _ := warmClient(t, root, p, server)
		now.advance(-2 * time.Hour)
		_, err := fetch(t, c, p.url(siteName))
		wantFailure(t, err, cloud.CauseTLS, "not valid")
	})
}

func TestHandshakesKeepGosDefaults(t *testing.T) {
	root := newRoot(t, year)
	chain := root.issue(t, siteName, year).chain()
	server := &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519MLKEM768}, MinVersion: tls.VersionTLS13}
	c, _, _ := warmClient(t, root, newSecurePeer(t, server, chain), server)

	old := newSecurePeer(t, &tls.Config{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}, chain)
	_, err := fetch(t, c, old.url(siteName))
	wantFailure(t, err, cloud.CauseTLS, "handshake failed")
}
