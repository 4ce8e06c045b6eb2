package outbound

import (
	"context"
	"crypto/fips140"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	// maxVerifiedLife is the longest time for which a chain is trusted without being verified again.
	maxVerifiedLife = 24 * time.Hour
	// maxSessions is far below maxHosts, because a session holds its server's certificates, which take kilobytes, and
	// resuming one spares only a signature check and not the key exchange.
	maxSessions = 2048
)

// The protocols that a handshake offers.
var (
	onlyHTTP1   = []string{"http/1.1"}
	http2AndOne = []string{"h2", "http/1.1"}
)

// A handshaker makes TLS connections with Go's default settings, and remembers which certificates it has verified for
// which name. Verifying a chain costs twice as much as all the rest of a handshake. The server still proves in every
// handshake that it holds the certificate's key, which crypto/tls checks whatever InsecureSkipVerify says.
type handshaker struct {
	base     *tls.Config
	now      func() time.Time
	verified *otter.Cache[chainKey, validity]
	sessions *otter.Cache[string, session]
}

// A chainKey is the SHA-256 of a host name and of all the certificates that its server sent.
type chainKey [sha256.Size]byte

// A validity is the period in which a verification holds, in Unix seconds.
type validity struct{ from, until int64 }

func (v validity) includes(t time.Time) bool { return v.from <= t.Unix() && t.Unix() < v.until }

// A session can be resumed for as long as the verification of its certificates holds.
type session struct {
	state *tls.ClientSessionState
	validity
}

func newHandshaker(base *tls.Config, now func() time.Time) *handshaker {
	if base == nil {
		base = new(tls.Config)
	}
	return &handshaker{
		base:     base,
		now:      now,
		verified: newCache[chainKey, validity](maxHosts),
		sessions: newCache[string, session](maxSessions),
	}
}

// handshake secures a connection to the server of a given name.
func (h *handshaker) handshake(ctx context.Context, conn net.Conn, name string, protocols []string) (*tls.Conn, error) {
	cfg := h.base.Clone()
	cfg.ServerName = strings.TrimSuffix(name, ".")
	cfg.NextProtos = protocols
	cfg.Time = h.now
	// Small first records help a browser show a page early. Here each would only cost a write.
	cfg.DynamicRecordSizingDisabled = true
	// In FIPS mode crypto/tls puts further conditions on a chain, so there it does all the verifying itself.
	if !fips140.Enabled() {
		p := &tlsPeer{handshaker: h, name: cfg.ServerName}
		cfg.InsecureSkipVerify = true //nolint:gosec // VerifyConnection verifies instead, on resumed sessions too
		cfg.VerifyConnection = p.verify
		cfg.ClientSessionCache = p
	}
	secured := tls.Client(conn, cfg)
	return secured, secured.HandshakeContext(ctx)
}

// A tlsPeer is the server of one connection. It verifies that server's certificates, and is the connection's
// tls.ClientSessionCache.
type tlsPeer struct {
	*handshaker
	name     string
	validity validity // of its certificates, once they are verified
}

func (p *tlsPeer) verify(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 {
		return errors.New("the server sent no certificate")
	}
	key, now := keyOf(p.name, state.PeerCertificates), p.now()
	if known, ok := p.verified.GetIfPresent(key); ok && known.includes(now) {
		p.validity = known
		return nil
	}
	var err error
	p.validity, err = verifyChain(p.name, state.PeerCertificates, p.base.RootCAs, now)
	if err != nil {
		return err
	}
	p.verified.Set(key, p.validity)
	return nil
}

func (p *tlsPeer) Get(string) (*tls.ClientSessionState, bool) {
	s, ok := p.sessions.GetIfPresent(p.name)
	if !ok || !s.includes(p.now()) {
		return nil, false
	}
	return s.state, true
}

func (p *tlsPeer) Put(_ string, state *tls.ClientSessionState) {
	if state == nil {
		p.sessions.Invalidate(p.name)
		return
	}
	p.sessions.Set(p.name, session{state, p.validity})
}

func keyOf(name string, certificates []*x509.Certificate) (key chainKey) {
	hash := sha256.New()
	add := func(part []byte) {
		// The length keeps one part from passing for the end of another.
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write(part)
	}
	add([]byte(name))
	for _, certificate := range certificates {
		add(certificate.Raw)
	}
	hash.Sum(key[:0])
	return key
}

// verifyChain verifies a server's certificates as crypto/tls does. The result holds until the first certificate on
// the path to the root expires, the root included.
func verifyChain(name string, certificates []*x509.Certificate, roots *x509.CertPool, now time.Time) (validity, error) {
	options := x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: x509.NewCertPool(), CurrentTime: now}
	if name == "" {
		return validity{}, x509.HostnameError{Certificate: certificates[0]} // Verify would accept any name
	}
	for _, certificate := range certificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	paths, err := certificates[0].Verify(options)
	if err != nil {
		return validity{}, err
	}
	result := validity{from: now.Unix(), until: now.Add(maxVerifiedLife).Unix()}
	for _, certificate := range paths[0] {
		result.until = min(result.until, certificate.NotAfter.Unix())
	}
	return result, nil
}
