package postgres

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzAnyTextIsStoredAndComesBack(f *testing.F) {
	for _, text := range []string{"", "café", "caf\xe9", "\x00", "\uFFFD", "\U0010FF41", "\U0010FEFF\xf4\x8f"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stored := escapeText(text)
		if !utf8.ValidString(stored) || strings.Contains(stored, "\x00") || unescapeText(stored) != text {
			t.Errorf("%q is stored as %q, and comes back as %q", text, stored, unescapeText(stored))
		}
	})
}
