package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strings"

	"rsscloud/internal/server"
)

// listenFlags say where serve is reached.
type listenFlags struct {
	Listen        []string `default:"127.0.0.1:5337" placeholder:"ADDRESS" help:"An address to serve plain HTTP on (default: ${default})."`
	ListenTLS     []string `placeholder:"ADDRESS" help:"An address to serve HTTPS on, with --tls-cert or --acme."`
	TLSCert       string   `placeholder:"FILE" help:"The certificate and its chain, in PEM. Read again when it changes."`
	TLSKey        string   `placeholder:"FILE" help:"Its private key, in PEM."`
	ACME          bool     `help:"Get the certificate for --public-url from an ACME authority, and accept its terms."`
	ACMEEmail     string   `placeholder:"ADDRESS" help:"Where the authority may write to you."`
	ACMEDirectory string   `default:"https://acme-v02.api.letsencrypt.org/directory" placeholder:"URL" help:"The authority (default: Let's Encrypt)."`
}

func (f *listenFlags) check(local bool, publicURL string) error {
	if len(f.Listen) == 0 {
		return errors.New("--listen needs an address, such as 127.0.0.1:5337")
	}
	plainErr := checkAddresses("--listen", f.Listen, local)
	secureErr := checkAddresses("--listen-tls", f.ListenTLS, local)
	if err := errors.Join(plainErr, secureErr); err != nil {
		return err
	}
	hasFiles := f.TLSCert != ""
	switch {
	case hasFiles != (f.TLSKey != ""):
		return errors.New("--tls-cert and --tls-key go together")
	case hasFiles && f.ACME:
		return errors.New("use --tls-cert or --acme, not both")
	case len(f.ListenTLS) > 0 && !hasFiles && !f.ACME:
		return errors.New("--listen-tls needs a certificate: add --tls-cert and --tls-key, or --acme")
	case len(f.ListenTLS) == 0 && (hasFiles || f.ACME):
		return errors.New("a certificate needs an address to be served on: add --listen-tls :443")
	case f.ACME && !canGetCertificate(publicURL):
		return errors.New("--acme needs a --public-url with https and a domain name, such as https://cloud.example.org")
	}
	return nil
}

// checkAddresses trims the addresses in place, and checks that each is HOST:PORT, and on loopback if local is set.
func checkAddresses(flag string, addresses []string, local bool) error {
	for i, address := range addresses {
		addresses[i] = strings.TrimSpace(address)
		host, _, err := net.SplitHostPort(addresses[i])
		if err != nil {
			return fmt.Errorf("%s takes HOST:PORT, such as 127.0.0.1:5337 or :5337, and not %q", flag, address)
		}
		if local && !isLoopback(host) {
			return fmt.Errorf("--local would let anyone who can reach %s %s call this machine's own services; listen on 127.0.0.1, or use --allow-net", flag, address)
		}
	}
	return nil
}

// canGetCertificate reports whether an ACME authority could certify the URL, which takes https and a domain name.
func canGetCertificate(publicURL string) bool {
	u, err := url.Parse(publicURL)
	if err != nil {
		return false
	}
	_, err = netip.ParseAddr(u.Hostname())
	isAddress := err == nil
	return u.Scheme == "https" && !isAddress && strings.Contains(u.Hostname(), ".")
}

// tls returns the server's TLS settings. Certificates from ACME are kept in a folder beside the data file.
func (f *listenFlags) tls(data string) server.TLS {
	config := server.TLS{Listen: f.ListenTLS, CertFile: f.TLSCert, KeyFile: f.TLSKey}
	if f.ACME {
		config.ACME = server.ACME{Directory: f.ACMEDirectory, Email: f.ACMEEmail, Cache: data + ".acme"}
	}
	return config
}

// addressesOf lists where a server listens.
func addressesOf(srv *server.Server) string {
	var all []string
	for _, addr := range srv.Addrs {
		all = append(all, addr.String())
	}
	for _, addr := range srv.TLSAddrs {
		all = append(all, addr.String()+" for TLS")
	}
	return strings.Join(all, ", ")
}
