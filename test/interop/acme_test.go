//go:build interop

package interop

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"rsscloud/internal/cloudtest"
)

// Pebble, Let's Encrypt's test authority, runs on loopback with a name server that sends every name there.
func TestCertificateFromACME(t *testing.T) {
	t.Parallel()
	t.Run("by TLS", func(t *testing.T) { certify(t, true) })
	t.Run("by HTTP", func(t *testing.T) { certify(t, false) })
}

// certify lets the authority reach only one of the cloud's two ports.
func certify(t *testing.T, byTLS bool) {
	t.Parallel()
	const host = "cloud.example.org"
	dir := t.TempDir()
	plain := freeAddress(t)
	secure := freeAddress(t)
	authority := freeAddress(t)
	management := freeAddress(t)
	dns := freeAddress(t)
	httpChallenge := plain
	tlsChallenge := freeAddress(t)
	if byTLS {
		httpChallenge = freeAddress(t)
		tlsChallenge = secure
	}
	cert := filepath.Join(dir, "cert.pem")
	trust := cloudtest.Certify(t, cert, filepath.Join(dir, "key.pem"))
	writeFile(t, filepath.Join(dir, "pebble.json"), fmt.Sprintf(`{"pebble": {"listenAddress": %q, "managementListenAddress": %q,
		"certificate": "cert.pem", "privateKey": "key.pem", "httpPort": %s, "tlsPort": %s}}`, authority, management, portOf(httpChallenge), portOf(tlsChallenge)))
	start(t, dir, "pebble-challtestsrv", "-dns01", dns, "-management", freeAddress(t), "-http01=", "-https01=", "-tlsalpn01=", "-defaultIPv6=")
	start(t, dir, "env", "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "pebble", "-config", "pebble.json", "-dnsserver", dns)
	for _, address := range []string{dns, authority, management} {
		awaitListener(t, "tcp", address)
	}
	start(t, dir, "env", "SSL_CERT_FILE="+cert, binary, "serve", "--listen", plain, "--listen-tls", secure, "--public-url", "https://"+host,
		"--acme", "--acme-directory", "https://"+authority+"/dir").await("listening")

	reply, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: trust}}).Get("https://" + management + "/roots/0")
	check(t, err)
	defer reply.Body.Close()
	root, err := io.ReadAll(reply.Body)
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(root)
	handshake := func(name string) error {
		conn, err := tls.DialWithDialer(&net.Dialer{Timeout: patience}, "tcp", secure, &tls.Config{RootCAs: roots, ServerName: name})
		if err == nil {
			conn.Close()
		}
		return err
	}
	check(t, handshake(host))
	if handshake("other.example.org") == nil {
		t.Error("a caller had the cloud certify another name")
	}
	run(t, dir, binary, "hub", "add", "ann", "--host", "hub.example.org", "--topics", "https://ann.example.org/")
	cloudtest.Eventually(t, "a certificate for the branded hub", func() bool { return handshake("hub.example.org") == nil })
	if front := get(t, "http://"+plain, nil); front.status != http.StatusOK {
		t.Errorf("plain HTTP answers %d, and must not redirect", front.status)
	}
	if mode := run(t, dir, "stat", "-c", "%a", "rsscloud.db.acme/"+host); mode != "600" {
		t.Errorf("the certificate's key is kept with mode %s", mode)
	}
}
