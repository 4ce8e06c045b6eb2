package console

import (
	"slices"
	"testing"

	"rsscloud/cloud"
)

func TestSubscriptionIsFoundAsPeopleWriteItsURLs(t *testing.T) {
	const feed = "https://blog.example/rss.xml"
	for _, c := range []struct {
		stored       cloud.Subscription
		topic, typed string
		found        bool
	}{
		{cloud.Subscription{Topic: feed, Callback: "http://reader.example:80/notify"}, feed, "http://Reader.example/notify", true},
		{cloud.Subscription{Topic: feed, Callback: "https://[2001:db8::1]:443/"}, "HTTPS://blog.example:443/rss.xml", "https://[2001:db8::1]", true},
		{cloud.Subscription{Topic: feed, Callback: "https://Reader.example/%7eann", Protocol: cloud.WebSub}, feed, "https://reader.example:443/~ann", true},
		{cloud.Subscription{Topic: feed, Callback: "http://reader.example:80/notify?key=1"}, feed, "http://reader.example/notify", false},
	} {
		if found := slices.Contains(possibleKeys(c.topic, c.typed), c.stored.Key()); found != c.found {
			t.Errorf("%s by %s: found is %v", c.stored.Callback, c.typed, found)
		}
	}
}
