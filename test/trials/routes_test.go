//go:build trials && linux

package trials

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dustin/go-humanize"
)

// BenchmarkEverything times every route and command on a million subscriptions, with small and large inputs.
func BenchmarkEverything(b *testing.B) {
	s := newRouteTimer(begin(b))
	s.timeFeeds()
	s.timeCalls()
	s.timePages()
	s.rank()
	figure("peak resident memory", "%.0f MB", s.process.peakMB())
	s.timeCommands()
}

// A syntax is how a feed of some format begins, writes an entry's id and text, and ends.
type syntax struct{ name, contentType, head, entry, tail string }

var syntaxes = [...]syntax{
	{"RSS", "application/rss+xml", `<rss version="2.0"><channel><title>Prose</title>`,
		"<item><guid>%08d</guid><title>An entry</title><description>&lt;p>%s</description></item>\n", `</channel></rss>`},
	{"Atom", "application/atom+xml", `<feed xmlns="http://www.w3.org/2005/Atom"><title>Prose</title>`,
		`<entry><id>%08d</id><title>An entry</title><content type="html"><![CDATA[<p>%s]]></content></entry>`, `</feed>`},
	{"JSON Feed", "application/feed+json", `{"version":"https://jsonfeed.org/version/1.1","title":"Prose","items":[`,
		`{"id":"%08d","title":"An entry","content_html":"<p>%s"},`, `{"id":"last"}]}`},
}

// newProse serves a feed of about so many bytes. Each call of change gives it a new first entry.
func (s *routeTimer) newProse(in syntax, size int) (path string, change func()) {
	words := strings.NewReplacer("<", " ", ">", " ", `"`, " ", "\n", " ").Replace(string(proseFeed(size + 4000)))
	var old []byte
	for i := 0; len(old) < size-500; i++ {
		old = fmt.Appendf(old, in.entry, 90_000_000+i, words[len(old):][:min(size/2, 1500)])
	}
	var version atomic.Int64
	path = fmt.Sprint("/prose/", rand.Text())
	s.mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", in.contentType)
		fmt.Fprintf(w, in.head+in.entry, version.Load(), "News.")
		w.Write(old)
		io.WriteString(w, in.tail)
	})
	return path, func() { version.Add(1) }
}

// newCallback takes any notification, and passes on its size.
func (s *routeTimer) newCallback() (path string, told chan int) {
	path = fmt.Sprint("/callbacks/", rand.Text())
	told = make(chan int, 1000)
	s.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		io.WriteString(w, r.URL.Query().Get("hub.challenge")+r.URL.Query().Get("challenge"))
		n, _ := io.Copy(io.Discard, r.Body)
		if r.Method == http.MethodPost {
			told <- int(n)
		}
	})
	return path, told
}

func form(pairs ...string) string {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Add(pair[0], pair[1])
	}
	return values.Encode()
}

// timeChange times a ping until a hub subscriber has been sent its content, and returns the feed's URL.
func (s *routeTimer) timeChange(name string, in syntax, size int, origin, host string, dialect ...string) string {
	path, change := s.newProse(in, size)
	callback, told := s.newCallback()
	s.call(http.MethodPost, "/websub", form(append(dialect, "hub.mode", "subscribe", "hub.topic", origin+path, "hub.callback", host+callback)...))
	until(s.tb.Context(), func() bool {
		history, _ := s.history(origin + path)
		return strings.Contains(strings.ReplaceAll(history, " ", ""), `"subscribers":1`)
	})
	s.time(fmt.Sprintf("%s, %s of %s", name, humanize.Bytes(uint64(size)), in.name), 7, func() []int {
		change()
		return []int{s.call(http.MethodPost, "/ping", form("url", origin+path)), size, <-told}
	})
	return origin + path
}

func (s *routeTimer) timeFeeds() {
	here := s.hosts[1].url("")
	for _, in := range syntaxes {
		for _, size := range []int{1e3, 700e3, 26e6} {
			origin := s.newHost().url("")
			of := fmt.Sprintf(", %s of %s", humanize.Bytes(uint64(size)), in.name)
			s.timeChange("ping to PuSH 0.3", in, size, origin, here, "hub.verify", "sync")
			s.timeChange("ping to format=json", in, size, origin, here, "format", "json")
			feed := s.timeChange("ping to WebSub", in, size, origin, here)
			s.route("/copy"+of, http.MethodGet, "/copy?"+form("url", feed), "")
			s.route("retrieve"+of, http.MethodGet, "/websub?"+form("hub.mode", "retrieve", "format", "json", "hub.topic", feed), "")
		}
	}
	plain := httptest.NewServer(s.mux)
	s.tb.Cleanup(plain.Close)
	byName := strings.Replace(plain.URL, "127.0.0.1", "localhost", 1)
	for _, size := range []int{30e3, 5e6} {
		s.timeChange("ping to WebSub over TLS", syntaxes[0], size, s.secure.URL, s.secure.URL)
		s.timeChange("ping to WebSub by host name", syntaxes[0], size, byName, byName)
	}
	for _, size := range []int{1e3, 16e6} {
		feed := string(proseFeed(size))
		version := 0
		s.time("PUT /hosted, "+humanize.Bytes(uint64(size)), 5, func() []int {
			version++
			return []int{s.call(http.MethodPut, "/hosted/a.xml", strings.Replace(feed, "00000000", fmt.Sprint(version), 1))}
		})
		s.route("GET /hosted, "+humanize.Bytes(uint64(size)), http.MethodGet, "/hosted/a.xml", "")
	}
}

