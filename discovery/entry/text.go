package entry

import (
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"rsscloud/discovery/feed"
)

// htmlEscaper replaces only single bytes, for which a Replacer has its fastest method.
var htmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "<br>\n", "\n", "<br>\n")

// textToHTML returns HTML that shows plain text, with its line breaks.
func textToHTML(text string) string {
	return htmlEscaper.Replace(strings.ReplaceAll(strings.TrimSpace(text), "\r\n", "\n"))
}

// oneLine trims text and collapses the white space in it, as a browser does with a title.
func oneLine(text string) string {
	if !strings.ContainsAny(text, "\n\r\t") && !strings.Contains(text, "  ") {
		return strings.TrimSpace(text)
	}
	return strings.Join(strings.Fields(text), " ")
}

// PlainText returns the words that a browser shows for HTML, on one line.
func PlainText(markup string) string {
	if !strings.ContainsAny(markup, "<&") {
		return oneLine(markup)
	}
	return oneLine(string(AppendText(nil, markup, nil)))
}

// AppendText appends the text that a browser shows for HTML. If link is not nil, AppendText calls it with the
// unresolved target of each hyperlink.
func AppendText(text []byte, markup string, link func(href string)) []byte {
	tokenizer := html.NewTokenizer(strings.NewReader(markup))
	hidden := false // inside <script> or <style>
	for {
		kind := tokenizer.Next()
		switch kind {
		case html.ErrorToken:
			return text
		case html.TextToken:
			if !hidden {
				text = append(text, tokenizer.Text()...)
			}
		default:
			name, hasAttrs := tokenizer.TagName()
			tag := atom.Lookup(name)
			hidden = kind == html.StartTagToken && (tag == atom.Script || tag == atom.Style)
			if separatesWords(tag) {
				text = append(text, ' ')
			}
			if tag == atom.A && hasAttrs && link != nil {
				eachHref(tokenizer, link)
			}
		}
	}
}

// eachHref calls link with each href attribute of the tokenizer's current tag.
func eachHref(tokenizer *html.Tokenizer, link func(href string)) {
	for {
		name, value, more := tokenizer.TagAttr()
		if string(name) == "href" {
			link(string(value))
		}
		if !more {
			return
		}
	}
}

// separatesWords reports whether a browser shows the text on the two sides of a tag apart.
func separatesWords(tag atom.Atom) bool {
	switch tag {
	case atom.Br, atom.P, atom.Div, atom.Li, atom.Td, atom.Th, atom.Dt, atom.Dd, atom.Hr, atom.Pre, atom.Blockquote,
		atom.Figcaption, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		return true
	default:
		return false
	}
}

// rssPlainText returns an RSS title or name as plain text. RSS does not say whether these are text or HTML, and feeds
// hold both. So only an end tag or a character reference is taken as a sign of HTML, and "Vec<T> & co" stays as it is.
func rssPlainText(text string) string {
	if strings.Contains(text, "</") {
		return PlainText(text)
	}
	return oneLine(feed.Unescape(text))
}

// clip returns a copy of the start of text that has at most limit bytes, and does not end inside a character.
func clip(text string, limit int) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), limit)], ""))
}
