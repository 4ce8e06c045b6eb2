//go:build interop

package interop

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/xml"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"rsscloud/internal/wordpress"
)

// The main job: WordPress publishes and pings, and readers that knew only the feed's URL have the post.
func TestWordPressPostReachesRiver5AndWebSub(t *testing.T) {
	t.Parallel()
	cloud := startCloud(t)
	b := startBlog(t, blogConfig{plugin: wordpress.Plugin(cloud.url, 0), pingList: cloud.url + "/RPC2"})
	river := startRiver5(t, b.feed)
	deliveries := subscribeByDiscovery(t, b.feed)
	river.awaitRegistration()

	const title = "The café opens on Monday"
	b.create(post{title, "publish"})
	b.cron()
	b.wantOneAcceptedPing(cloud)
	river.wantTold(title)
	if body := receive(t, deliveries, "a WebSub delivery"); !strings.Contains(body, title) {
		t.Errorf("the WebSub subscriber was sent a feed without the post:\n%s", body)
	}
	b.wantListed(cloud)
}

// Without the plugin there are no tags, but the update services still reach whoever knows the cloud.
func TestStockWordPressPingsFromItsUpdateServices(t *testing.T) {
	t.Parallel()
	cloud := startCloud(t)
	b := startBlog(t, blogConfig{pingList: cloud.url + "/RPC2"})
	deliveries := subscribe(t, cloud.url+"/websub", b.feed)

	b.create(post{"No plugin needed", "publish"})
	b.cron()
	b.wantOneAcceptedPing(cloud)
	awaitDelivery(t, deliveries, "the post", func(body string) bool { return strings.Contains(body, "No plugin needed") })
	b.wantListed(cloud)
}

// The plugin's one ping names only the main feed, and follows a change within the same second.
func TestEditsRemovalsAndCommentsReachTheBlogsOtherFeeds(t *testing.T) {
	t.Parallel()
	cloud := startCloud(t)
	b := startBlog(t, blogConfig{plugin: wordpress.Plugin(cloud.url, 0), fpm: true})
	atom := subscribeByDiscovery(t, b.url+"/feed/atom/")
	comments := subscribeByDiscovery(t, b.url+"/comments/feed/")

	id := b.create(post{"Frist", "publish"})
	awaitDelivery(t, atom, "the post", func(body string) bool { return strings.Contains(body, "Frist") })
	b.edit(id, post{"First", "publish"})
	awaitDelivery(t, atom, "the edit", func(body string) bool { return strings.Contains(body, "[First]") })
	b.trash(id)
	awaitDelivery(t, atom, "the removal", func(body string) bool { return !strings.Contains(body, "[First]") })
	b.comment("1", "Well said")
	awaitDelivery(t, comments, "the comment", func(body string) bool { return strings.Contains(body, "Well said") })
}

// wantOneAcceptedPing reads the blog's own record. A second call would be a repeat, or WordPress's fallback after
// an answer that it could not read.
func (b *blog) wantOneAcceptedPing(cloud server) {
	b.t.Helper()
	calls := regexp.MustCompile(`called .*`).FindAllString(b.errorLog(), -1)
	accepted := regexp.MustCompile(`^called weblogUpdates\.extendedPing at ` + regexp.QuoteMeta(cloud.url) +
		`/RPC2: .*flerror</name>\s*<value>\s*<boolean>0<`)
	if len(calls) != 1 || !accepted.MatchString(calls[0]) {
		b.t.Errorf("the blog's XML-RPC calls were %q, want one accepted extendedPing", calls)
	}
}

func (b *blog) wantListed(cloud server) {
	b.t.Helper()
	var changes struct {
		Weblogs []struct {
			Name string `xml:"name,attr"`
			URL  string `xml:"url,attr"`
		} `xml:"weblog"`
	}
	// The cloud reads the blog's home page, to see whether it may be listed, after it has answered the ping.
	eventually(b.t, "the blog in /changes.xml", func() bool {
		check(b.t, xml.Unmarshal([]byte(get(b.t, cloud.url+"/changes.xml", nil).body), &changes))
		return len(changes.Weblogs) > 0
	})
	if got := changes.Weblogs; len(got) != 1 || got[0].Name != blogName || got[0].URL != b.url+"/" {
		b.t.Errorf("/changes.xml lists %q, want %q at %s/", got, blogName, b.url)
	}
}

