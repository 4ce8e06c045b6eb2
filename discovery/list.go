package discovery

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"rsscloud/discovery/feed"
)

// A List is a list of feeds, such as a feed reader exports.
type List struct {
	OPML  bool
	Feeds []Listed
}

// Listed is one feed of a List. Its URL is not validated.
type Listed struct {
	URL  string
	Line int // counted from 1
}

// ReadList reads OPML, or text with one URL on each line. The text may have blank lines and # comments. contentType
// may name a charset.
func ReadList(body []byte, contentType string) (List, error) {
	text := feed.ToUTF8(body, contentType)
	if bytes.HasPrefix(bytes.TrimLeftFunc(text, isBlank), []byte("<")) {
		return readOPML(text)
	}
	return readLines(string(text))
}

func readLines(text string) (List, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	var list List
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimFunc(line, isBlank)
		if line == "" || line[0] == '#' {
			continue
		}
		url, ok := urlOfLine(line)
		if !ok {
			return List{}, fmt.Errorf("line %d has a space in or after its URL; write it as %%20, or put # before what follows the URL", i+1)
		}
		list.add(url, i+1)
	}
	return list, nil
}

// urlOfLine returns a line without what follows its URL: a comment, another column, or Newsboat's quoted tags or ~name.
// It reports false if a bare word follows, because that could be either a tag or the rest of the URL.
func urlOfLine(line string) (url string, ok bool) {
	end := strings.IndexFunc(line, unicode.IsSpace)
	if end < 0 || !strings.Contains(line[:end], "://") {
		return line, true
	}
	rest := strings.TrimLeft(line[end:], " ")
	return line[:end], strings.ContainsAny(rest[:1], "#\t\"~")
}

// isBlank reports whether r is white space or a byte order mark. Joining files leaves their marks in the middle.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }

func (l *List) add(url string, line int) {
	l.Feeds = append(l.Feeds, Listed{URL: withoutFeedScheme(url), Line: line})
}

// withoutFeedScheme turns feed://host and feed:https://host, which Safari and iTunes export, into ordinary URLs.
func withoutFeedScheme(url string) string {
	scheme, rest, _ := strings.Cut(url, ":")
	if !strings.EqualFold(scheme, "feed") {
		return url
	}
	if strings.HasPrefix(rest, "//") {
		return "http:" + rest
	}
	return rest
}