func (s *routeTimer) timeCalls() {
	host := s.hosts[2]
	for _, n := range []int{1, 30, 1000} {
		registration := func(feeds []*feed) string {
			callback, _ := s.newCallback()
			fields := []string{"domain", host.addr.Addr().String(), "port", fmt.Sprint(host.addr.Port()), "path", callback, "protocol", "http-post"}
			for i, f := range feeds {
				fields = append(fields, fmt.Sprint("url", i+1), f.url)
			}
			return form(fields...)
		}
		s.time(fmt.Sprintf("/pleaseNotify, %d known feeds", n), 5, func() []int {
			return []int{s.call(http.MethodPost, "/pleaseNotify", registration(s.feeds[1000:][:n])), 100}
		})
		origins := s.newHosts(min(n, 100))
		s.time(fmt.Sprintf("/pleaseNotify, %d new feeds", n), 5, func() []int {
			feeds, _ := s.newFeeds(n, origins, 0, nil)
			return append(slices.Repeat([]int{300}, n+1), s.call(http.MethodPost, "/pleaseNotify", registration(feeds)))
		})
	}
	const text = "<param><value>%s</value></param>"
	const envelope = `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>%s</s:Body></s:Envelope>`
	for i, ping := range []struct{ name, path, body string }{
		{"/ping", "/ping", "url=%s"},
		{"publish", "/websub", "hub.mode=publish&hub.url=%s"},
		{"/pingSiteForm", "/pingSiteForm", "name=Blog&url=%[1]s&changesURL=%[1]s"},
		{"/api/ping", "/api/ping", "url=%s"},
		{"rssCloud.ping", "/RPC2", "<methodCall><methodName>rssCloud.ping</methodName><params>" + text + "</params></methodCall>"},
		{"weblogUpdates.ping", "/RPC2", "<methodCall><methodName>weblogUpdates.ping</methodName><params><param><value>Blog</value></param>" + text + "</params></methodCall>"},
		{"SOAP ping", "/soap", fmt.Sprintf(envelope, "<ping><url>%s</url></ping>")},
		{"/weblogUpdates", "/weblogUpdates", fmt.Sprintf(envelope, "<ping><weblogname>Blog</weblogname><weblogurl>%s</weblogurl></ping>")},
	} {
		f := s.feeds[i]
		s.time(ping.name+" to ten subscribers", 9, func() []int {
			all := f.change()
			s.call(http.MethodPost, ping.path, fmt.Sprintf(ping.body, f.url))
			<-all
			return slices.Repeat([]int{300}, 2+readersEach)
		})
	}
	for _, n := range []int{1, 50_000} {
		var urls strings.Builder
		for i := range n {
			fmt.Fprintln(&urls, s.nth(i).url)
		}
		s.time(fmt.Sprintf("POST /lists, %d feeds", n), 3, func() []int { return []int{s.call(http.MethodPost, "/lists", urls.String())} })
	}
}

func (s *routeTimer) timePages() {
	sub := s.seedFeeds[0].live[0]
	fill := strings.NewReplacer("FEED", url.QueryEscape(sub.Topic), "CALLBACK", url.QueryEscape(sub.Callback))
	for _, path := range strings.Fields(`/ /viewLog /stats /stats.json /feeds.opml /popular.opml /healthz /inbox /pingForm /soap?wsdl /feed?url=FEED
		/changes.xml /shortChanges.xml /changes.rss /changes.rss?url=FEED /poll?timeout=0 /poll?url=FEED&since=0&timeout=0 /poll?since=0&timeout=0
		/poll?since=0&timeout=0&track=news /track?query=news /track?query=absent /api/track?query=news /api/cloud /api/feed?url=FEED /api/log
		/api/popular /api/stats /api/openapi.json /api/admin /api/admin/blocks /api/admin/hosting /api/admin/feeds /api/admin/feeds?q=absent
		/api/admin/subscriptions /api/admin/subscriptions?q=absent /admin/subscriptions?only=owed /websub?hub.mode=list
		/websub?hub.mode=list&search[feed.url]=FEED /websub?hub.mode=list&search[endpoint.inurl]=absent`) {
		s.route(path, http.MethodGet, fill.Replace(path), "")
	}
	s.route("/api/subscription", http.MethodPost, "/api/subscription", fill.Replace("url=FEED&callback=CALLBACK"))
}

// timeCommands prints times alone, as starting a process is most of what the small ones need.
func (s *routeTimer) timeCommands() {
	file := filepath.Join(s.tb.TempDir(), "cloud.jsonl")
	data := "--data=" + s.data
	for _, command := range [][]string{
		{"version"}, {"demo"}, {"status", data}, {"token", "list", data}, {"hub", "list", data}, {"ping", s.feeds[0].url, "--cloud", s.base},
		{"export", file, data}, {"import", file, "--data=" + newBenchWorld(s.tb.(*testing.B)).data},
	} {
		figure("rsscloud "+command[0], "%.0f ms", ms(timed(func() { s.run(command...) })))
	}
	must(s.tb, os.Remove(file))
}
