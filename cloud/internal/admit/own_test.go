package admit

import "testing"

func TestOwnFeedsAreExactlyThoseUnderThePublicURL(t *testing.T) {
	c := NewOwnFeeds("HTTPS://Cloud.example:443/rss/")
	for url, want := range map[string]bool{
		"https://cloud.example/rss/hosted/ann.xml":          true,
		"https://cloud.example/rss/track?query=go":          true,
		"https://cloud.example/rss/track":                   true,
		"https://cloud.example/rss/tracks.xml":              false,
		"https://cloud.example/rss/hosted.xml":              false,
		"https://cloud.example/hosted/ann.xml":              false,
		"https://cloud.example.evil.org/rss/hosted/ann.xml": false,
	} {
		if got := c.Owns(url); got != want {
			t.Errorf("Owns(%q) = %v, want %v", url, got, want)
		}
	}
	if new(OwnFeeds).Owns("https://cloud.example/hosted/ann.xml") {
		t.Error("a cloud with no public URL owns a feed")
	}
}
