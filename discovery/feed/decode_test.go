package feed_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"rsscloud/discovery/feed"
)

func declaring(label, title string) string {
	return `<?xml version="1.0" encoding="` + label + `"?><rss><channel><title>` + title + `</title></channel></rss>`
}

func TestCharsetWarning(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(declaring("UTF-16", "é"))
	clause := func(header, declared, used string) string {
		return `its Content-Type names the charset "` + header + `", but its XML declaration names "` + declared +
			`"; it was read as "` + used + `"`
	}
	const lossy = ", and some bytes did not decode"
	for name, tc := range map[string]struct{ charset, body, want string }{
		"the same label":      {"utf-8", declaring("UTF-8", "é"), ""},
		"aliases":             {"latin1", declaring("ISO-8859-1", "\xe9"), ""},
		"UTF-16's byte order": {"UTF-16BE", wide, ""},
		"no charset":          {"", declaring("KOI8-R", "\xe9"), ""},
		"no declaration":      {"latin1", "<rss><channel/></rss>", ""},
		"JSON Feed":           {"latin1", `{"items": [{"title": "<?xml encoding='utf-8'?>"}]}`, ""},
		"UTF-8 as Latin-1":    {"ISO-8859-1", declaring("UTF-8", "é"), clause("ISO-8859-1", "UTF-8", "ISO-8859-1")},
		"Cyrillic as UTF-8":   {"utf-8", declaring("windows-1251", "\xdf"), clause("utf-8", "windows-1251", "utf-8") + lossy},
		"Latin-1 as Japanese": {"Shift_JIS", declaring("latin1", "\xfd"), clause("Shift_JIS", "latin1", "Shift_JIS") + lossy},
		"after stray output":  {"latin1", "Notice: oops\n" + declaring("UTF-8", ""), clause("latin1", "UTF-8", "latin1")},
		"byte order mark":     {"latin1", "\uFEFF" + declaring("UTF-8", "é"), clause("latin1", "UTF-8", "UTF-8")},
		"UTF-16 as UTF-8":     {"utf-8", wide, clause("utf-8", "UTF-16", "UTF-16")},
		"an unknown charset":  {"none", declaring("KOI8-R", "\xe9"), clause("none", "KOI8-R", "KOI8-R")},
		"a hostile label":     {"utf-8", declaring("a\n"+strings.Repeat("b", 99), ""), clause("utf-8", `a\n`+strings.Repeat("b", 38), "utf-8")},
	} {
		contentType := "text/xml"
		if tc.charset != "" {
			contentType += "; charset=" + tc.charset
		}
		if got := feed.CharsetWarning([]byte(tc.body), contentType); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func BenchmarkCharsetWarningWhenLabelsAgree(b *testing.B) {
	body := []byte(declaring("UTF-8", strings.Repeat("long ", 200_000)))
	for b.Loop() {
		feed.CharsetWarning(body, "application/rss+xml; charset=utf-8")
	}
}
