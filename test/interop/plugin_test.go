//go:build interop

package interop

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"rsscloud/internal/wordpress"
)

type cloudTag struct {
	Domain    string `xml:"domain,attr"`
	Port      string `xml:"port,attr"`
	Path      string `xml:"path,attr"`
	Procedure string `xml:"registerProcedure,attr"`
	Protocol  string `xml:"protocol,attr"`
}

// tags is what a feed advertises.
type tags struct {
	Cloud                   []cloudTag
	Source, Hub, Self, Link []string
}

// readTags parses the whole feed, with namespaces, so that it also shows the feed to be well formed.
func readTags(t *testing.T, url string) tags {
	t.Helper()
	type head struct {
		Source []string   `xml:"https://source.scripting.com/ cloud"`
		Cloud  []cloudTag `xml:"cloud"`
		Links  []struct {
			Rel  string `xml:"rel,attr"`
			Href string `xml:"href,attr"`
		} `xml:"http://www.w3.org/2005/Atom link"`
	}
	var root struct {
		head
		Channel *head `xml:"channel"`
	}
	feed := get(t, url, nil)
	if err := xml.Unmarshal([]byte(feed.body), &root); err != nil || feed.status != http.StatusOK {
		t.Fatalf("%s: status %d, %v\n%s", url, feed.status, err, feed.body)
	}
	if n := strings.Count(feed.body, "xmlns:source="); n > 1 {
		t.Errorf("%s declares xmlns:source %d times", url, n)
	}
	h := root.head
	if root.Channel != nil {
		h = *root.Channel
	}
	found := tags{Cloud: h.Cloud, Source: h.Source}
	for _, link := range h.Links {
		switch link.Rel {
		case "hub":
			found.Hub = append(found.Hub, link.Href)
		case "self":
			found.Self = append(found.Self, link.Href)
		}
	}
	for _, link := range feed.header.Values("Link") {
		if strings.HasSuffix(link, `rel="hub"`) || strings.HasSuffix(link, `rel="self"`) {
			found.Link = append(found.Link, link)
		}
	}
	return found
}

// A pingRecorder stands in for the cloud where a test counts or holds up the blog's pings.
type pingRecorder struct {
	url string

	mu    sync.Mutex
	calls []string
}

// startPingRecorder accepts the pings for which accept returns true.
func startPingRecorder(t *testing.T, accept func(*http.Request) bool) *pingRecorder {
	rec := new(pingRecorder)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Method string   `xml:"methodName"`
			Args   []string `xml:"params>param>value>string"`
		}
		if err := xml.NewDecoder(r.Body).Decode(&call); err != nil {
			t.Errorf("the blog's ping: %v", err)
		}
		rec.mu.Lock()
		rec.calls = append(rec.calls, fmt.Sprint(r.URL.Path, " ", call.Method, call.Args))
		rec.mu.Unlock()
		flerror := 1
		if accept(r) {
			flerror = 0
		}
		fmt.Fprintf(w, `<?xml version="1.0"?><methodResponse><params><param><value><struct>
			<member><name>flerror</name><value><boolean>%d</boolean></value></member>
			<member><name>message</name><value><string>Heard.</string></value></member>
			</struct></value></param></params></methodResponse>`, flerror)
	}))
	t.Cleanup(s.Close)
	rec.url = s.URL
	return rec
}

func acceptAll(*http.Request) bool { return true }

// take returns the pings since it was last called.
func (rec *pingRecorder) take() []string {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	calls := rec.calls
	rec.calls = nil
	return calls
}

