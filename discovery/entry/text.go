package entry

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var (
	textToHTML = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r\n", "<br>\n", "\r", "<br>\n", "\n", "<br>\n")
	reference  = regexp.MustCompile(`&(#[0-9]+|#[xX][0-9a-fA-F]+|[a-zA-Z][a-zA-Z0-9]+);`)
)

// oneLine collapses white space, as a title is shown.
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

// AppendText appends the text that a browser shows for HTML. It calls link, if not nil, with the target of each
// hyperlink as it is written.
func AppendText(text []byte, markup string, link func(href string)) []byte {
	hidden := false
	for z := html.NewTokenizer(strings.NewReader(markup)); ; {
		switch kind := z.Next(); kind {
		case html.ErrorToken:
			return text
		case html.TextToken:
			if !hidden {
				text = append(text, z.Text()...)
			}
		default:
			name, more := z.TagName()
			tag := atom.Lookup(name)
			hidden = kind == html.StartTagToken && (tag == atom.Script || tag == atom.Style)
			if breaksWords(tag) {
				text = append(text, ' ')
			}
			for more && tag == atom.A && link != nil {
				var value []byte
				if name, value, more = z.TagAttr(); string(name) == "href" {
					link(string(value))
				}
			}
		}
	}
}

func breaksWords(tag atom.Atom) bool {
	switch tag {
	case atom.Br, atom.P, atom.Div, atom.Li, atom.Td, atom.Th, atom.Dt, atom.Dd, atom.Hr, atom.Pre, atom.Blockquote,
		atom.Figcaption, atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		return true
	default:
		return false
	}
}

// looseText reads an RSS title or name. RSS does not say whether these are text or HTML, and feeds hold both, so
// only an end tag or a character reference is taken for HTML: "Vec<T> & co" stays as it is.
func looseText(text string) string {
	if strings.Contains(text, "</") {
		return PlainText(text)
	}
	if strings.Contains(text, "&") {
		text = reference.ReplaceAllStringFunc(text, html.UnescapeString)
	}
	return oneLine(text)
}
