package feed_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/zeebo/xxh3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"rsscloud/discovery/feed"
)

// samples returns the names and kinds of the files in testdata/feeds, which hold the same feed in each format.
func samples() map[string]feed.Kind {
	return map[string]feed.Kind{"rss.xml": feed.RSS, "rdf.xml": feed.RSS, "atom.xml": feed.Atom, "feed.json": feed.JSON}
}

func sample(tb testing.TB, name string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join("../../testdata/feeds", name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

// A summary holds the parts of a Document that are the same in every format and encoding.
type summary struct {
	Kind              feed.Kind
	Title, Site, Self string
	IDs               []uint64
}

func summarize(d feed.Document) summary {
	s := summary{Kind: d.Kind, Title: d.Title, Site: d.Site, Self: d.Self}
	for _, e := range d.Entries {
		s.IDs = append(s.IDs, e.ID)
	}
	return s
}

// An oddity is one way in which servers spoil a clean feed.
type oddity struct {
	before, after string // stray output around the feed
	edit          func(string) string
	encoding      encoding.Encoding
	contentType   string
	word          string // replaces "café", for an encoding that has no é
	xmlOnly       bool
}

func oddities() map[string]oddity {
	replace := func(pattern, with string) func(string) string {
		return func(s string) string { return regexp.MustCompile(pattern).ReplaceAllString(s, with) }
	}
	capitals := func(s string) string {
		return regexp.MustCompile(`</?[\w:]+| \w+="|"self"`).ReplaceAllStringFunc(s, strings.ToUpper)
	}
	const warning = "<br />\n<b>Warning</b>:  Undefined variable $x in <b>/srv/feed.php</b> on line <b>3</b><br />\n"
	return map[string]oddity{
		"clean":                {},
		"BOM":                  {before: "\uFEFF"},
		"two BOMs":             {before: "\uFEFF\uFEFF"},
		"BOM after a blank":    {before: "\n\uFEFF"},
		"BOM beats the header": {before: "\uFEFF", contentType: "text/xml; charset=ISO-8859-1"},
		"blank lines":          {before: "\r\n\n \t"},
		"warnings in HTML":     {before: warning + warning, after: warning},
		"warning as text":      {before: "\nDeprecated: a < b, it's {closure} in /srv/feed.php on line 3\n"},
		"warning with a date":  {before: "[02-Jan-2027 07:00:00 UTC] PHP Notice: x\n"},
		"warning, undeclared":  {before: warning, edit: replace(`<\?xml.*`, "")},
		"warning and Latin-1":  {before: warning, edit: replace("UTF-8", "iso-8859-1"), encoding: charmap.ISO8859_1, xmlOnly: true},
		"CRLF":                 {edit: replace("\n", "\r\n")},
		"single quotes":        {edit: replace(`"`, "'"), xmlOnly: true},
		"capitals":             {edit: capitals},
		"DOCTYPE":              {edit: replace(`\?>`, `?><!DOCTYPE rss PUBLIC "a>" "b" [<!ENTITY e "<html>">]>`)},
		"stylesheet":           {edit: replace(`\?>`, `?><?xml-stylesheet type="text/xsl" href="a.xsl"?>`)},
		"prefixes":             {edit: replace(`(</?)(feed|entry|channel|item|title|link|id|guid)\b`, "${1}a:$2")},
		"UTF-16LE":             {edit: replace("UTF-8", "UTF-16"), encoding: unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		"UTF-16BE":             {encoding: unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		"UTF-16 by the header": {encoding: unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), contentType: "text/xml; charset=UTF-16BE"},
		"UTF-16 in name only":  {edit: replace("UTF-8", "utf-16")},
		"Latin-1 by header":    {encoding: charmap.ISO8859_1, contentType: `application/rss+xml;Charset="ISO-8859-1"`},
		"Windows-1251":         {edit: replace("UTF-8", "Windows-1251"), encoding: charmap.Windows1251, contentType: "text/xml; a=b", word: "кафе", xmlOnly: true},
		"unknown charset":      {edit: replace("UTF-8", "none"), contentType: "text/html; charset=none"},
	}
}

func TestOddFeedsReadAsCleanOnes(t *testing.T) {
	for file, kind := range samples() {
		for name, odd := range oddities() {
			if odd.xmlOnly && kind == feed.JSON {
				continue
			}
			t.Run(file+"/"+name, func(t *testing.T) {
				word := "café"
				if odd.word != "" {
					word = odd.word
				}
				want := summary{
					Kind:  kind,
					Title: "Ann & " + word,
					Site:  "https://ann.example/",
					Self:  "https://ann.example/feed?a&b",
					IDs:   []uint64{xxh3.HashString(word + "-2"), xxh3.HashString("https://ann.example/1")},
				}
				clean := strings.ReplaceAll(sample(t, file), "café", word)
				d := feed.Scan(odd.apply(t, clean), odd.contentType)
				if diff := cmp.Diff(want, summarize(d)); diff != "" {
					t.Fatal(diff)
				}
				if kind == feed.JSON {
					return
				}
				body, contentType := d.WithEntries(rawEntries(d))
				if diff := cmp.Diff(want, summarize(feed.Scan(body, contentType))); diff != "" {
					t.Errorf("With gives %s\n%s", body, diff)
				}
				if !wellFormed(body) {
					t.Errorf("With gives malformed XML: %s", body)
				}
			})
		}
	}
}

// apply returns the body that a server with this oddity would send for text.
func (o oddity) apply(t *testing.T, text string) []byte {
	t.Helper()
	if o.edit != nil {
		text = o.edit(text)
	}
	body := []byte(o.before + text + o.after)
	if o.encoding == nil {
		return body
	}
	body, err := o.encoding.NewEncoder().Bytes(body)
	if err != nil {
		t.Fatal(err)
	}
	return body
}
