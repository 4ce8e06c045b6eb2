package cloud

import (
	"net/url"
	"regexp"
	"strings"
	"unicode"
)

// Redact returns a feed's URL for the log: without its password, and without what could be a private feed's key in its path or query.
func Redact(feedURL string) string {
	if len(feedURL) > MaxURL {
		return "(too long)"
	}
	if strings.Contains(feedURL, "@") {
		u, err := url.Parse(feedURL)
		if err != nil || u.Opaque != "" { // as when it starts with a login, and no scheme
			return "(invalid)"
		}
		if _, has := u.User.Password(); u.User != nil && !has {
			u.User = url.User("xxxxx") // a name alone is a token
		}
		feedURL = u.Redacted()
	}
	feedURL, _, _ = strings.Cut(feedURL, "#")
	start, query, _ := strings.Cut(feedURL, "?")
	ending := feedURL[len(start):]
	if query != "" && !plainQuery.MatchString(query) {
		ending = "?…"
	}
	_, path := SplitURL(start)
	if !strings.Contains(start, "://") { // it is refused, but may be a feed's URL without the scheme
		_, path, _ = strings.Cut(start, "/")
	}
	if isPlainPath(path) && ending != "?…" {
		return feedURL
	}
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if !isPlainPath(segment) {
			segments[i] = "…"
		}
	}
	return start[:len(start)-len(path)] + strings.Join(segments, "/") + ending
}

// isPlainPath reports whether a path is all words and small numbers, as "/Podcast/2027/show-notes.rss2" is. Each ping
// asks, so this is no regular expression.
func isPlainPath(path string) bool {
	for word := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune("/.-_~@", r) }) {
		letters := strings.TrimRightFunc(word, unicode.IsDigit)
		digits := len(word) - len(letters)
		switch {
		case letters == "" && digits <= 5:
		case letters == "" || len(letters) > 12 || digits > 2 || !unicode.IsLetter(rune(letters[0])):
			return false
		case len(letters) > 4 && strings.ContainsFunc(letters[1:], unicode.IsUpper):
			return false
		case strings.ContainsFunc(letters, func(r rune) bool { return !unicode.IsLetter(r) }):
			return false
		}
	}
	return true
}

// plainQuery matches queries such as "feed=rss2&cat=7", whose values are too short to be keys.
var plainQuery = regexp.MustCompile(`^(\w{1,12}(=[\w-]{0,7})?(&|$))+$`)

// Mention returns a URL, valid or not, in a form that a refusal may quote. Refusals are logged.
func Mention(raw string) string { return Clip(Redact(raw), 160) }
