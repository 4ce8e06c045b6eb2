package uri

import "testing"

func TestEscapes(t *testing.T) {
	for _, c := range []struct {
		name     string
		convert  func(string) string
		in, want string
	}{
		{"Escape", Escape, `/a b/é?"<>\%zz`, "/a%20b/%C3%A9?%22%3C%3E%5C%zz"},
		{"EscapeUnprintable", EscapeUnprintable, "/a b\x7f<>", "/a%20b%7F<>"},
		{"EscapeStrayPercents", EscapeStrayPercents, "/100%/%2f%%41%4", "/100%25/%2f%25%41%254"},
		{"EscapeIRI", EscapeIRI, "\n/é {\xff%41%4", "/é%20%7B%FF%41%254"},
		{"DecodeUnreserved", DecodeUnreserved, "%7e%2f%zz%%41", "~%2f%zz%A"},
		{"NormalizeEscapes", NormalizeEscapes, "/plain?a=<b>", "/plain?a=<b>"},
		{"NormalizeEscapes", NormalizeEscapes, "/%7e%2f é\xff%+1%41", "/~%2F%20%C3%A9%FF%25+1A"},
		{"NormalizeEscapes", NormalizeEscapes, "%25%4", "%25%254"},
	} {
		if got := c.convert(c.in); got != c.want {
			t.Errorf("%s(%q) = %q, want %q", c.name, c.in, got, c.want)
		}
	}
}
