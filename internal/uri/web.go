package uri

import "strings"

// HasScheme reports whether a reference starts with a scheme, and so is not relative (RFC 3986, section 3.1).
func HasScheme(ref string) bool {
	for i := range len(ref) {
		switch c := ref[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z':
		case i == 0:
			return false
		case '0' <= c && c <= '9', c == '+', c == '-', c == '.':
		default:
			return c == ':'
		}
	}
	return false
}

// WithoutLogin returns a URL without its user name and password. It leaves the rest as it is written.
func WithoutLogin(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	authority := rest
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		authority = rest[:end]
	}
	at := strings.LastIndexByte(authority, '@')
	if at < 0 {
		return url
	}
	return scheme + "://" + rest[at+1:]
}

// IsPlainWebURL reports whether s is an http or https URL of the usual kind, which is valid as it stands and which
// parsing, resolving and printing would leave as it is. It reports false for many other valid URLs.
func IsPlainWebURL(s string) bool {
	rest, ok := strings.CutPrefix(s, "https://")
	if !ok {
		rest, ok = strings.CutPrefix(s, "http://")
	}
	if !ok {
		return false
	}
	rest, fragment, hasFragment := strings.Cut(rest, "#")
	if hasFragment && (fragment == "" || !isUnreservedOr(fragment, "")) {
		return false
	}
	authority, path, _ := strings.Cut(rest, "/")
	host, port, _ := strings.Cut(authority, ":")
	if host == "" || !isUnreservedOr(host, "") || strings.Trim(port, "0123456789") != "" {
		return false
	}
	hasDotSegment := strings.Contains(rest, "/.")
	return !hasDotSegment && isUnreservedOr(path, "/?=&:,+;@$")
}

// isUnreservedOr reports whether each byte of s is unreserved or is one of others.
func isUnreservedOr(s, others string) bool {
	for i := range len(s) {
		if !IsUnreserved(s[i]) && strings.IndexByte(others, s[i]) < 0 {
			return false
		}
	}
	return true
}
