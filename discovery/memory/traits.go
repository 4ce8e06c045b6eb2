package memory

import (
	"cmp"
	"html"
	"slices"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"

	"rsscloud/discovery/entry"
)

// traits are hashes of an entry's parts. A part that the entry lacks has the hash zero.
type traits struct {
	// These say which entry it is. guid and link leave out the scheme, and guidPath and linkPath the host too. page is the
	// link's path without its query.
	guid, link               uint64
	guidPath, linkPath, page uint32
	title, text, published   uint32

	updated seconds

	// These say what a reader sees, apart from the link and the dates. Each URL is divided among them: look has its host,
	// files the last segment of its path, and tokens the rest.
	look, files, tokens uint32
}

// anyDate is when the entry was published or, failing that, updated.
func (t *traits) anyDate() uint32 { return cmp.Or(t.published, uint32(t.updated)) }

// revision tells the entry's edits apart.
func (t *traits) revision() uint32 { return uint32(keyOf(t.look, t.files, t.page)) } //nolint:gosec // Any 32 bits will do.

// exactKey is the same for entries that neither a reader nor the publisher could tell apart.
func (t *traits) exactKey() uint64 {
	return t.nameKey() ^ keyOf(t.anyDate(), t.look, t.files, t.tokens)
}

// nameKey is the same for entries that have the same guid and the same link.
func (t *traits) nameKey() uint64 { return t.guid*mixer + t.link }

const mixer = 0x9E3779B97F4A7C15

// keyOf combines hashes.
func keyOf(hashes ...uint32) uint64 {
	key := uint64(1)
	for _, h := range hashes {
		key = (key ^ key>>29 ^ uint64(h)) * mixer
	}
	return key ^ key>>32
}

func hash64(text string) uint64 {
	if text == "" {
		return 0
	}
	return xxh3.HashString(text)
}

func hash32(text string) uint32 { return uint32(hash64(text)) } //nolint:gosec // Any 32 bits will do.

func sum32(text []byte) uint32 { return uint32(xxh3.Hash(text)) } //nolint:gosec // Any 32 bits will do.

// A traitHasher collects what a reader sees of an entry, in a form that does not depend on how the feed is laid out.
type traitHasher struct {
	words, files, tokens []byte
	ownHost              string // is left out of URLs, so that a site can move without editing every post
}

// traitsOf returns the traits of a parsed entry. homePage is its feed's link.
func (h *traitHasher) traitsOf(e *entry.Entry, homePage string) traits {
	t := traits{guid: hash64(e.GUID), title: hash32(e.Title), updated: secondsOf(e.Updated)}
	if strings.HasPrefix(e.GUID, "http") {
		guid := splitURL(e.GUID)
		t.guid = hash64(guid.host + guid.path + guid.query)
		t.guidPath = hash32(guid.path + guid.query)
	}
	link := splitURL(e.Link)
	if e.Link != "" && e.Link != homePage {
		t.link = hash64(link.host + link.path + link.query)
		t.linkPath = hash32(link.path + link.query)
		t.page = hash32(link.path)
	}
	if !e.Published.IsZero() {
		t.published = uint32(e.Published.Unix()) //nolint:gosec // A date before 1970 still differs from others.
	}

	h.words = slices.Grow(h.words[:0], len(e.Summary)+len(e.Content)+len(e.Title))
	h.files, h.tokens = h.files[:0], h.tokens[:0]
	h.ownHost = link.host
	h.addHTML(e.Summary)
	h.addHTML(e.Content)
	if len(h.words) > 0 {
		t.text = sum32(h.words) ^ sum32(h.files)
	}

	h.addText(e.Title)
	e.EachDetail(h.addText, h.addURL)
	for _, enclosure := range e.Enclosures {
		// A reader must be told where an enclosure has moved to, even if the site has moved with it.
		h.addText(splitURL(enclosure.URL).host)
	}
	t.look, t.files, t.tokens = sum32(h.words), sum32(h.files), sum32(h.tokens)
	return t
}

// addHTML adds HTML without its comments and without the attributes that show nothing.
func (h *traitHasher) addHTML(markup string) {
	for markup != "" {
		text, rest, _ := strings.Cut(markup, "<")
		h.addText(html.UnescapeString(text))
		markup = rest
		if comment, ok := strings.CutPrefix(rest, "!--"); ok {
			_, markup, _ = strings.Cut(comment, "-->")
		} else if rest != "" && (rest[0] == '/' || unicode.IsLetter(rune(rest[0]))) {
			var tag string
			tag, markup, _ = strings.Cut(rest, ">")
			h.addTag(tag)
		}
	}
}

func (h *traitHasher) addTag(tag string) {
	for {
		before, rest, found := strings.Cut(tag, `="`)
		if !found {
			h.addText(strings.TrimSuffix(tag, "/"))
			return
		}
		var value string
		value, tag, _ = strings.Cut(rest, `"`)
		nameStart := strings.LastIndexAny(before, " \t\n") + 1
		h.addText(before[:nameStart])
		if name := before[nameStart:]; !isHiddenAttribute(name) {
			h.addText(name)
			h.addText(html.UnescapeString(value))
		}
	}
}

// isHiddenAttribute reports whether an attribute is only for the site's own scripts and styles. Templates give these new
// values at every request.
func isHiddenAttribute(name string) bool {
	return name == "id" || name == "class" || name == "nonce" || strings.HasPrefix(name, "data-")
}

// addText adds the words of a text, whatever white space is between them.
func (h *traitHasher) addText(text string) {
	hasURL := strings.Contains(text, "://")
	for text != "" {
		end := 0
		for end < len(text) && text[end] > ' ' {
			end++
		}
		switch word := text[:end]; {
		case word == "":
		case hasURL && strings.HasPrefix(word, "http"):
			h.addURL(word)
		default:
			h.words = append(h.words, word...)
			h.words = append(h.words, ' ')
		}
		text = text[min(end+1, len(text)):]
	}
}

func (h *traitHasher) addURL(url string) {
	u := splitURL(url)
	if u.host != h.ownHost {
		h.words = append(h.words, u.host...)
	}
	h.words = append(h.words, '/')
	fileStart := strings.LastIndexByte(strings.TrimSuffix(u.path, "/"), '/') + 1
	h.files = append(h.files, u.path[fileStart:]...)
	h.files = append(h.files, ' ')
	h.tokens = append(h.tokens, u.path[:fileStart]...)
	h.tokens = append(h.tokens, u.query...)
}
