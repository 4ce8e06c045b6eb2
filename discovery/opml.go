package discovery

import (
	"bytes"
	"errors"
	"regexp"
	"strings"

	"golang.org/x/net/html"
)

// readOPML reads the feeds of an OPML file. It uses the HTML tokenizer, because real exports have bare ampersands,
// markup inside attributes and names in any letter case, and an XML parser would stop at the first of these.
func readOPML(text []byte) (List, error) {
	list := List{OPML: true}
	tokenizer := html.NewTokenizer(bytes.NewReader(text))
	sawRoot := false
	nextLine := 1
	for {
		kind := tokenizer.Next()
		line := nextLine
		nextLine += bytes.Count(tokenizer.Raw(), []byte("\n"))
		tokenizer.NextIsNotRawText() // OPML's <title> is not HTML's, whose content is raw text.

		var tag html.Token
		if kind == html.StartTagToken || kind == html.SelfClosingTagToken || kind == html.EndTagToken {
			tag = currentTag(tokenizer)
		}
		localName := tag.Data[strings.IndexByte(tag.Data, ':')+1:]
		var url string
		switch {
		case kind == html.ErrorToken && sawRoot:
			return List{}, errors.New("the OPML ends before </opml>; it is cut short, or a quotation mark is unmatched")
		case kind == html.ErrorToken:
			return List{}, errors.New("it starts as XML or HTML does, but has no <opml> element")
		case kind == html.TextToken:
			url = feedURLInText(tokenizer.Raw())
		case localName == "opml" && kind == html.StartTagToken:
			sawRoot = true
		case localName == "opml":
			return list, nil
		case localName == "outline":
			url = outlineFeedURL(tag)
		}
		if url != "" {
			list.add(url, line)
		}
	}
}

var xmlURLAttribute = regexp.MustCompile(`(?i)\sxmlUrl\s*=\s*["']`)

// feedURLInText returns the value of an xmlUrl attribute that the tokenizer took for text, or "". That happens when an
// unescaped <a href="…"> in an outline's description ends the outline's tag early.
func feedURLInText(text []byte) string {
	match := xmlURLAttribute.FindIndex(text)
	if match == nil {
		return ""
	}
	tokenizer := html.NewTokenizer(strings.NewReader("<outline" + string(text[match[0]:])))
	tokenizer.Next()
	return outlineFeedURL(currentTag(tokenizer))
}

// outlineFeedURL returns the xmlUrl attribute of an <outline> (OPML 2.0, "Subscription lists"). Some readers
// write url instead, which counts if the outline's type is rss or atom.
func outlineFeedURL(outline html.Token) string {
	if url := attr(outline, "xmlurl"); url != "" {
		return url
	}
	kind := attr(outline, "type")
	if strings.EqualFold(kind, "rss") || strings.EqualFold(kind, "atom") {
		return attr(outline, "url")
	}
	return ""
}
