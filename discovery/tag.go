package discovery

import (
	"bytes"
	"strings"

	"golang.org/x/net/html"

	"rsscloud/discovery/feed"
)

// currentTag returns the tag that the tokenizer has just found, with its attributes unescaped as a feed's are. The
// tokenizer's own rule takes some entities without their semicolon, and so turns "&reg_id=7" in a URL into "®_id=7".
func currentTag(tokenizer *html.Tokenizer) html.Token {
	raw := tokenizer.Raw()
	if bytes.IndexByte(raw, '&') < 0 {
		return tokenizer.Token()
	}
	// With every ampersand escaped, a tokenizer returns the values as they are written.
	escaped := bytes.ReplaceAll(raw, []byte("&"), []byte("&amp;"))
	literal := html.NewTokenizer(bytes.NewReader(escaped))
	literal.Next()
	tag := literal.Token()
	for i, a := range tag.Attr {
		tag.Attr[i].Val = feed.Unescape(a.Val)
	}
	return tag
}

// attr returns the trimmed value of a tag's attribute, or "". The name must be in lower case.
func attr(tag html.Token, name string) string {
	for _, a := range tag.Attr {
		if a.Key == name {
			return strings.TrimSpace(a.Val)
		}
	}
	return ""
}
