package xmltree

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEncodings(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?><a>é</a>`)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ document, want string }{
		"no declaration":     {"<a>é</a>", "é"},
		"byte order mark":    {"\uFEFF<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>", "é"},
		"blank lines first":  {"\r\n\r\n<?xml version='1.0' encoding='iso-8859-1'?>\r\n<a>\r\n \xe9 </a>", "é"},
		"windows-1251":       {"<?xml version='1.0' encoding='windows-1251'?><a>\xdf</a>", "Я"},
		"UTF-16":             {utf16, "é"},
		"references, CDATA":  {"<a>&#233;&amp;<!-- x --><![CDATA[<]]></a>", "é&<"},
		"rubbish at the end": {"<a>é</a>\x00<b>Notice", "é"},
	} {
		if root, err := Parse([]byte(c.document), ""); err != nil || root.Text() != c.want {
			t.Errorf("%s: got %q, %v, want %q", name, root.Text(), err, c.want)
		}
	}
}

func TestContentTypeOutranksTheDeclaration(t *testing.T) {
	for _, document := range []string{"<a>\xdf</a>", "<?xml version='1.0' encoding='UTF-8'?><a>\xdf</a>", "\uFEFF<a>Я</a>"} {
		root, err := Parse([]byte(document), "text/xml; charset=windows-1251")
		if err != nil || root.Text() != "Я" {
			t.Errorf("%q: got %q, %v", document, root.Text(), err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for document, want := range map[string]string{
		"":                             "no XML element",
		"<a><b></a>":                   "closed by",
		"<a>":                          "unexpected EOF",
		strings.Repeat("<a>", 100_000): "nested more than 32",
		"<a>" + strings.Repeat("<b/>", maxElements):     "more than 10000 elements",
		`<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>`:      "&e;",
		"<?xml version='1.0' encoding='x'?><a>\xe9</a>": "invalid UTF-8",
	} {
		if _, err := Parse([]byte(document), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", document, err, want)
		}
	}
}

func FuzzEscapedTextStaysText(f *testing.F) {
	f.Add(`"/><b a='&amp;'>]]>`)
	f.Add("é\x00\xff\r\n&#39;")
	f.Fuzz(func(t *testing.T, text string) {
		root, err := Parse([]byte(`<a b="`+Escape(text)+`">`+Escape(text)+"</a>"), "")
		if err != nil || len(root.Attrs) != 1 || len(root.Children) != 0 {
			t.Fatalf("got %+v, %v", root, err)
		}
		printable := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > 0xD000 })
		if printable && root.Attrs[0].Value != text {
			t.Errorf("got %q back", root.Attrs[0].Value)
		}
	})
}
