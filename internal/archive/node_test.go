package archive_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"rsscloud/cloud"
	"rsscloud/internal/archive"
)

func readSample(tb testing.TB, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func readNode(text string) (subs []cloud.Subscription, lastExpiry time.Time, err error) {
	err = archive.NewSource(strings.NewReader(text)).ReadNode(func(s cloud.Subscription, expires time.Time) error {
		subs = append(subs, s)
		lastExpiry = expires
		return nil
	})
	return subs, lastExpiry, err
}

func TestBothNodeFormatsInAnyEncoding(t *testing.T) {
	want := []cloud.Subscription{
		{Topic: "https://ann.example/rss.xml", Callback: "http://reader.example:8081/RPC2", Protocol: cloud.XMLRPC, Procedure: "reader.changed"},
		{Topic: "https://ann.example/rss.xml", Callback: "https://reader.example/websub?id=7", Protocol: cloud.WebSub, Secret: "clé", Hub: "/websub"},
		{Topic: "http://BOB.example/feed", Callback: "https://192.0.2.7:443/feedupdated", Protocol: cloud.REST},
	}
	for _, name := range []string{"subscriptions.v2.json", "subscriptions.json"} {
		text := readSample(t, name)
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		forms := map[string]string{
			"plain":        text,
			"from Windows": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
			"UTF-16":       utf16,
		}
		for form, text := range forms {
			got, expires, err := readNode(text)
			if err != nil || !slices.Equal(got, want) || !expires.Equal(time.Date(2099, 3, 4, 11, 0, 0, 0, time.UTC)) {
				t.Errorf("%s, %s: got %+v until %v (%v)", name, form, got, expires, err)
			}
		}
	}
}

func TestDamageIsLocated(t *testing.T) {
	text := readSample(t, "subscriptions.v2.json")
	spoil := func(old, with string) string { return strings.Replace(text, old, with, 1) }
	for damaged, want := range map[string]string{
		spoil(`"xml-rpc",`, `"xml-rpc"`):           `line 15: under "https://ann.example/rss.xml": invalid character`,
		spoil(`"xml-rpc"`, `7`):                    "protocol can't be a JSON number",
		spoil(`"resource": null,`, `"resource" 1`): `line 29: under "http://BOB.example/feed"`,
		spoil("2099-03-04T11", "04/03/2099 11"):    `line 19: under "https://ann.example/rss.xml": whenExpires is "04/03/2099`,
		spoil(`"version": 2`, `"version": 3`):      "line 2: its version is 3",
		strings.Split(text, "details")[0]:          "line 23: the file is cut short",
		spoil(`"xml-rpc"`, "\"caf\xe9\""):          "line 14: the file is not in UTF-8",
		text + text:                                "line 36: there is more",
		"":                                         "line 1: the file is cut short",
		"[]":                                       "line 1: an object should start here",
		`{"scripts": {"test": "mocha"}}`:           "neither the Node server's data file nor an export",
	} {
		if _, _, err := readNode(damaged); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// discard is a Loader that accepts everything.
type discard struct{}

func (discard) Start(archive.Header) error { return nil }
func (discard) Table(archive.Table) error  { return nil }
func (discard) Row([]any) error            { return nil }

func FuzzSource(f *testing.F) {
	f.Add(readSample(f, "subscriptions.v2.json"))
	f.Add(readSample(f, "subscriptions.json"))
	f.Add(`{"export":"rsscloud","format":1} {"table":"t","columns":["a","b","c"]} [1,"x",{"blob":"AA=="}] {"rows":1}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _, nodeErr := readNode(text)
		exportErr := archive.NewSource(strings.NewReader(text)).ReadExport(discard{})
		for _, err := range []error{nodeErr, exportErr} {
			if err != nil && !strings.HasPrefix(err.Error(), "line ") {
				t.Errorf("%q names no place", err)
			}
		}
	})
}