// river5 is River5's reader, subscribed to one feed.
type river5 struct {
	*process
	url, feed string
}

func startRiver5(t *testing.T, feed string) river5 {
	t.Helper()
	address := freeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	return river5{start(t, t.TempDir(), "node", script(t, "river5.js"), port, feed), "http://" + address, feed}
}

// awaitRegistration also waits for the read that the cloud's test notification sets off, which could otherwise be
// the one to find the next post.
func (r river5) awaitRegistration() {
	r.t.Helper()
	r.await(`(?s)pleaseNotify: .*rssCloudFeedUpdated: .*read done`)
	// River5 counts every answer to a registration as an error, as it looks for "success" in the unparsed text.
	eventually(r.t, "the answer to River5's registration", func() bool { return r.stats().Answers > 0 })
}

type river5Stats struct {
	Answers int `json:"ctCloudRenewErrors"`
	Polls   int `json:"ctTimesChosen"`
	Reads   int `json:"ctReads"`
}

func (r river5) stats() river5Stats {
	r.t.Helper()
	var feeds [1]river5Stats
	check(r.t, json.Unmarshal([]byte(get(r.t, r.url+"/feedstats", nil).body), &feeds))
	return feeds[0]
}

func (r river5) wantTold(title string) {
	r.t.Helper()
	r.await(`(?s)rssCloudFeedUpdated: .*read done.*rssCloudFeedUpdated: .*new item: ` + regexp.QuoteMeta(title))
	// One read is the poll at the start, one follows the test notification, and one found the post.
	if got, want := r.stats(), (river5Stats{Answers: 1, Polls: 1, Reads: 3}); got != want {
		r.t.Errorf("River5 counts %+v, want %+v", got, want)
	}
	if river := get(r.t, r.url+"/getfeedriver?url="+url.QueryEscape(r.feed), nil).body; !strings.Contains(river, title) {
		r.t.Errorf("River5 does not show the post:\n%s", river)
	}
}

func subscribeByDiscovery(t *testing.T, feed string) <-chan string {
	t.Helper()
	found := readTags(t, feed)
	// The cloud will fetch whatever self names.
	if len(found.Hub) != 1 || len(found.Self) != 1 || found.Self[0] != feed {
		t.Fatalf("%s advertises %+v, want one hub and itself", feed, found)
	}
	return subscribe(t, found.Hub[0], found.Self[0])
}

// subscribe returns, once the subscription is in force, the bodies that a WebSub subscriber is sent.
func subscribe(t *testing.T, hub, topic string) <-chan string {
	t.Helper()
	const secret = "shared with the hub"
	verified, deliveries := make(chan struct{}, 16), make(chan string, 16)
	callback := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); r.Method == http.MethodGet && query.Get("hub.topic") == topic {
			io.WriteString(w, query.Get("hub.challenge"))
			verified <- struct{}{}
			return
		}
		body, _ := io.ReadAll(r.Body) // a short body fails the signature
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		if got := r.Header.Get("X-Hub-Signature"); got != "sha256="+hex.EncodeToString(mac.Sum(nil)) {
			t.Errorf("%s %s has the wrong signature %q", r.Method, r.URL, got)
		}
		deliveries <- string(body)
	}))
	t.Cleanup(callback.Close)

	resp, err := http.PostForm(hub, url.Values{
		"hub.mode": {"subscribe"}, "hub.topic": {topic}, "hub.callback": {callback.URL}, "hub.secret": {secret},
	})
	check(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusAccepted {
		t.Fatalf("subscribing: %s", resp.Status)
	}
	receive(t, verified, "the hub's verification")
	// The cloud has a copy once the topic is wanted and has been read.
	copyURL := strings.TrimSuffix(hub, "/websub") + "/copy?url=" + url.QueryEscape(topic)
	eventually(t, "the subscription to be stored", func() bool { return get(t, copyURL, nil).status == http.StatusOK })
	return deliveries
}

func awaitDelivery(t *testing.T, deliveries <-chan string, what string, match func(body string) bool) {
	t.Helper()
	for {
		if match(receive(t, deliveries, "the delivery of "+what)) {
			return
		}
	}
}
