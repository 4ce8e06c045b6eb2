package postgres

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func TestSpellCastsParametersAndLeavesOutTheUnused(t *testing.T) {
	params := []any{"unused", int64(7), []byte(nil), true}
	query, bind := spell(`SELECT ?2 WHERE a LIKE ? AND ?4 = ?2`, params)
	if want := `SELECT $1::bigint WHERE a ILIKE $2::bytea AND $3::bigint = $1::bigint`; query != want {
		t.Errorf("got %s", query)
	}
	if diff := cmp.Diff([]any{int64(7), []byte(nil), int64(1)}, bind(params)); diff != "" {
		t.Error(diff)
	}
}

func FuzzAnyTextIsStoredAndComesBack(f *testing.F) {
	for _, text := range []string{"", "café", "caf\xe9", "\x00", "\uFFFD", "\U0010FF41", "\U0010FEFF\xf4\x8f"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if stored := escape(text); !utf8.ValidString(stored) || strings.Contains(stored, "\x00") || unescape(stored) != text {
			t.Errorf("%q is stored as %q, and comes back as %q", text, stored, unescape(stored))
		}
	})
}
