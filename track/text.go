package track

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/net/idna"

	"rsscloud/discovery/entry"
)

// maxFacts bounds the keys that an entry's links make.
const maxFacts = 4096

// A Text is all that queries can ask about an entry. It never changes.
type Text struct {
	words
	facts []key
	place *vector
}

// Read takes the words of an entry's title, categories, summary and content; the hosts of its link and its feed; its
// hyperlinks, its language and its point.
func Read(f *entry.Feed, e *entry.Entry) *Text {
	room := min(MaxWords, 16+(len(e.Title)+len(e.Summary)+len(e.Content))/6)
	t := &Text{words: words{make([]key, 0, room), make([]key, 0, room)}, facts: make([]key, 0, 32)}
	buffer := make([]byte, 0, max(len(e.Title), len(e.Summary), len(e.Content)))
	for _, plain := range append([]string{e.Title}, e.Categories...) {
		t.readField(append(buffer, plain...))
	}
	base, _ := url.Parse(cmp.Or(e.Base, e.Link, f.URL)) // without one, only absolute links count
	for _, markup := range [...]string{e.Summary, e.Content} {
		if markup != "" {
			t.readField(entry.AppendText(buffer, markup, func(href string) { t.addAddress(linkFact, base, href) }))
		}
	}
	t.addAddress(siteFact, nil, f.URL)
	t.addAddress(siteFact, nil, e.Link)
	if code := languageCode(cmp.Or(e.Language, f.Language)); code != "" {
		t.facts = append(t.facts, someLanguage, factKey(languageFact, code))
	}
	if e.Point != nil {
		t.place = new(vectorAt(e.Point.Lat, e.Point.Lon))
		t.facts = appendCells(t.facts, *t.place)
	}
	return t
}

// Size is about the bytes that the Text takes.
func (t *Text) Size() int { return 128 + 8*(cap(t.folded)+cap(t.exact)+cap(t.facts)) }

func (t *Text) readField(text []byte) {
	if t.read(text); len(t.folded) < MaxWords {
		t.add(gap, gap)
	}
}

// The kinds of fact, as seeds of their keys.
const (
	siteFact = iota + 1
	linkFact
	languageFact
	cellFact
)

func factKey(kind uint64, value string) key { return key(xxh3.HashStringSeed(value, kind)) }

// addAddress adds a URL's host and each domain above it, and for a link the URL itself.
func (t *Text) addAddress(kind uint64, base *url.URL, address string) {
	if kind == linkFact && len(t.facts) > maxFacts {
		return
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return
	}
	if u.Scheme == "" && base != nil {
		u = base.ResolveReference(u)
	}
	host, rest := splitAddress(u)
	if kind == linkFact && rest != "" {
		t.facts = append(t.facts, factKey(kind, host+rest))
	}
	for ; host != ""; _, host, _ = strings.Cut(host, ".") {
		t.facts = append(t.facts, factKey(kind, host))
	}
}

// readAddress is splitAddress for a URL that may lack its scheme.
func readAddress(address string) (host, rest string) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		if u, err = url.Parse("http://" + address); err != nil {
			return "", ""
		}
	}
	if host, rest = splitAddress(u); strings.HasPrefix(host, ".") {
		return "", ""
	}
	return host, rest
}

// splitAddress leaves out what seldom tells pages apart: the scheme, "www.", the port, a final slash and the fragment.
// The host is empty unless it is a web address.
func splitAddress(u *url.URL) (host, rest string) {
	const longestHost = 253
	host = strings.ToLower(u.Hostname())
	if !isPlain(host) {
		var err error
		if host, err = idna.Lookup.ToASCII(host); err != nil || !isPlain(host) {
			return "", ""
		}
	}
	for host = strings.TrimRight(host, "."); strings.HasPrefix(host, "www."); {
		host = host[len("www."):]
	}
	if host == "" || len(host) > longestHost || u.Scheme != "http" && u.Scheme != "https" {
		return "", ""
	}
	if rest = strings.TrimRight(u.EscapedPath(), "/"); u.RawQuery != "" {
		rest += "?" + u.RawQuery
	}
	// A query can hold these only as escapes.
	if strings.ContainsAny(rest, `()|"`) {
		rest = strings.NewReplacer("(", "%28", ")", "%29", "|", "%7C", `"`, "%22").Replace(rest)
	}
	return host, rest
}

func isPlain(host string) bool {
	return !strings.ContainsFunc(host, func(r rune) bool { return r > 'z' || !isAlphanumeric(byte(r)) && r != '.' && r != '-' && r != '_' })
}

// languageCode returns the language of a tag such as en-GB, or "".
func languageCode(tag string) string {
	if end := strings.IndexAny(tag, "-_"); end >= 0 {
		tag = tag[:end]
	}
	code := strings.ToLower(strings.TrimSpace(tag))
	if len(code) < 2 || len(code) > 3 || code == "und" || strings.ContainsFunc(code, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return ""
	}
	return code
}