func TestPluginAdvertisesTheCloudInEveryFeed(t *testing.T) {
	t.Parallel()
	const cloud = "https://cloud.example/a&b'c" // never called: nothing is published
	b := startBlog(t, blogConfig{plugin: wordpress.Plugin(cloud+"/", 0)})
	tag := []cloudTag{{Domain: "cloud.example", Port: "80", Path: "/a&b'c/pleaseNotify", Protocol: "http-post"}}
	source := []string{cloud + "/pleaseNotify"}
	hub := []string{cloud + "/websub"}

	for path, want := range map[string]tags{
		"/feed/":                        {Cloud: tag, Source: source, Hub: hub},
		"/?s=hello&feed=rss2":           {Cloud: tag, Source: source, Hub: hub},
		"/category/uncategorized/feed/": {Cloud: tag, Source: source, Hub: hub},
		"/comments/feed/":               {Cloud: tag, Source: source, Hub: hub},
		"/hello-world/feed/":            {Cloud: tag, Source: source, Hub: hub},
		"/feed/atom/":                   {Hub: hub},
		"/comments/feed/atom/":          {Hub: hub},
		"/feed/rdf/":                    {Hub: hub},
	} {
		want.Self = []string{b.url + path}
		want.Link = []string{"<" + hub[0] + `>; rel="hub"`, "<" + b.url + path + `>; rel="self"`}
		if diff := cmp.Diff(want, readTags(t, b.url+path)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", path, diff)
		}
	}
	if links := get(t, b.url, nil).header.Values("Link"); strings.Contains(fmt.Sprint(links), "hub") {
		t.Errorf("the home page, which is never pinged, names the hub: %s", links)
	}

	writeFile(t, b.dir+"/www/wp-content/mu-plugins/other.php",
		`<?php add_action( 'rss2_ns', fn() => print ' xmlns:source="https://source.scripting.com/" ' );`)
	if got := readTags(t, b.feed).Source; !cmp.Equal(got, source) {
		t.Errorf("beside another plugin that declares the namespace, source:cloud is %q", got)
	}
}

func TestPluginTakesItsAddress(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		config blogConfig
		want   string
	}{
		"filled in": {blogConfig{plugin: wordpress.Plugin("https://cloud.example", 5337)}, "cloud.example:5337"},
		"not set":   {blogConfig{plugin: wordpress.Plugin("", 0)}, ""},
		"wp-config wins": {blogConfig{
			plugin:  wordpress.Plugin("https://cloud.example", 5337),
			defines: "define( 'RSSCLOUD_URL', 'http://other.example:8080' );",
		}, "other.example:8080"},
	} {
		t.Run(name, func(t *testing.T) {
			got := ""
			for _, tag := range readTags(t, startBlog(t, c.config).feed).Cloud {
				got += tag.Domain + ":" + tag.Port
			}
			if got != c.want {
				t.Errorf("<cloud> names %q, want %q", got, c.want)
			}
		})
	}
}

