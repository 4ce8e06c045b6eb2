package relay_test

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func pingResult(flerror, message string) string {
	return `<methodResponse><params><param><value><struct><member><name>flerror</name><value>` + flerror +
		`</value></member><member><name>message</name><value>` + message + `</value></member></struct></value></param></params></methodResponse>`
}

const unknownMethod = `<methodResponse><fault><value><struct><member><name>faultCode</name><value><int>-32601</int></value></member>
	<member><name>faultString</name><value>no such method</value></member></struct></value></fault></methodResponse>`

// A pingServer is a mock relay.
type pingServer struct {
	*ct.Site
	url string

	mu    sync.Mutex
	hook  ct.Hook
	calls [][]string // each a method and its arguments
}

func newPingServer(t *testing.T) *pingServer {
	s := &pingServer{Site: ct.NewSite(t)}
	s.url = s.Handle("/key-of-the-operator", func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			Method string   `xml:"methodName"`
			Params []string `xml:"params>param>value>string"`
		}
		if err := xml.NewDecoder(r.Body).Decode(&call); err != nil {
			t.Errorf("the relay got no call: %v", err)
		}
		s.mu.Lock()
		s.calls = append(s.calls, append([]string{call.Method}, call.Params...))
		hook := s.hook
		s.mu.Unlock()
		if hook == nil || !hook(w, &ct.Request{Request: r, Procedure: call.Method}) {
			io.WriteString(w, pingResult("<boolean>0</boolean>", "Thanks"))
		}
	})
	return s
}

func (s *pingServer) on(hook ct.Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

func (s *pingServer) got() [][]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

func relayTo(urls ...string) func(*server.Config) {
	return func(cfg *server.Config) { cfg.Relays = urls }
}

func TestConfirmedWeblogPingReachesEachRelayOnce(t *testing.T) {
	t.Parallel()
	one, two := newPingServer(t), newPingServer(t)
	c := ct.StartFrozen(t, relayTo(one.url, two.url, " "+one.url))
	w, feed := ct.NewWeblog(t, `Ann's "café" <&>`)
	w.Ping(c)
	c.Advance(time.Minute)
	w.Ping(c) // nothing has changed
	c.Advance(time.Hour)
	c.Advance(time.Hour)
	c.Publish(feed, "announced by rssCloud alone")
	for _, s := range []*pingServer{one, two} {
		ct.Equal(t, "calls", s.got(), [][]string{w.ExtendedPing()})
	}
	ct.Equal(t, "counted", c.Server.Cloud.Counters.Counts().Relays[cloud.Delivered], 2)
	ct.Contains(t, c.Get("/feed", "url", w.Feed).Body, "Relayed to another ping server")

	w.Ping(c)
	ct.Equal(t, "calls once a weblog ping claims that change", len(one.got()), 2)
}

func TestRelayMergesAWeblogsChanges(t *testing.T) {
	t.Parallel()
	s := newPingServer(t)
	gate := ct.NewGate(t)
	c := ct.StartFrozen(t, relayTo(s.url))
	w, feed := ct.NewWeblog(t, "Ann")
	comments := feed.Feed("/comments.xml")
	feed.Serve("/", "text/html", ct.Page(ct.FeedLink("/rss.xml")+ct.FeedLink("/comments.xml")))
	s.on(gate.Hold)
	c.XMLRPC("weblogUpdates.extendedPing", w.Name, w.Site, w.Feed).WantOK()
	gate.Await(1)
	for i := range 5 {
		c.Skip(time.Millisecond)
		feed.Post(fmt.Sprint("post ", i))
		comments.Post(fmt.Sprint("comment ", i))
		c.XMLRPC("weblogUpdates.ping", w.Name, w.Site).WantOK()
	}
	gate.Open()
	c.Drain()
	ct.Equal(t, "calls during the rest", len(s.got()), 1)
	c.Advance(time.Minute)
	c.Advance(time.Hour)
	ct.Equal(t, "calls", s.got(), [][]string{w.ExtendedPing(), w.ExtendedPing()})
}

func TestBusyWeblogLosesNoRelay(t *testing.T) {
	t.Parallel()
	s := newPingServer(t)
	c := ct.StartFrozen(t, relayTo(s.url))
	w, feed := ct.NewWeblog(t, "Ann")
	for i := range 10 {
		feed.Post(fmt.Sprint("post ", i))
		w.Ping(c)
		c.Advance(6 * time.Minute)
		ct.Equal(t, "calls", len(s.got()), i+1)
	}
}

func TestRelayOutlastsAnOutageAndARestart(t *testing.T) {
	t.Parallel()
	s := newPingServer(t)
	c := ct.StartFrozen(t, relayTo(s.url))
	w, _ := ct.NewWeblog(t, "Ann")
	s.Down()
	w.Ping(c)
	ct.Equal(t, "outcome", c.Last(w.Feed, cloud.RecordRelay).Outcome, cloud.NotDelivered)
	c.Restart()
	s.Up()
	c.Advance(2 * time.Hour)
	ct.Equal(t, "calls", s.got(), [][]string{w.ExtendedPing()})
}

func TestRelayIsJudgedByItsAnswerAndGivenUpInTime(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		answer ct.Hook
		tried  time.Duration
		says   string
	}{
		"flerror":           {ct.Answer(200, pingResult("<boolean>1</boolean>", "too fast for /key-of-the-operator")), 20 * time.Minute, "too fast"},
		"flError":           {ct.Answer(200, strings.Replace(pingResult("<boolean>1</boolean>", "no"), "flerror", "flError", 1)), 20 * time.Minute, "answered no"},
		"flerror as an int": {ct.Answer(200, pingResult("<int>1</int>", "no")), 20 * time.Minute, "answered no"},
		"fault":             {ct.Answer(200, unknownMethod), 20 * time.Minute, "no such method"},
		"a page":            {ct.Answer(200, "<html>Soon</html>"), 6 * time.Hour, "not a reply"},
		"status":            {ct.Answer(503, ""), 6 * time.Hour, "503"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newPingServer(t)
			s.on(tc.answer)
			c := ct.StartFrozen(t, relayTo(s.url))
			w, _ := ct.NewWeblog(t, "Ann")
			w.Ping(c)
			c.Advance(tc.tried - time.Minute)
			ct.Equal(t, "outcome", c.Last(w.Feed, cloud.RecordRelay).Outcome, cloud.NotDelivered)
			c.Advance(2 * time.Minute)
			last := c.Last(w.Feed, cloud.RecordRelay)
			calls := len(s.got())
			ct.Equal(t, "last outcome", last.Outcome, cloud.Abandoned)
			ct.Contains(t, last.Detail, s.URL, tc.says)
			ct.Lacks(t, last.Detail+c.Log.String(), "key-of-the-operator")
			c.Advance(2 * time.Hour)
			ct.Equal(t, "calls", len(s.got()), calls)
		})
	}
}

