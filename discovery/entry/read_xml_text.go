package entry

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"rsscloud/discovery/feed"
)

// rssHTML returns the HTML in an RSS element. The HTML should be escaped, but some feeds leave it unescaped.
func rssHTML(e feed.Element) string {
	if e.HasChildren() {
		return e.Markup()
	}
	return e.Text()
}

// atomHTML returns an Atom text construct or <content> as HTML (RFC 4287 sections 3.1 and 4.1.3). The HTML is empty for
// a media type that is neither text nor HTML. s is the scope inside e.
func atomHTML(s scope, e feed.Element) writtenHTML {
	kind := strings.ToLower(e.Attr("type"))
	var markup string
	switch {
	case kind == "application/octet-stream", strings.EqualFold(e.Attr("mode"), "base64"): // The mode is from Atom 0.3.
		markup = base64HTML(e.Text(), kind)
	case strings.Contains(kind, "xhtml") && e.HasChildren():
		if div, ok := wrapperDiv(e); ok {
			s = s.enter(div)
			e = div
		}
		markup = e.Markup()
	case strings.Contains(kind, "html"):
		markup = rssHTML(e)
	case kind == "" && e.HasChildren(): // Atom 0.3 allowed markup without a type.
		markup = e.Markup()
	case isPlainText(kind):
		markup = textToHTML(e.Text())
	}
	return writtenHTML{markup, s.base}
}

// isPlainText reports whether the type of an Atom element, which is not one for HTML, is one for text.
func isPlainText(kind string) bool {
	return !strings.Contains(kind, "/") || strings.HasPrefix(kind, "text/")
}

// base64HTML decodes the content of an Atom element of the given type as HTML. It returns "" if that is no text.
func base64HTML(encoded, kind string) string {
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	text := string(decoded)
	if err != nil || !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return ""
	}
	isUntyped := kind == "" || kind == "application/octet-stream"
	switch {
	case strings.Contains(kind, "html"), isUntyped && strings.Contains(text, "</"):
		return strings.TrimSpace(text)
	case isUntyped, isPlainText(kind):
		return textToHTML(text)
	default:
		return ""
	}
}

// wrapperDiv returns the <div> that wraps all the XHTML in e, and reports whether there is one. That <div> is not part
// of the content (RFC 4287 section 3.1.1.3).
func wrapperDiv(e feed.Element) (div feed.Element, ok bool) {
	for child := range e.Children() {
		if ok || !child.Is("div") {
			return feed.Element{}, false
		}
		div = child
		ok = true
	}
	return div, ok && div.Text() == e.Text()
}
