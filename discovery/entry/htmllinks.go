package entry

import (
	"html"
	"strings"

	"rsscloud/discovery/feed"
	"rsscloud/internal/uri"
)

// maxGrowth limits by what factor resolveHTML may lengthen HTML, because every relative URL repeats its base. Only HTML
// that is made of little but links to a very long base reaches the limit.
const maxGrowth = 16

// resolveHTML makes the relative URLs in the attributes of HTML absolute, and leaves every other byte as it is. A link
// that is only a fragment stays too, because it leads to a place in the same text, such as a footnote.
func resolveHTML(markup string, base baseURL) string {
	if !mayHoldRelativeURL(markup) {
		return markup
	}
	limit := maxURLLength + maxGrowth*len(markup)
	hasBases := strings.Contains(markup, "xml:base")
	bases := baseStack{outer: base}

	var out strings.Builder
	copied := 0
	s := htmlScanner{markup: markup}
	for s.nextTag() && out.Len() < limit {
		if hasBases {
			base = bases.follow(s)
		}
		for !s.isEndTag {
			attr, ok := s.nextAttr()
			if !ok {
				break
			}
			resolved := resolveAttr(s.name, attr.name, markup[attr.start:attr.end], base, limit-out.Len())
			if resolved == "" {
				continue
			}
			if copied == 0 {
				out.Grow(len(markup) + 4*len(resolved))
			}
			out.WriteString(markup[copied:attr.start])
			out.WriteString(resolved)
			copied = attr.end
		}
	}
	if copied == 0 {
		return markup
	}
	out.WriteString(markup[copied:])
	return out.String()
}

func holdsURL(attr string) bool {
	return isAnyOf(attr, "href", "src", "poster", "cite", "data", "action", "formaction", "background", "longdesc", "xlink:href")
}

func holdsSrcset(attr string) bool { return isAnyOf(attr, "srcset", "imagesrcset") }

// mayHoldRelativeURL reports whether HTML is worth scanning, which most is not. It looks only around each equals sign.
func mayHoldRelativeURL(markup string) bool {
	for {
		end := strings.IndexByte(markup, '=')
		if end < 0 {
			return false
		}
		value := markup[end+1:]
		for end > 0 && isHTMLSpace(markup[end-1]) {
			end--
		}
		start := end
		for start > 0 && isLetter(markup[start-1]) {
			start--
		}
		name := markup[start:end]
		if holdsURL(name) && !uri.HasScheme(strings.TrimPrefix(value, `"`)) {
			return true
		}
		if holdsSrcset(name) {
			return true
		}
		markup = value
	}
}

// resolveAttr returns an attribute's value with absolute URLs, or "" if the value stays as it is. It stops resolving
// when it has used up room bytes.
func resolveAttr(tag, name, value string, base baseURL, room int) string {
	switch {
	case room <= 0:
		return ""
	case isAnyOf(name, "data") && !isAnyOf(tag, "object"):
		return ""
	case holdsURL(name):
		return resolveInHTML(value, base)
	case holdsSrcset(name):
		return resolveSrcset(value, base, room)
	default:
		return ""
	}
}

// resolveInHTML makes a URL absolute. Both the URL and the result are escaped as HTML. The result is "" if the URL stays
// as it is.
func resolveInHTML(escaped string, base baseURL) string {
	if uri.HasScheme(escaped) {
		return ""
	}
	ref := uri.EscapeIRI(strings.TrimSpace(feed.Unescape(escaped)))
	if ref == "" || ref[0] == '#' || uri.HasScheme(ref) {
		return ""
	}
	if ref[0] != '/' && ref[0] != '?' {
		ref = "./" + ref // Browsers accept a name such as "12:30.jpg", but net/url needs this before it.
	}
	return html.EscapeString(base.resolve(ref))
}

// resolveSrcset is resolveAttr for a list of images, such as "a.jpg 1x, b.jpg 2x". A URL in it may hold commas, but
// does not end with one (https://html.spec.whatwg.org/#parsing-a-srcset-attribute).
func resolveSrcset(list string, base baseURL, room int) string {
	var out strings.Builder
	copied := 0
	for at := 0; at < len(list) && out.Len() < room; {
		if isHTMLSpace(list[at]) || list[at] == ',' {
			at++
			continue
		}
		start := at
		for at < len(list) && !isHTMLSpace(list[at]) {
			at++
		}
		ref := strings.TrimRight(list[start:at], ",")
		at = start + len(ref)
		if resolved := resolveInHTML(ref, base); resolved != "" {
			out.WriteString(list[copied:start])
			out.WriteString(resolved)
			copied = at
		}
		for at < len(list) && list[at] != ',' { // Skip the image's width or density.
			at++
		}
	}
	if copied == 0 {
		return ""
	}
	out.WriteString(list[copied:])
	return out.String()
}

// maxNestedBases limits how many elements with an xml:base may be open at once inside XHTML.
const maxNestedBases = 16

// A baseStack follows the xml:base attributes inside XHTML.
type baseStack struct {
	outer baseURL
	open  []baseElement // the innermost last
}

// A baseElement is an open element that has an xml:base.
type baseElement struct {
	name   string
	base   baseURL
	nested int // how many elements with the same name are open inside it
}

// follow takes in the scanner's current tag, and returns the base for the URLs in that tag. It reads the attributes with
// its own copy of the scanner.
func (b *baseStack) follow(s htmlScanner) baseURL {
	base := b.outer
	var innermost *baseElement
	if len(b.open) > 0 {
		innermost = &b.open[len(b.open)-1]
		base = innermost.base
	}
	hasSameName := innermost != nil && innermost.name == s.name
	if s.isEndTag {
		if hasSameName && innermost.nested == 0 {
			b.open = b.open[:len(b.open)-1]
		} else if hasSameName {
			innermost.nested--
		}
		return base
	}

	var ref string
	for s.inTag {
		if attr, _ := s.nextAttr(); attr.name == "xml:base" {
			ref = feed.Unescape(s.markup[attr.start:attr.end])
		}
	}
	if own := base.rebase(ref); len(own.text) <= maxURLLength {
		base = own
	}
	switch {
	case s.markup[s.at-1] == '/': // The element is empty.
	case ref != "" && len(b.open) < maxNestedBases:
		b.open = append(b.open, baseElement{name: s.name, base: base})
	case hasSameName:
		innermost.nested++
	}
	return base
}
