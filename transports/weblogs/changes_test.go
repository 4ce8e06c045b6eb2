package weblogs

import (
	"testing"
	"time"

	"rsscloud/cloud"
)

func TestList(t *testing.T) {
	now := time.Date(2026, 3, 3, 11, 0, 0, 0, time.FixedZone("", 3600))
	got := encode([]cloud.WeblogChange{{
		Weblog: cloud.Weblog{Name: "Ann's \"<notes>\"\x00", Site: "https://ann.example/"},
		Feed:   "https://ann.example/?a&b",
		At:     now.Add(-45 * time.Second),
	}}, now)
	const want = `<?xml version="1.0" encoding="UTF-8"?>
<weblogUpdates version="2" updated="Tue, 03 Mar 2026 10:00:00 GMT" count="1772532000">
  <weblog name="Ann's &#34;&lt;notes&gt;&#34;` + "\uFFFD" + `" url="https://ann.example/" rssUrl="https://ann.example/?a&amp;b" when="45"/>
</weblogUpdates>
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}
