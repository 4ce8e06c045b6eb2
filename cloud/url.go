package cloud

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/idna"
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
	if u.Host, err = CanonicalHost(u); err != nil {
		return "", err
	}
	path := normalEscapes(u.EscapedPath())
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
		path += "?" + normalEscapes(u.RawQuery)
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
		if name = addr.Unmap().String(); !addr.Is4In6() {
			name = "[" + name + "]"
		}
	} else if name = strings.ToLower(name); strings.ContainsFunc(name, outsideHostName) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil || name == "" {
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

func outsideHostName(r rune) bool { return r > '~' || !unreserved(byte(r)) }

func unreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || 'A' <= c && c <= 'Z' || c == '-' || c == '.' || c == '_' || c == '~'
}

// normalEscapes decodes what needs no escape, escapes what can't be sent bare, and writes escapes in upper case.
func normalEscapes(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == '%' || r <= ' ' || r > '~' }) {
		return s
	}
	const hex = "0123456789ABCDEF"
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		c := s[i]
		escape := c <= ' ' || c > '~' || c == '%'
		if c == '%' && i+2 < len(s) {
			if n, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c, i = byte(n), i+2
				escape = !unreserved(c)
			}
		}
		if escape {
			b.Write([]byte{'%', hex[c>>4], hex[c&15]})
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}

// splitURL cuts a valid absolute URL into its host with the port, and all that follows the host.
func splitURL(u string) (host, rest string) {
	_, host, _ = strings.Cut(u, "://")
	if i := strings.IndexFunc(host, func(r rune) bool { return r == '/' || r == '?' || r == '#' }); i >= 0 {
		host, rest = host[:i], host[i:]
	}
	return host[strings.LastIndexByte(host, '@')+1:], rest
}

// hostOf is the unit by which fetches are bounded.
func hostOf(u string) string {
	host, _ := splitURL(u)
	return strings.ToLower(host)
}

// Origin is a URL's scheme and host: all of it that is never a secret.
func Origin(u string) string {
	_, rest := splitURL(u)
	if start := u[:len(u)-len(rest)]; !strings.Contains(start, "@") {
		return strings.ToLower(start) // the usual case, which allocates nothing
	}
	scheme, _, _ := strings.Cut(u, "://")
	return strings.ToLower(scheme) + "://" + hostOf(u)
}

// resolve returns the canonical form of a link found at base, or "" if it is no http URL.
func resolve(base, link string) string {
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

// An Alias is a key under which pings reach a feed. It is a weak hash: aliases pass on pings and never content, so a
// collision costs one needless check.
type Alias int64

// twin is what a canonical URL shares with those that differ from it only in scheme, "www." or a final slash.
func twin(canonical string) string {
	host, rest := splitURL(canonical)
	path, query, _ := strings.Cut(rest, "?")
	return strings.TrimPrefix(host, "www.") + strings.TrimSuffix(path, "/") + "?" + query
}

func feedAlias(canonical string) Alias { return Alias(xxh3.HashString(twin(canonical))) }
func siteAlias(canonical string) Alias { return Alias(xxh3.HashStringSeed(twin(canonical), 1)) }

// loggable is a feed's URL without its password, and without what could be a private feed's key in its path or query.
func loggable(feedURL string) string {
	if len(feedURL) > MaxURL {
		return "(too long)"
	}
	if strings.Contains(feedURL, "@") {
		u, err := url.Parse(feedURL)
		if err != nil || u.Opaque != "" { // as when it starts with a login, and no scheme
			return "(invalid)"
		}
		if _, has := u.User.Password(); u.User != nil && !has {
			u.User = url.User("xxxxx") // a name alone is a token
		}
		feedURL = u.Redacted()
	}
	feedURL, _, _ = strings.Cut(feedURL, "#")
	start, query, _ := strings.Cut(feedURL, "?")
	ending := feedURL[len(start):]
	if query != "" && !plainQuery.MatchString(query) {
		ending = "?…"
	}
	_, path := splitURL(start)
	if !strings.Contains(start, "://") { // it is refused, but may be a feed's URL without the scheme
		_, path, _ = strings.Cut(start, "/")
	}
	if isPlainPath(path) && ending != "?…" {
		return feedURL
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if !isPlainPath(segment) {
			segments[i] = "…"
		}
	}
	return start[:len(start)-len(path)] + strings.Join(segments, "/") + ending
}

// isPlainPath reports whether a path is all words and small numbers, as "/Podcast/2027/show-notes.rss2" is. Each ping
// asks, so this is no regular expression.
func isPlainPath(path string) bool {
	for word := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune("/.-_~@", r) }) {
		letters := strings.TrimRightFunc(word, unicode.IsDigit)
		digits := len(word) - len(letters)
		switch {
		case letters == "" && digits <= 5:
		case letters == "" || len(letters) > 12 || digits > 2 || !unicode.IsLetter(rune(letters[0])):
			return false
		case len(letters) > 4 && strings.ContainsFunc(letters[1:], unicode.IsUpper):
			return false
		case strings.ContainsFunc(letters, func(r rune) bool { return !unicode.IsLetter(r) }):
			return false
		}
	}
	return true
}

// hasLogin reports whether a canonical URL holds a name or a password. No public list shows such a URL.
func hasLogin(u string) bool {
	_, rest := splitURL(u)
	return strings.Contains(u[:len(u)-len(rest)], "@")
}

// plainQuery matches queries such as "feed=rss2&cat=7", whose values are too short to be keys.
var plainQuery = regexp.MustCompile(`^(\w{1,12}(=[\w-]{0,7})?(&|$))+$`)
