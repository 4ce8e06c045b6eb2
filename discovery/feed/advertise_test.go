package feed_test

import (
	"slices"
	"testing"

	"rsscloud/discovery/feed"
)

func FuzzAdvertising(f *testing.F) {
	for file := range samples() {
		f.Add([]byte(sample(f, file)))
	}
	f.Add([]byte(`<feed/>`))
	f.Add([]byte(`<rss><cloud/> <channel/> <link rel="hub"/></rss>`))
	links := feed.Links{
		Self:      "https://cloud.example/a?b&c",
		Hub:       "https://cloud.example/hub",
		CloudTags: []string{`<cloud domain="cloud.example"/>`},
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		before := feed.Scan(body, "")
		if before.Validate() != nil {
			return
		}
		after := feed.Scan(before.WithLinks(links))
		hubs := after.Tags().Hubs
		if after.Self != links.Self || len(hubs) != 1 || hubs[0].URL != links.Hub {
			t.Errorf("self is %q, and the hubs are %v", after.Self, hubs)
		}
		if !slices.EqualFunc(before.Entries, after.Entries, func(a, b feed.Entry) bool { return a.Digest == b.Digest }) {
			t.Error("the entries have changed")
		}
	})
}
