package discovery

import (
	"iter"
	"strings"

	"rsscloud/discovery/feed"
)

// HeaderLink returns the target of the first link in these Link headers that has the relation rel, unresolved, or "".
func HeaderLink(links []string, rel string) string {
	for target := range headerLinks(links, rel) {
		return target
	}
	return ""
}

// headerLinks yields the targets that have the relation rel (RFC 8288 section 3).
func headerLinks(headers []string, rel string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, rest := range headers {
			for rest != "" {
				var target, params string
				_, rest, _ = strings.Cut(rest, "<")
				target, rest, _ = strings.Cut(rest, ">")
				params, rest = cutUnquoted(rest, ',')
				// With an anchor, the link is about some other resource.
				if feed.HasRel(param(params, "rel"), rel) && param(params, "anchor") == "" && !yield(strings.TrimSpace(target)) {
					return
				}
			}
		}
	}
}

// param returns the first parameter of that name.
func param(params, want string) string {
	for params != "" {
		var p string
		p, params = cutUnquoted(params, ';')
		if name, value, _ := strings.Cut(p, "="); strings.EqualFold(strings.TrimSpace(name), want) {
			return strings.Trim(value, " \t\"'")
		}
	}
	return ""
}

// cutUnquoted cuts s at the first sep that is outside a quoted string.
func cutUnquoted(s string, sep byte) (before, after string) {
	quoted := false
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '"':
			quoted = !quoted
		case s[i] == '\\' && quoted:
			i++
		case s[i] == sep && !quoted:
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}