func TestPluginPingsOnceForEachChange(t *testing.T) {
	t.Parallel()
	cloud, other := startPingRecorder(t, acceptAll), startPingRecorder(t, acceptAll)
	b := startBlog(t, blogConfig{plugin: wordpress.Plugin(cloud.url, 0), pingList: cloud.url + "/RPC2\n" + other.url})
	ping := fmt.Sprintf("/RPC2 weblogUpdates.extendedPing[%s %s/ %s]", blogName, b.url, b.feed)
	var id string
	var comment int

	for _, step := range []struct {
		name   string
		do     func()
		change bool
	}{
		{"saving a draft", func() { id = b.create(post{"Draft", "draft"}) }, false},
		{"a private post", func() { b.create(post{"Diary", "private"}) }, false},
		{"publishing", func() { b.edit(id, post{"News", "publish"}) }, true},
		{"an edit", func() { b.edit(id, post{"Better news", "publish"}) }, true},
		{"an enclosure", func() { b.php(`add_post_meta( 1, 'enclosure', home_url( '/show.mp3' ) . "\n1\naudio/mpeg" );`) }, true},
		{"a comment", func() { comment = b.comment("1", "Well said") }, true},
		{"removing a comment", func() { b.call("wp.deleteComment", nil, comment) }, true},
		{"a comment held for moderation", func() { b.php(`wp_insert_comment( ['comment_post_ID' => 1, 'comment_approved' => 0] );`) }, false},
		{"trashing", func() { b.trash(id) }, true},
		{"emptying the trash", func() { b.php("wp_delete_post( " + id + ", true );") }, false},
		{"deleting outright", func() { b.php("wp_delete_post( 1, true );") }, true},
		{"a scheduled post", func() {
			b.php(`$id = wp_insert_post( ['post_title' => 'Later', 'post_status' => 'future', 'post_date' => gmdate( 'Y-m-d H:i:s', time() + 3600 )] );
				$wpdb->update( $wpdb->posts, array_fill_keys( ['post_date', 'post_date_gmt', 'post_modified', 'post_modified_gmt'], gmdate( 'Y-m-d H:i:s' ) ), ['ID' => $id] );
				wp_unschedule_hook( 'publish_future_post' );
				wp_schedule_single_event( time(), 'publish_future_post', [$id] );`)
		}, true},
		{"publishing five at once", func() {
			b.php(`foreach ( range( 1, 5 ) as $n ) wp_insert_post( ['post_title' => "No. $n", 'post_status' => 'publish'] );`)
		}, true},
	} {
		before := get(t, b.feed, nil).header
		step.do()
		b.cron()
		b.cron() // for whatever the first run left
		var want []string
		status := http.StatusNotModified
		if step.change {
			want = []string{ping}
			status = http.StatusOK
		}
		if diff := cmp.Diff(want, cloud.take(), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("pings after %s (-want +got):\n%s", step.name, diff)
		}
		for header, value := range map[string]string{"If-None-Match": before.Get("ETag"), "If-Modified-Since": before.Get("Last-Modified")} {
			if got := get(t, b.feed, http.Header{header: {value}}).status; got != status {
				t.Errorf("after %s, a reader's %s gets %d, want %d", step.name, header, got, status)
			}
		}
	}
	if len(other.take()) == 0 {
		t.Error("the blog's other update service was never pinged")
	}
	if got := b.php(`echo get_option( 'ping_sites' );`); !strings.Contains(got, cloud.url) {
		t.Errorf("the settings show the update services %q, without the cloud", got)
	}
}

func TestPluginKeepsAPrivateBlogToItself(t *testing.T) {
	t.Parallel()
	cloud := startPingRecorder(t, acceptAll)
	b := startBlog(t, blogConfig{plugin: wordpress.Plugin(cloud.url, 0), pingList: cloud.url + "/RPC2"})
	b.create(post{"Its ping is still waiting", "publish"})
	b.php(`update_option( 'blog_public', 0 );`)
	b.create(post{"For friends", "publish"})
	b.cron()
	if pings := cloud.take(); len(pings) > 0 {
		t.Errorf("a private blog pinged: %q", pings)
	}
	if got := readTags(t, b.feed); len(got.Cloud)+len(got.Source)+len(got.Hub)+len(got.Link) > 0 {
		t.Errorf("a private blog advertises %+v", got)
	}
}

func TestPluginRetriesARefusedPing(t *testing.T) {
	t.Parallel()
	answers := make(chan bool, 2)
	answers <- false
	answers <- true
	close(answers)
	cloud := startPingRecorder(t, func(*http.Request) bool { return <-answers })
	b := startBlog(t, blogConfig{plugin: wordpress.Plugin(cloud.url, 0)})
	b.create(post{"News", "publish"})
	for round, want := range []int{1, 1, 0} {
		b.cron()
		if got := len(cloud.take()); got != want {
			t.Fatalf("round %d had %d pings, want %d", round, got, want)
		}
		// Time passes: every job becomes due.
		b.php(`_set_cron_array( [1 => array_merge( [], ...array_values( _get_cron_array() ) )] );`)
	}
}

func TestPluginPingsAtOnceWithoutHoldingUpTheEditor(t *testing.T) {
	t.Parallel()
	saved, outcome := make(chan struct{}), make(chan error, 1)
	cloud := startPingRecorder(t, func(r *http.Request) bool {
		select {
		case <-saved:
		case <-r.Context().Done():
		}
		outcome <- r.Context().Err()
		return true
	})
	b := startBlog(t, blogConfig{plugin: wordpress.Plugin(cloud.url, 0), fpm: true})
	b.create(post{"News", "publish"})
	close(saved)
	if err := receive(t, outcome, "a ping without WP-Cron"); err != nil {
		t.Error("the editor had its answer only after the ping had timed out")
	}
}
