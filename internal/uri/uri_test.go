package uri

import (
	"net/url"
	"testing"
)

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

func TestWithoutLogin(t *testing.T) {
	for in, want := range map[string]string{
		"https://ann:p@ss@ann.example/@ann?a@b": "https://ann.example/@ann?a@b",
		"http://token@[::1]:80":                 "http://[::1]:80",
		"https://ann.example/@ann":              "https://ann.example/@ann",
		"https://ann.example?a@b":               "https://ann.example?a@b",
		"mailto:ann@ann.example":                "mailto:ann@ann.example",
	} {
		if got := WithoutLogin(in); got != want {
			t.Errorf("WithoutLogin(%q) = %q, want %q", in, got, want)
		}
	}
}

func FuzzPlainWebURLNeedsNoParsing(f *testing.F) {
	for _, s := range []string{"https://a.example:80/b//c?d=e&f", "http://a/b/../c", "http://a/b#", "http://a#b", "http://a:b/", "http://a/?"} {
		f.Add(s)
	}
	base := &url.URL{Scheme: "https", Host: "base.example"}
	f.Fuzz(func(t *testing.T, s string) {
		if !IsPlainWebURL(s) {
			return
		}
		if u, err := base.Parse(EscapeIRI(s)); err != nil || u.String() != s {
			t.Errorf("%q is parsed as %v, %v", s, u, err)
		}
	})
}
