package cloud

import (
	"strings"
	"testing"
)

func TestEquivalentSpellingsAreOneFeed(t *testing.T) {
	for want, spellings := range map[string][]string{
		"http://blog.example.org/feed":                           {"HTTP://Blog.Example.org:80/feed", " http://blog.example.org/feed#top\n", "http://blog.example.org/a/../%66eed", "http://blog.example.org:/x/%2E%2e/feed"},
		"http://blog.example.org/Feed/":                          {"http://blog.example.org/Feed/"},
		"https://blog.example.org/":                              {"https://blog.example.org:443", "https://blog.example.org?"},
		"https://blog.example.org:80/?a=b%2B":                    {"https://blog.example.org:080?a=%62%2b"},
		"http://xn--bcher-kva.example/caf%C3%A9%20x?q=%C3%A9%20": {"http://Bücher.example/café x?q=é%20", "http://xn--bcher-kva.example/caf%c3%a9%20x?q=%c3%a9%20"},
		"http://[::1]:8080/":                                     {"http://[0:0::1]:8080"},
		"http://127.0.0.1/":                                      {"http://[::ffff:127.0.0.1]/"},
		"http://ann:x@my_blog.test/":                             {"http://ann:x@My_Blog.test"},
	} {
		for _, raw := range spellings {
			if got, err := ParseURL(raw); got != want {
				t.Errorf("ParseURL(%q) = %q, %v; want %q", raw, got, err, want)
			}
		}
	}
}

func TestBadURLsNameTheirFault(t *testing.T) {
	for raw, want := range map[string]string{
		"": "empty", "blog.example.org/feed": "http://", "file:///etc/passwd": "http://", "http:///feed": "no host",
		"http://a:0/": "port", "http://a:70000/": "port", "http://a/\r\nX: y": "valid URL", "http://[fe80::1%25eth0]/": "IPv6",
		"http://a<b/": "host name", "http://a/" + strings.Repeat("x", MaxURL): "longer",
	} {
		if _, err := ParseURL(raw); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseURL(%.30q): %v; want %q", raw, err, want)
		}
	}
}

func TestTwinsShareAnAlias(t *testing.T) {
	alias := FeedAlias("http://blog.example.org/feed?a=1")
	for url, want := range map[string]bool{
		"https://www.blog.example.org/feed/?a=1": true,
		"http://blog.example.org/Feed?a=1":       false,
		"http://blog.example.org/feed?a=2":       false,
		"http://blog.example.org:81/feed?a=1":    false,
	} {
		if got := FeedAlias(url) == alias; got != want {
			t.Errorf("%s: twin is %v", url, got)
		}
	}
}

func TestLogsHideWhatCouldBeAKey(t *testing.T) {
	for url, want := range map[string]string{
		"http://a/?feed=rss2&cat=7":                      "http://a/?feed=rss2&cat=7",
		"http://a/rss?auth=9f8e7d6c5b":                   "http://a/rss?…",
		"http://a/rss?9f8e7d6c5b4a3f2e":                  "http://a/rss?…",
		"http://a/Podcast/2027/show-notes/RSS2.xml":      "http://a/Podcast/2027/show-notes/RSS2.xml",
		"http://a/feed/private/9f8e7d6c5b4a.rss":         "http://a/feed/private/…",
		"http://a/u/kXqPzRtw/rss?cat=7":                  "http://a/u/…/rss?cat=7",
		"http://a/rss/48213977/qwhzmxkdlepvnr":           "http://a/rss/…/…",
		"a/1b4e28ba-2fa1-11d2-883f-0016d3cca427/rss#key": "a/…/rss",
		"http://ann:tulip@a/rss":                         "http://ann:xxxxx@a/rss",
	} {
		if got := Redact(url); got != want {
			t.Errorf("Redact(%s) = %s", url, got)
		}
	}
}

func FuzzParseURL(f *testing.F) {
	for _, seed := range []string{"HTTP://a:80/b/../%7e?c=%zz", "https://u:p@[::1]:8/é", "http://bücher.example/.//%2e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		url, err := ParseURL(raw)
		if err != nil {
			return
		}
		if again, err := ParseURL(url); again != url {
			t.Errorf("%q became %q, and then %q, %v", raw, url, again, err)
		}
		if strings.ContainsFunc(url, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("%q became %q, which can't be sent", raw, url)
		}
	})
}

func TestOriginIsSchemeAndHostAlone(t *testing.T) {
	for _, u := range []string{"https://a.example", "HTTPS://A.example/Key", "Https://ann:key@a.example?key", "https://a.example/@ann#key"} {
		if got := Origin(u); got != "https://a.example" {
			t.Errorf("Origin(%q) = %q", u, got)
		}
	}
	// Each notification asks for it.
	if n := testing.AllocsPerRun(10, func() { Origin("https://a.example:8443/Key") }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
