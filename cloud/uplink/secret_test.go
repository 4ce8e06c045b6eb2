package uplink

import (
	"slices"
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

func TestAPlainHubOfAnHTTPSFeedIsTriedOverHTTPSFirst(t *testing.T) {
	for _, c := range []struct {
		feed, hub string
		want      []string
	}{
		{"https://blog.example/", "http://hub.example/a", []string{"https://hub.example/a", "http://hub.example/a"}},
		{"https://blog.example/", "http://hub.example:8080/", []string{"http://hub.example:8080/"}},
		{"https://blog.example/", "https://hub.example/", []string{"https://hub.example/"}},
		{"http://blog.example/", "http://hub.example/", []string{"http://hub.example/"}},
	} {
		var got []string
		for _, u := range withSecureHubs(c.feed, []cloud.Upstream{{URL: c.hub, Protocol: cloud.WebSub}}) {
			got = append(got, u.URL)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s at %s: got %q, want %q", c.feed, c.hub, got, c.want)
		}
	}
}
