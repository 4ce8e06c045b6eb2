package discovery_test

import (
	"slices"
	"testing"

	"rsscloud/discovery"
)

func TestAmpersandsInURLsStayAsWritten(t *testing.T) {
	const base = "https://a.example/?x=1"
	for written, want := range map[string]string{
		"&reg_id=7":              "&reg_id=7",
		"&sect_id=4&not_tag=ads": "&sect_id=4&not_tag=ads",
		"&copy=2&region=eu":      "&copy=2&region=eu",
		"&para-1=a&times.b=2":    "&para-1=a&times.b=2",
		"&copy&reg":              "&copy&reg",
		"&region;y=2":            "&region;y=2",
		"&reg_id;y=2":            "&reg_id;y=2",
		"&amp;reg_id=7&#38;y=2":  "&reg_id=7&y=2",
		"&amp;amp;y&semi;":       "&amp;y;",
	} {
		url := base + written
		wantURLs := []string{base + want}
		source := func(contentType, body string) discovery.Source {
			return discovery.Source{URL: base, ContentType: contentType, Body: []byte(body)}
		}
		listed := func(outline string) (urls []string) {
			list, _ := discovery.ReadList([]byte("<opml><body>"+outline+"</body></opml>"), "")
			for _, f := range list.Feeds {
				urls = append(urls, f.URL)
			}
			return urls
		}
		for place, got := range map[string][]string{
			"OPML":               listed(`<outline text="Tom & Co <3" xmlUrl="` + url + `"/>`),
			"OPML, after a link": listed(`<outline text="<a href="/">B</a>" xmlUrl="` + url + `"/>`),
			"a page":             discovery.ReadPage(source("text/html", `<a href="`+url+`">`)).Links,
			"a feed":             discovery.Discover(source("text/xml", `<feed><link rel="hub" href="`+url+`"/></feed>`)).Hubs,
		} {
			if !slices.Equal(got, wantURLs) {
				t.Errorf("%s in %s: got %q, want %q", written, place, got, wantURLs)
			}
		}
	}
}