func TestRelayWithoutExtendedPingGetsPing(t *testing.T) {
	t.Parallel()
	s := newPingServer(t)
	s.on(func(w http.ResponseWriter, r *ct.Request) bool {
		return r.Procedure != "weblogUpdates.ping" && ct.Answer(200, unknownMethod)(w, r)
	})
	c := ct.StartFrozen(t, relayTo(s.url))
	w, _ := ct.NewWeblog(t, "Ann")
	w.Ping(c)
	c.Advance(time.Minute)
	ct.Equal(t, "calls", s.got(), [][]string{w.ExtendedPing(), {"weblogUpdates.ping", w.Name, w.Site}})
}

func TestFeedThatMayBeASecretIsNotRelayed(t *testing.T) {
	t.Parallel()
	for name, head := range map[string]string{"unlinked": "", "noindex": `<meta name="robots" content="noindex">` + ct.FeedLink("/rss.xml")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newPingServer(t)
			c := ct.StartFrozen(t, relayTo(s.url), func(cfg *server.Config) { cfg.Cloud.ListAll = true })
			w, feed := ct.NewWeblog(t, "Ann")
			feed.Serve("/", "text/html", ct.Page(head))
			w.Ping(c)
			c.Advance(time.Hour)
			ct.Equal(t, "calls", s.got(), nil)
			ct.Equal(t, "outcome", c.Last(w.Feed, cloud.RecordRelay).Outcome, cloud.Withheld)
		})
	}
}

func TestRemovedRelayLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	s := newPingServer(t)
	s.on(ct.Answer(503, ""))
	c := ct.StartFrozen(t, relayTo(s.url))
	w, _ := ct.NewWeblog(t, "Ann")
	w.Ping(c)
	for _, relays := range [][]string{nil, {s.url}} { // a task that was left would run once the relay is back
		c.Config.Relays = relays
		c.Restart()
		c.Advance(time.Hour)
	}
	ct.Equal(t, "calls", len(s.got()), 1)
}

func TestCloudsThatRelayToEachOtherComeToRest(t *testing.T) {
	t.Parallel()
	for name, restless := range map[string]bool{"an ordinary feed": false, "a feed that differs at every fetch": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clouds := []*ct.Cloud{ct.StartFrozen(t), ct.StartFrozen(t), ct.StartFrozen(t)}
			for _, c := range clouds {
				for _, other := range clouds { // and each to itself
					c.Config.Relays = append(c.Config.Relays, other.URL+"/RPC2")
				}
				c.Restart()
			}
			w, feed := ct.NewWeblog(t, "Ann")
			if restless {
				fetches := new(atomic.Int64)
				feed.OnFetch(func(w http.ResponseWriter, r *ct.Request) bool {
					return ct.Answer(200, ct.RSS(ct.Item(fmt.Sprint(fetches.Add(1)), "news")))(w, r)
				})
			}
			relayed := func(rounds int) (n int64) {
				for range rounds {
					for _, c := range clouds {
						c.Advance(3 * time.Minute)
					}
				}
				for _, c := range clouds {
					n += c.Server.Cloud.Counters.Counts().Relays[cloud.Delivered]
				}
				return n
			}
			w.Ping(clouds[0])
			atRest := relayed(5)
			ct.Equal(t, "relays an hour later", relayed(20), atRest)
			if atRest < 9 || atRest > 18 || !restless && atRest > 9 {
				t.Errorf("%d pings were relayed", atRest)
			}
		})
	}
}

func TestWeblogWhoseFeedIsHostedIsRelayedAndStaysListed(t *testing.T) {
	t.Parallel()
	relay := newPingServer(t)
	c, ann := ct.StartHosting(t, relayTo(relay.url))
	w := ct.Weblog{Name: "Ann", Feed: c.URL + ct.HostedPath}
	w.Site = ct.NewSite(t).Serve("/", "text/html", ct.Page(ct.FeedLink(w.Feed)))
	w.Ping(c)
	c.Advance(time.Minute)
	ct.Equal(t, "calls", relay.got(), [][]string{w.ExtendedPing()})
	ct.Equal(t, "changes", ct.WeblogChanges(t, c, "/changes.xml"), []ct.Weblog{w})

	c.Advance(30 * 24 * time.Hour)
	ct.PutHosted(ann, ct.Posts("later")).WantOK()
	c.Sweep()
	ct.Contains(t, c.Get("/changes.rss").Body, w.Feed)
}
