package cloud

import (
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"

	"rsscloud/internal/uri"
)

// MaxURL is the length of the longest feed or callback URL, in bytes.
const MaxURL = 4096

// ParseURL validates an http or https URL and returns the canonical spelling by which the cloud knows a feed.
// Spellings that RFC 3986 section 6.2 calls equivalent give the same result. The error is a clause that follows a
// name, such as "is empty".
func ParseURL(raw string) (string, error) {
	raw = strings.TrimSpace(raw)
	switch {
	case raw == "":
		return "", errors.New("is empty")
	case len(raw) > MaxURL:
		return "", errors.New("is longer than " + strconv.Itoa(MaxURL) + " bytes")
	}
	raw, fragment, _ := strings.Cut(raw, "#")
	u, err := url.Parse(raw)
	if err != nil || strings.ContainsFunc(fragment, unicode.IsControl) {
		return "", errors.New("is not a valid URL")
	}
	if u.Scheme != "http" && u.Scheme != "https" {
		return "", errors.New("must start with http:// or https://")
	}
	u.Host, err = CanonicalHost(u)
	if err != nil {
		return "", err
	}
	path := uri.NormalizeEscapes(u.EscapedPath())
	if strings.Contains(path, "/.") {
		// Dot segments could lead out of a --topics prefix.
		if ref, err := url.Parse("//host" + path); err == nil {
			path = u.ResolveReference(ref).EscapedPath()
		}
	}
	if path == "" {
		path = "/"
	}
	if u.RawQuery != "" {
		path += "?" + uri.NormalizeEscapes(u.RawQuery)
	}
	if u.User != nil {
		return u.Scheme + "://" + u.User.String() + "@" + u.Host + path, nil
	}
	return u.Scheme + "://" + u.Host + path, nil
}

// CanonicalHost returns the URL's host in lower-case ASCII, with its port unless that is the scheme's default.
func CanonicalHost(u *url.URL) (string, error) {
	name, port := u.Hostname(), u.Port()
	if name == "" {
		return "", errors.New("has no host")
	}
	if strings.Contains(name, ":") {
		addr, err := netip.ParseAddr(name)
		if err != nil || addr.Zone() != "" {
			return "", errors.New("has an invalid IPv6 address")
		}
		name = addr.Unmap().String()
		if !addr.Is4In6() {
			name = "[" + name + "]"
		}
	} else if !strings.ContainsFunc(name, outsideHostName) {
		name = strings.ToLower(name)
	} else {
		var err error
		name, err = idna.Lookup.ToASCII(strings.ToLower(name))
		if err != nil || name == "" {
			return "", errors.New("has an invalid host name")
		}
	}
	if port == "" {
		return name, nil
	}
	n, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err != nil || n == 0:
		return "", errors.New("has a port outside 1 to 65535")
	case n == 80 && u.Scheme == "http", n == 443 && u.Scheme == "https":
		return name, nil
	}
	return name + ":" + strconv.FormatUint(n, 10), nil
}

func outsideHostName(r rune) bool { return r > '~' || !uri.IsUnreserved(byte(r)) }

// SplitURL cuts a valid absolute URL into its host with the port, and all that follows the host.
func SplitURL(u string) (host, rest string) {
	_, host, _ = strings.Cut(u, "://")
	if i := strings.IndexFunc(host, func(r rune) bool { return r == '/' || r == '?' || r == '#' }); i >= 0 {
		host, rest = host[:i], host[i:]
	}
	return host[strings.LastIndexByte(host, '@')+1:], rest
}

// HostOf returns a valid URL's host and port, in lower case.
func HostOf(u string) string {
	host, _ := SplitURL(u)
	return strings.ToLower(host)
}

// Origin returns a valid URL's scheme and host. Unlike its login, path and query, these are never a secret.
func Origin(u string) string {
	_, rest := SplitURL(u)
	if start := u[:len(u)-len(rest)]; !strings.Contains(start, "@") {
		return strings.ToLower(start) // the usual case, which allocates nothing
	}
	scheme, _, _ := strings.Cut(u, "://")
	return strings.ToLower(scheme) + "://" + HostOf(u)
}

// ResolveURL returns the canonical form of a link found at base, or "" if it is no http URL.
func ResolveURL(base, link string) string {
	if link == "" {
		return ""
	}
	if canonical, err := ParseURL(link); err == nil {
		return canonical
	}
	b, err := url.Parse(base)
	if err == nil {
		b, err = b.Parse(strings.TrimSpace(link))
	}
	if err != nil {
		return ""
	}
	canonical, _ := ParseURL(b.String())
	return canonical
}

// HostName returns a valid URL's host without the port. An IPv6 address keeps its brackets.
func HostName(u string) string {
	host := HostOf(u)
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		return host[:i]
	}
	return host
}

// RootOf returns the URL of the home page on a URL's host.
func RootOf(u string) string { return Origin(u) + "/" }

// HasLogin reports whether a canonical URL holds a user name or a password.
func HasLogin(u string) bool {
	_, rest := SplitURL(u)
	return strings.Contains(u[:len(u)-len(rest)], "@")
}
