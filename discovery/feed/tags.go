package feed

import (
	"encoding/json"
	"slices"
	"strings"
)

const (
	// maxTags limits the length of each list in Tags.
	maxTags = 100
	// maxNamespaces limits how many namespace declarations are read from a feed's root and channel.
	maxNamespaces = 100
)

// Tags is what a feed says about where its changes are announced. The values are unescaped, but neither checked nor
// resolved.
type Tags struct {
	Hubs, Selves []Ref
	Clouds       []Cloud
	SourceClouds []Ref // from source:cloud, or from a JSON Feed hub of type rssCloud
}

// A Ref is a URL as written.
type Ref struct {
	URL   string
	Bases []string // the xml:base values that apply to it, outermost first
}

// A Cloud holds the attributes of a <cloud> element.
type Cloud struct{ Domain, Port, Path, RegisterProcedure, Protocol string }

// Tags reads the feed-level tags. It walks the document again, so that a scan costs less when they are not needed.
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
	w := d.walk()
	scope := feedScope{namespaces: map[string]string{}}
	scope.enter(w.attrsOf(&w.root))
	inChannel := false
	for w.next() {
		if w.hasChannel() && !inChannel {
			scope.enter(w.attrsOf(&w.channel))
			inChannel = true
		}
		switch {
		case w.childIs("link"):
			tags.addLink(w.attrsOf(&w.child.tag), &scope)
		case w.childIs("cloud"):
			tags.addCloud(&w, &scope)
		}
	}
	return tags
}

// addLink adds a <link> with these attributes, if it names a hub or the feed itself.
func (t *Tags) addLink(a attrs, scope *feedScope) {
	if a.hasRel("hub") {
		t.Hubs = appendTag(t.Hubs, scope.ref(a, a.get("href")))
	}
	if a.hasRel("self") {
		t.Selves = appendTag(t.Selves, scope.ref(a, a.get("href")))
	}
}

// addCloud adds the walker's current child, whose local name is cloud.
func (t *Tags) addCloud(w *walker, scope *feedScope) {
	tag := &w.child.tag
	a := w.attrsOf(tag)
	if scope.isSourceNamespace(a, string(w.prefixOf(tag))) {
		t.SourceClouds = appendTag(t.SourceClouds, scope.ref(a, textOf(w.child.content)))
		return
	}
	// Atom feeds borrow RSS's <cloud> under a prefix, so an extension's element counts too if it has a domain.
	if w.isCore(tag, "cloud") || a.get("domain") != nil {
		t.Clouds = appendTag(t.Clouds, Cloud{
			Domain:            a.getString("domain"),
			Port:              a.getString("port"),
			Path:              a.getString("path"),
			RegisterProcedure: a.getString("registerProcedure"),
			Protocol:          a.getString("protocol"),
		})
	}
}

// A feedScope is what feed-level elements inherit from the root and the channel.
type feedScope struct {
	bases      []string          // the xml:base values, outermost first
	namespaces map[string]string // by prefix, in lower case
}

// enter adds the xml:base and the namespace declarations among a tag's attributes to the scope.
func (s *feedScope) enter(a attrs) {
	s.bases = s.basesFor(a)
	for name, value := range a.all {
		if len(s.namespaces) >= maxNamespaces {
			break
		}
		if hasPrefixFold(name, "xmlns:") {
			prefix := strings.ToLower(string(name[len("xmlns:"):]))
			s.namespaces[prefix] = string(value)
		}
	}
}

// basesFor returns the xml:base values that apply to a tag with these attributes.
func (s *feedScope) basesFor(a attrs) []string {
	base := a.getString("xml:base")
	if base == "" {
		return s.bases
	}
	return append(slices.Clip(s.bases), base)
}

// ref returns the Ref for a URL in an element with these attributes.
func (s *feedScope) ref(a attrs, url []byte) Ref {
	return Ref{URL: validString(url), Bases: s.basesFor(a)}
}

// isSourceNamespace reports whether an element with these attributes and this prefix is in the namespace of
// source:cloud. It accepts every spelling of the namespace that FreshRSS accepts.
func (s *feedScope) isSourceNamespace(a attrs, prefix string) bool {
	prefix = strings.ToLower(prefix)
	declaration := strings.TrimSuffix("xmlns:"+prefix, ":")
	namespace := string(a.get(declaration))
	if namespace == "" {
		namespace = s.namespaces[prefix]
	}
	if namespace == "" { // Publishers paste the element in without declaring its prefix.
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
			return skipValue(dec)
		}
		return eachValue(dec, tags.readJSONHub)
	})
	return tags
}

// readJSONHub adds the next hub in dec. If one of the hub's members has the wrong type, the others still count.
func (t *Tags) readJSONHub(dec *json.Decoder) error {
	var hub jsonHub
	err := dec.Decode(&hub)
	ref := Ref{URL: strings.TrimSpace(hub.URL)}
	switch strings.ToLower(strings.TrimSpace(hub.Type)) {
	case "websub", "pubsubhubbub":
		t.Hubs = appendTag(t.Hubs, ref)
	case "rsscloud":
		t.SourceClouds = appendTag(t.SourceClouds, ref)
	}
	return err
}

// appendTag appends tag unless the list is full.
func appendTag[T any](tags []T, tag T) []T {
	if len(tags) == maxTags {
		return tags
	}
	return append(tags, tag)
}

// HasRel reports whether rels, a list of link relations as in HTML and Link headers, holds rel. It also accepts Atom's
// spelling of a relation as a URL (RFC 4287 section 4.2.7.2).
func HasRel(rels, rel string) bool {
	for word := range strings.FieldsSeq(rels) {
		word = strings.TrimPrefix(word, "http://www.iana.org/assignments/relation/")
		if strings.EqualFold(word, rel) {
			return true
		}
	}
	return false
}
