//go:build trials && linux

package trials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// An authority issues certificates in a chain shaped like Let's Encrypt's: an RSA-4096 root, a P-384 issuer, and a
// P-256 leaf for each host. It is a directory of PEM files, so that a child process can use it too.
type authority struct{ dir string }

func (a authority) rootFile() string   { return filepath.Join(a.dir, "root.pem") }
func (a authority) issuerFile() string { return filepath.Join(a.dir, "issuer.pem") }
func (a authority) keyFile() string    { return filepath.Join(a.dir, "issuer-key.pem") }

func newAuthority(tb testing.TB) authority {
	rootKey, err := rsa.GenerateKey(rand.Reader, 4096)
	must(tb, err)
	root := authorityTemplate("Trial Root X1")
	rootDER, err := x509.CreateCertificate(rand.Reader, root, root, rootKey.Public(), rootKey)
	must(tb, err)
	root, err = x509.ParseCertificate(rootDER)
	must(tb, err)

	issuerKey, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	must(tb, err)
	issuer := authorityTemplate("E1")
	issuer.MaxPathLenZero = true
	issuer.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	issuerDER, err := x509.CreateCertificate(rand.Reader, issuer, root, issuerKey.Public(), rootKey)
	must(tb, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(issuerKey)
	must(tb, err)

	a := authority{dir: tb.TempDir()}
	writePEM(tb, a.rootFile(), "CERTIFICATE", rootDER)
	writePEM(tb, a.issuerFile(), "CERTIFICATE", issuerDER)
	writePEM(tb, a.keyFile(), "PRIVATE KEY", keyDER)
	return a
}

func authorityTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{Country: []string{"US"}, Organization: []string{"rsscloud trials"}, CommonName: name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(3, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
}

func writePEM(tb testing.TB, path, kind string, der []byte) {
	must(tb, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
}

// certificates are those of the hosts with consecutive numbers, starting at first.
type certificates struct {
	first  int
	chains []tls.Certificate
}

// issue makes a key and a certificate for each of n hosts. It uses every core that the process has, so call it before
// onOwnCore.
func (a authority) issue(tb testing.TB, first, n int) certificates {
	issuer, err := tls.LoadX509KeyPair(a.issuerFile(), a.keyFile())
	must(tb, err)
	chains := make([]tls.Certificate, n)
	must(tb, each(n, runtime.NumCPU(), func(i int) error {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return err
		}
		leaf, err := x509.CreateCertificate(rand.Reader, leafTemplate(hostName(first+i)), issuer.Leaf, key.Public(), issuer.PrivateKey)
		chains[i] = tls.Certificate{Certificate: [][]byte{leaf, issuer.Leaf.Raw}, PrivateKey: key}
		return err
	}))
	return certificates{first: first, chains: chains}
}

func leafTemplate(name string) *x509.Certificate {
	// A real leaf has two signed certificate timestamps (RFC 6962 section 3.3). Go ignores them, but they take memory.
	timestamps := pkix.Extension{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2}, Value: make([]byte, 245)}
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		DNSNames:              []string{name, "www." + name},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(0, 0, 90),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		IssuingCertificateURL: []string{"http://e1.issuer.test/"},
		CRLDistributionPoints: []string{"http://e1.issuer.test/1.crl"},
		ExtraExtensions:       []pkix.Extension{timestamps},
	}
}
