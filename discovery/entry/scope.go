package entry

import (
	"strings"

	"rsscloud/discovery/feed"
)

// maxBindings bounds the namespace declarations that are looked through for each element.
const maxBindings = 64

// A binding ties a prefix to a vocabulary, which is named by its usual prefix.
type binding struct{ prefix, vocabulary string }

// A scope is what an element inherits.
type scope struct {
	base     base
	language string
	bindings []binding // the innermost last
}

// enter returns the scope inside e.
func (s scope) enter(e feed.Element) scope {
	s.base = s.base.under(e.Attr("xml:base"))
	if tag := e.Attr("xml:lang"); tag != "" {
		s.language = language(tag)
	}
	s.bindings = s.bindings[:len(s.bindings):len(s.bindings)]
	for prefix, namespace := range e.Namespaces() {
		if len(s.bindings) < maxBindings {
			s.bindings = append(s.bindings, binding{prefix, vocabularyOf(namespace)})
		}
	}
	return s
}

// name returns e's name in lower case, under its vocabulary's usual prefix. An undeclared prefix stands for itself.
func (s scope) name(e feed.Element) string {
	vocabulary := string(e.Prefix)
	for _, b := range s.bindings {
		if strings.EqualFold(b.prefix, string(e.Prefix)) {
			vocabulary = b.vocabulary
		}
	}
	return strings.ToLower(vocabulary + ":" + string(e.Local))
}

// vocabularyOf forgives the usual slips in a namespace: https, letter case, and the final slash.
func vocabularyOf(namespace string) string {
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

// own makes the prefix of a root or a channel mean the feed's format, whatever namespace it declares, if any.
func (s scope) own(e feed.Element, kind feed.Kind) scope {
	vocabulary := "rss"
	if kind == feed.Atom {
		vocabulary = "atom"
	}
	s = s.enter(e)
	s.bindings = append(s.bindings, binding{string(e.Prefix), vocabulary})
	return s
}
