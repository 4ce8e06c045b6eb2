package feed

import (
	"encoding/json"
	"strings"
)

// maxTags bounds each list in Tags.
const maxTags = 100

// Tags is what a feed says about where its changes are announced: unescaped, but neither checked nor resolved.
type Tags struct {
	Hubs, Selves []Ref
	Clouds       []Cloud
	SourceClouds []Ref // source:cloud, or a JSON Feed hub of type rssCloud
}

// A Ref is a URL as written.
type Ref struct {
	URL   string
	Bases []string // the xml:base values in force, outermost first
}

// A Cloud holds the attributes of a <cloud> element.
type Cloud struct{ Domain, Port, Path, RegisterProcedure, Protocol string }

// Tags reads the feed-level tags. It walks the document again, so that Scan need not pay for them.
func (d Document) Tags() Tags {
	switch d.Kind {
	case RSS, Atom:
		return d.xmlTags()
	case JSON:
		return d.jsonTags()
	default:
		return Tags{}
	}
}

func (d Document) xmlTags() Tags {
	var tags Tags
	w := newWalker(d.text, d.layout.start, d.layout.broken)
	var outer scope
	for first := true; w.next(); first = false {
		e := &w.element
		if first || w.hasChannel() && !outer.inChannel {
			outer = w.scope()
		}
		a := w.attrsOf(&e.tag)
		switch local := w.localOf(&e.tag); {
		case is(local, "link"):
			rel := string(a.get("rel"))
			if HasRel(rel, "hub") {
				tags.Hubs = appendTag(tags.Hubs, outer.ref(a, a.get("href")))
			}
			if HasRel(rel, "self") {
				tags.Selves = appendTag(tags.Selves, outer.ref(a, a.get("href")))
			}
		case !is(local, "cloud"):
		case outer.isSource(a, string(w.prefixOf(&e.tag))):
			tags.SourceClouds = appendTag(tags.SourceClouds, outer.ref(a, textOf(e.content)))
		case w.own(&e.tag, "cloud") || a.get("domain") != nil: // Atom feeds borrow it under a prefix
			get := func(name string) string { return validString(a.get(name)) }
			tags.Clouds = appendTag(tags.Clouds,
				Cloud{get("domain"), get("port"), get("path"), get("registerProcedure"), get("protocol")})
		}
	}
	return tags
}

// A scope is what feed-level elements inherit from the root and the channel.
type scope struct {
	inChannel  bool
	bases      []string
	namespaces map[string]string // by prefix
}

func (w *walker) scope() scope {
	s := scope{inChannel: w.hasChannel(), namespaces: map[string]string{}}
	s.enter(w.attrsOf(&w.root))
	if s.inChannel {
		s.enter(w.attrsOf(&w.channel))
	}
	return s
}

func (s *scope) enter(a attrs) {
	s.bases = s.ref(a, nil).Bases
	for name, value, rest := a.cut(); len(name) > 0 && len(s.namespaces) < maxTags; name, value, rest = rest.cut() {
		if hasPrefix(name, "xmlns:") {
			s.namespaces[strings.ToLower(string(name[len("xmlns:"):]))] = string(value)
		}
	}
}

func (s *scope) ref(a attrs, url []byte) Ref {
	r := Ref{URL: validString(url), Bases: s.bases}
	if base := a.get("xml:base"); len(base) > 0 {
		r.Bases = append(r.Bases[:len(r.Bases):len(r.Bases)], validString(base))
	}
	return r
}

// isSource reports whether an element is in the source namespace, in any of the spellings that FreshRSS takes.
func (s *scope) isSource(a attrs, prefix string) bool {
	prefix = strings.ToLower(prefix)
	namespace := string(a.get(strings.TrimSuffix("xmlns:"+prefix, ":")))
	if namespace == "" {
		namespace = s.namespaces[prefix]
	}
	if namespace == "" { // pasted in without its declaration
		return prefix == "source"
	}
	namespace = strings.TrimSuffix(namespace, "/")
	return namespace == "https://source.scripting.com" || namespace == "http://source.scripting.com"
}

func (d Document) jsonTags() Tags {
	var tags Tags
	if d.Self != "" {
		tags.Selves = []Ref{{URL: d.Self}}
	}
	eachMember(d.withoutItems(), func(key string, dec *json.Decoder) error {
		if key != "hubs" {
			return dec.Decode(&skipped{})
		}
		return eachValue(dec, func() error {
			var hub struct {
				Type string `json:"type"`
				URL  string `json:"url"`
			}
			err := dec.Decode(&hub)
			switch ref := (Ref{URL: strings.TrimSpace(hub.URL)}); strings.ToLower(strings.TrimSpace(hub.Type)) {
			case "websub", "pubsubhubbub":
				tags.Hubs = appendTag(tags.Hubs, ref)
			case "rsscloud":
				tags.SourceClouds = appendTag(tags.SourceClouds, ref)
			}
			return err
		})
	})
	return tags
}

func appendTag[T any](tags []T, tag T) []T {
	if len(tags) == maxTags {
		return tags
	}
	return append(tags, tag)
}

// HasRel reports whether rels, a list of link relations as in HTML and Link headers, holds rel. It also knows Atom's
// long spelling (RFC 4287 section 4.2.7.2).
func HasRel(rels, rel string) bool {
	for r := range strings.FieldsSeq(rels) {
		if strings.EqualFold(strings.TrimPrefix(r, "http://www.iana.org/assignments/relation/"), rel) {
			return true
		}
	}
	return false
}
