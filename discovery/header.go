package discovery

import (
	"iter"
	"strings"

	"rsscloud/discovery/feed"
)

// HeaderLink returns the target of the first link in these Link headers that has the relation rel, or "" if there is
// none. The target is not resolved.
func HeaderLink(links []string, rel string) string {
	for target := range headerLinks(links, rel) {
		return target
	}
	return ""
}

// headerLinkURLs returns the resolved targets of the links in these Link headers that have the relation rel.
func headerLinkURLs(headers []string, rel string, base baseURL) []string {
	var urls []string
	for target := range headerLinks(headers, rel) {
		urls = append(urls, base.resolve(target))
	}
	return distinct(urls)
}

// headerLinks yields the targets of the links in these Link headers that have the relation rel (RFC 8288 section 3).
func headerLinks(headers []string, rel string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, header := range headers {
			for header != "" {
				var target, params string
				target, params, header = cutLink(header)
				if !feed.HasRel(linkParam(params, "rel"), rel) {
					continue
				}
				if linkParam(params, "anchor") != "" { // A link with an anchor describes some other resource.
					continue
				}
				if !yield(target) {
					return
				}
			}
		}
	}
}

// cutLink returns the target and the parameters of the first link in a Link header, and the rest of the header.
func cutLink(header string) (target, params, rest string) {
	_, rest, _ = strings.Cut(header, "<")
	target, rest, _ = strings.Cut(rest, ">")
	params, rest = cutUnquoted(rest, ',')
	return strings.TrimSpace(target), params, rest
}

// linkParam returns the value of a link's first parameter with the wanted name, or "".
func linkParam(params, want string) string {
	for params != "" {
		var param string
		param, params = cutUnquoted(params, ';')
		name, value, _ := strings.Cut(param, "=")
		if strings.EqualFold(strings.TrimSpace(name), want) {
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
			i++ // Skip the escaped character.
		case s[i] == sep && !quoted:
			return s[:i], s[i+1:]
		}
	}
	return s, ""
}
