package discovery

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"rsscloud/discovery/feed"
)

// A List is a reader's feeds.
type List struct {
	OPML  bool
	Feeds []Listed
}

// Listed is one feed of a List. Its URL is not validated.
type Listed struct {
	URL  string
	Line int // from 1
}

// ReadList reads OPML, or one URL a line with any blank lines and # comments. contentType may name a charset.
func ReadList(body []byte, contentType string) (List, error) {
	text := feed.Text(body, contentType)
	if bytes.HasPrefix(bytes.TrimLeftFunc(text, isBlank), []byte("<")) {
		return readOPML(text)
	}
	var list List
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		if line = strings.TrimFunc(line, isBlank); line == "" || line[0] == '#' {
			continue
		}
		if end := strings.IndexFunc(line, unicode.IsSpace); end > 0 && strings.Contains(line[:end], "://") {
			// A comment, another column, or Newsboat's tags or name. A bare word could be a tag, or the rest of the URL.
			if rest := strings.TrimLeft(line[end:], " "); !strings.ContainsAny(rest[:1], "#\t\"~") {
				return List{}, fmt.Errorf("line %d has a space in or after its URL; write it as %%20, or put # before what follows the URL", i+1)
			}
			line = line[:end]
		}
		list.add(line, i+1)
	}
	return list, nil
}

// isBlank takes in the byte order marks that files leave behind when they are joined.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

// add also reads the feed: scheme of Safari's and iTunes' exports, in both its forms.
func (l *List) add(url string, line int) {
	if scheme, rest, _ := strings.Cut(url, ":"); strings.EqualFold(scheme, "feed") {
		if url = rest; strings.HasPrefix(rest, "//") {
			url = "http:" + rest
		}
	}
	l.Feeds = append(l.Feeds, Listed{URL: url, Line: line})
}

// readOPML uses HTML's tokenizer, because exports have bare ampersands, markup inside attributes, and names in any
// letter case, and an XML parser would stop at the first.
func readOPML(text []byte) (List, error) {
	list, line, opened := List{OPML: true}, 1, false
	for tokens := html.NewTokenizer(bytes.NewReader(text)); ; {
		kind, at := tokens.Next(), line
		line += bytes.Count(tokens.Raw(), []byte("\n"))
		tokens.NextIsNotRawText()
		if kind == html.TextToken {
			if url := strayFeed(tokens.Raw()); url != "" {
				list.add(url, at)
			}
		}
		name, more := tokens.TagName()
		switch name := string(name[bytes.IndexByte(name, ':')+1:]); {
		case kind == html.ErrorToken && opened:
			return List{}, errors.New("the OPML ends before </opml>; it is cut short, or a quotation mark is unmatched")
		case kind == html.ErrorToken:
			return List{}, errors.New("it starts as XML or HTML does, but has no <opml> element")
		case name == "opml" && kind != html.StartTagToken:
			return list, nil
		case name == "opml":
			opened = true
		case name == "outline":
			if url := outlineFeed(tokens, more); url != "" {
				list.add(url, at)
			}
		}
	}
}

var xmlURL = regexp.MustCompile(`(?i)\sxmlUrl\s*=\s*["']`)

// strayFeed returns the xmlUrl in the rest of an outline that ended early, as one does at an unescaped <a href="…"> in
// its description.
func strayFeed(text []byte) string {
	at := xmlURL.FindIndex(text)
	if at == nil {
		return ""
	}
	tokens := html.NewTokenizer(strings.NewReader("<outline" + string(text[at[0]:])))
	tokens.Next()
	_, more := tokens.TagName()
	return outlineFeed(tokens, more)
}

// outlineFeed returns an outline's xmlUrl (OPML 2.0, "Subscription lists"), or the url that some give in its place.
func outlineFeed(tokens *html.Tokenizer, more bool) string {
	var url string
	var isFeed bool
	for more {
		var name, value []byte
		name, value, more = tokens.TagAttr()
		switch value := strings.TrimSpace(string(value)); string(name) {
		case "xmlurl":
			return value
		case "url":
			url = value
		case "type":
			isFeed = strings.EqualFold(value, "rss") || strings.EqualFold(value, "atom")
		}
	}
	if !isFeed {
		return ""
	}
	return url
}
