package track

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const maxHostLength = 253

// querySyntaxEscaper escapes the characters of a URL that would end a term, and that a query can therefore hold only as
// escapes.
var querySyntaxEscaper = strings.NewReplacer("(", "%28", ")", "%29", "|", "%7C", `"`, "%22")

// parseAddress is splitAddress for the value of site: or link:, which may lack its scheme.
func parseAddress(address string) (host, path string) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		u, err = url.Parse("http://" + address)
	}
	if err != nil {
		return "", ""
	}
	host, path = splitAddress(u)
	if strings.HasPrefix(host, ".") {
		return "", ""
	}
	return host, path
}

// splitAddress returns a URL's host, and its path with its query. It leaves out the parts that seldom tell pages apart:
// the scheme, "www.", the port, a final slash and the fragment. Both results are empty unless u is a web address.
func splitAddress(u *url.URL) (host, path string) {
	if u.Scheme != "http" && u.Scheme != "https" {
		return "", ""
	}
	host = canonicalHost(u.Hostname())
	if host == "" {
		return "", ""
	}
	path = strings.TrimRight(u.EscapedPath(), "/")
	if u.RawQuery != "" {
		path += "?" + u.RawQuery
	}
	if strings.ContainsAny(path, `()|"`) {
		path = querySyntaxEscaper.Replace(path)
	}
	return host, path
}

// canonicalHost returns a host name in lower-case ASCII, without "www." and without a final dot. It returns "" if the
// name is not valid.
func canonicalHost(host string) string {
	host = strings.ToLower(host)
	if !isASCIIHost(host) {
		ascii, err := idna.Lookup.ToASCII(host)
		if err != nil || !isASCIIHost(ascii) {
			return ""
		}
		host = ascii
	}
	host = strings.TrimRight(host, ".")
	for strings.HasPrefix(host, "www.") {
		host = host[len("www."):]
	}
	if len(host) > maxHostLength {
		return ""
	}
	return host
}

// isASCIIHost reports whether host has only ASCII letters and digits, dots, hyphens and underscores.
func isASCIIHost(host string) bool {
	for _, r := range host {
		if r >= utf8.RuneSelf {
			return false
		}
		if !isAlphanumeric(byte(r)) && r != '.' && r != '-' && r != '_' {
			return false
		}
	}
	return true
}
