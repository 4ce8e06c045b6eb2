package uplink

import (
	"testing"

	"rsscloud/cloud"
)

func TestSecretGoesOverPlainHTTPOnlyForAFeedThatDoesToo(t *testing.T) {
	for _, tc := range []struct {
		feed, upstream string
		protocol       cloud.Protocol
		want           bool
	}{
		{"https://blog.example/", "HTTPS://hub.example/", cloud.WebSub, true},
		{"http://blog.example/", "https://hub.example/", cloud.WebSub, true},
		{"http://blog.example/", "http://hub.example/", cloud.WebSub, true},
		{"https://blog.example/", "http://hub.example/", cloud.WebSub, false},
		{"https://blog.example/", "https://cloud.example/", cloud.REST, false},
	} {
		u := cloud.Uplink{FeedURL: tc.feed, Upstream: cloud.Upstream{URL: tc.upstream, Protocol: tc.protocol}}
		if got := takesSecret(u); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
	}
}
