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
	s.base = s.base.rebase(e.Attr("xml:base"))
	if tag := e.Attr("xml:lang"); tag != "" {
		s.language = parseLanguage(tag)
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
	s.bindings = append(s.bindings, binding{string(e.Prefix), standardPrefix})
	return s
}

// standardName returns the name of e in lower case, with the standard prefix of its namespace, such as "dc:creator". A
// prefix that is not declared stays as it is.
func (s scope) standardName(e feed.Element) string {
	prefix := string(e.Prefix)
	for _, b := range s.bindings {
		if strings.EqualFold(b.prefix, string(e.Prefix)) {
			prefix = b.standardPrefix
		}
	}
	return strings.ToLower(prefix + ":" + string(e.Local))
}

// standardPrefixOf returns the prefix by which this package knows a namespace. It tolerates the usual mistakes in a
// namespace's URL: the scheme, the letter case and the final slash.
func standardPrefixOf(namespace string) string {
	_, name, _ := strings.Cut(strings.ToLower(namespace), "://")
	switch strings.TrimRight(name, "/# ") {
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
	default:
		return "other"
	}
}
