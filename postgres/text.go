package postgres

import (
	"strings"
	"unicode/utf8"
)

// PostgreSQL's text can hold neither NUL nor bytes that are not UTF-8, but a stranger's URL or title can contain both.
// Each such byte b is stored as the character firstEscape+b, one of the last 256 of Unicode, which are for private use. If
// a text contains one of those characters itself, each of that character's bytes is escaped in the same way.
const (
	firstEscape = 0x10FF00
	// escapePrefix is how the UTF-8 of every escape begins.
	escapePrefix = "\xf4\x8f"
)

func needsEscape(r rune) bool { return r == 0 || r >= firstEscape }

// escapeText returns a text as it is stored.
func escapeText(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var stored []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if invalid || needsEscape(r) {
			r = firstEscape + rune(text[0])
			size = 1
		}
		stored = utf8.AppendRune(stored, r)
		text = text[size:]
	}
	return string(stored)
}

// unescapeText undoes escapeText.
func unescapeText(stored string) string {
	if !strings.Contains(stored, escapePrefix) {
		return stored
	}
	var text []byte
	for _, r := range stored {
		if r >= firstEscape {
			text = append(text, byte(r-firstEscape))
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return string(text)
}
