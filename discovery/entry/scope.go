package entry

import (
	"slices"
	"strings"

	"rsscloud/discovery/feed"
)

// maxBindings limits the namespace declarations in a scope, because all of them are searched for each element.
const maxBindings = 64

// A binding is a namespace declaration. It maps the prefix that a feed uses to the standard prefix of that namespace.
type binding struct{ prefix, standardPrefix string }

// A scope is what an XML element inherits from the elements around it.
type scope struct {
	base     baseURL
	language string
	bindings []binding // the innermost last
}

// enter returns the scope inside e.
func (s scope) enter(e feed.Element) scope {
	if !e.HasXMLAttrs() {
		return s
	}
	s.base = s.base.rebase(e.Attr("xml:base"))
	if e.HasAttr("xml:lang") { // An empty value says that the language is unknown.
		s.language = parseLanguage(e.Attr("xml:lang"))
	}
	s.bindings = slices.Clip(s.bindings) // Appending must not write into the outer scope's array.
	for prefix, namespace := range e.Namespaces() {
		if len(s.bindings) < maxBindings {
			s.bindings = append(s.bindings, binding{prefix, standardPrefixOf(namespace)})
		}
	}
	return s
}

// enterCore is enter for a root, a channel or an entry. It binds the prefix of e to the feed's own format, whatever
// namespace the feed declares for that prefix, and even if it declares none.
func (s scope) enterCore(e feed.Element, kind feed.Kind) scope {
	standardPrefix := "rss"
	if kind == feed.Atom {
		standardPrefix = "atom"
	}
	s = s.enter(e)
	if bound, _ := s.lookUp(e.Prefix); bound != standardPrefix {
		s.bindings = append(slices.Clip(s.bindings), binding{string(e.Prefix), standardPrefix})
	}
	return s
}

// standardName returns the name of e in lower case, with the standard prefix of its namespace, such as "dc:creator". A
// prefix that is not declared stays as it is.
//
// It is kept small enough to be inlined, so that the name needs no allocation.
func (s scope) standardName(e feed.Element) string {
	return string(s.appendStandardName(make([]byte, 0, 32), e))
}

func (s scope) appendStandardName(name []byte, e feed.Element) []byte {
	if prefix, ok := s.lookUp(e.Prefix); ok {
		name = append(name, prefix...)
	} else {
		name = append(name, e.Prefix...)
	}
	name = append(name, ':')
	name = append(name, e.Local...)
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			name[i] = c - 'A' + 'a'
		}
	}
	return name
}

// lookUp returns the standard prefix for one that the feed uses, and reports whether that is declared.
func (s scope) lookUp(prefix []byte) (standardPrefix string, ok bool) {
	for _, b := range slices.Backward(s.bindings) {
		if len(b.prefix) == len(prefix) && strings.EqualFold(b.prefix, string(prefix)) {
			return b.standardPrefix, true
		}
	}
	return "", false
}

// standardPrefixOf returns the prefix by which this package knows a namespace. It tolerates the usual mistakes in a
// namespace's URL: the scheme, the letter case and the final slash.
func standardPrefixOf(namespace string) string {
	_, name, _ := strings.Cut(strings.ToLower(namespace), ":")
	switch strings.Trim(name, "/# ") {
	case "www.w3.org/2005/atom", "purl.org/atom/ns":
		return "atom"
	case "purl.org/rss/1.0":
		return "rss"
	case "purl.org/dc/elements/1.1", "purl.org/dc/elements/1.0", "purl.org/dc/terms":
		return "dc"
	case "purl.org/rss/1.0/modules/content":
		return "content"
	case "search.yahoo.com/mrss":
		return "media"
	case "www.itunes.com/dtds/podcast-1.0.dtd":
		return "itunes"
	case "www.georss.org/georss":
		return "georss"
	case "www.w3.org/2003/01/geo/wgs84_pos":
		return "geo"
	case "purl.oclc.org/net/rss_2.0/enc":
		return "enc"
	case "podcastindex.org/namespace/1.0", "github.com/podcastindex-org/podcast-namespace/blob/main/docs/1.0.md":
		return "podcast"
	case "podlove.org/simple-chapters":
		return "psc"
	case "purl.org/syndication/thread/1.0":
		return "thr"
	case "wellformedweb.org/commentapi":
		return "wfw"
	case "web.resource.org/cc", "creativecommons.org/ns":
		return "cc"
	case "backend.userland.com/creativecommonsrssmodule", "cyber.law.harvard.edu/rss/creativecommonsrssmodule.html":
		return "creativecommons"
	case "www.w3.org/1999/xhtml":
		return "xhtml"
	case "x-rsscloud:entry":
		return "rsscloud"
	default:
		return "other"
	}
}
