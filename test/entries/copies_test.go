package entries

// The tests of answers that are not the feed.

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"rsscloud/cloud"
	ct "rsscloud/internal/cloudtest"
)

const phpError = "<br />\n<b>Fatal error</b>: Allowed memory size exhausted in <b>feed.php</b> on line <b>12</b><br />\n"

// cutAt returns the feed of these posts, up to where some text first stands in it.
func (s *scene) cutAt(text string, list ...post) string {
	d := s.document
	d.posts = list
	before, _, found := strings.Cut(d.String(), text)
	if !found {
		s.t.Fatalf("the feed has no %q", text)
	}
	return before
}

// addFeedReaders subscribes readers that are sent the feed's URL, and the whole feed.
func (s *scene) addFeedReaders() (thin, whole *ct.Reader) {
	thin = ct.NewReader(s.t, ct.REST)
	whole = ct.NewReader(s.t, ct.WebSub)
	s.cloud.Subscribe(thin, s.url)
	s.cloud.Subscribe(whole, s.url)
	return thin, whole
}

func TestACopyThatIsCutShortReachesNobody(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		for name, cut := range map[string]func(s *scene, list []post) string{
			"in an entry":      func(s *scene, list []post) string { return s.cutAt("4 crates", list...) },
			"in the new entry": func(s *scene, list []post) string { return s.cutAt("5 crates", list...) },
			"before a PHP error": func(s *scene, list []post) string {
				return s.cutAt("Post 3", list...) + phpError
			},
			"in its last tag": func(s *scene, list []post) string {
				whole := document{format: f, posts: list}.String()
				return whole[:len(whole)-3]
			},
		} {
			t.Run(name, func(t *testing.T) {
				s := start(t, f, posts(3, 1)...)
				thin, whole := s.addFeedReaders()
				s.publish(posts(4, 1)...)
				s.want(fresh(numbered(4)))

				s.publishText(cut(s, posts(5, 1)))
				s.cloud.Advance(10 * time.Second)
				s.wantNothing()
				thin.Want(1)
				whole.Want(1)
				ct.Equal(t, "/copy", s.cloud.Get("/copy", "url", s.url).WantOK().Body, s.document.String())
				if last := s.cloud.Last(s.url, cloud.RecordPing); last.Cause == "" {
					t.Errorf("the ping's check did not fail: %+v", last)
				}

				// No ping says that the feed is whole again. A second look finds it.
				s.put(posts(5, 1)...)
				s.cloud.Advance(time.Minute)
				s.want(fresh(numbered(5)))
				thin.Want(2)
				ct.WantBody(t, whole.Want(2), s.document.String())
			})
		}
	})
}

func TestACopyThatStaysCutShortIsTakenWithoutItsHalfEntry(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		for name, after := range map[string]string{"with nothing after it": "", "before a PHP error": phpError} {
			t.Run(name, func(t *testing.T) {
				s := start(t, f, posts(3, 1)...)
				s.publishText(s.cutAt("4 crates", posts(6, 1)...) + after)
				for range 11 {
					s.cloud.Advance(10 * time.Second)
				}
				s.wantNothing()
				for range 3 {
					s.cloud.Advance(10 * time.Second)
				}
				s.want(fresh(posts(6, 5)...))
				s.publish(posts(6, 1)...)
				s.want(fresh(numbered(4)))
			})
		}
	})
}

func TestAFirstChangeThatIsCutShortLosesNoEntry(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := start(t, f, posts(3, 1)...)
		s.publishText(s.cutAt("2 crates", posts(4, 1)...))
		s.publish(posts(4, 1)...)
		s.want(fresh(numbered(4)))
	})
}

func TestTheArchiveBehindACutBaselineIsNotAnnounced(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := newScene(t, ct.StartFrozen(t, listEverything), f)
		s.site.Serve(s.path, f.contentType(), s.cutAt("3 crates", posts(4, 1)...))
		s.subscribe(allRoutes...)
		s.cloud.Announce(s.url)
		added := numbered(5)
		added.date = s.cloud.Now()
		s.publish(append(posts(4, 1), added)...)
		s.want(fresh(added))
	})
}

func TestTwoCutsWithAWholeCopyBetweenThemDoNotAddUp(t *testing.T) {
	t.Parallel()
	s := start(t, rss2, posts(3, 1)...)
	thin, _ := s.addFeedReaders()
	s.publishText(s.cutAt("2 crates", posts(3, 1)...))
	s.publish(posts(3, 1)...)
	s.cloud.Advance(time.Hour)
	s.publishText(s.cutAt("2 crates", posts(4, 1)...))
	s.wantNothing()
	thin.Want(0)
}

func TestAWholeFeedWithSomethingAfterItIsTakenAtOnce(t *testing.T) {
	t.Parallel()
	for _, f := range []format{rss2, rss1, atom} {
		t.Run(string(f), func(t *testing.T) {
			s := start(t, f, posts(3, 1)...)
			for i, after := range []string{"<!-- served from the cache -->", phpError, "\x00\x00"} {
				list := posts(4+i, 1)
				s.publishText(document{format: f, posts: list}.String() + after)
				taken := entriesOf(s.reader(inJSON).take())
				ct.Equal(t, "the entries in JSON", withoutIDs(taken), fresh(list[0]))
			}
		})
	}
}

var pages = map[string]string{
	"a parked domain": `<!DOCTYPE html><html><head><title>This domain is for sale</title></head><body>Make an offer</body></html>`,
	"a bot challenge": `<html><head><title>Just a moment</title><script>challenge()</script></head><body>Checking your browser`,
	"XHTML":           `<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><body><p>Closed for repairs</p></body></html>`,
	"a line of text":  "Error establishing a database connection",
	"a JSON error":    `{"error":"rate limit exceeded"}`,
}

func TestAPageInPlaceOfAFeedReachesNoEntryReader(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := start(t, f, posts(3, 1)...)
		for _, page := range pages {
			s.publishText(page)
			s.cloud.Advance(time.Hour)
			s.wantNothing()
		}
		s.publish(posts(4, 1)...)
		s.want(fresh(numbered(4)))
	})
}

func TestATopicThatIsAPageIsSentOnlyToSubscribersWithoutAFormat(t *testing.T) {
	t.Parallel()
	for name, page := range pages {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, ct.StartFrozen(t), rss2)
			s.site.Serve(s.path, "text/html", "<html><body>Coming soon</body></html>")
			s.subscribe(inJSON, inAtom)
			thin, whole := s.addFeedReaders()
			push := ct.NewReader(t, ct.PuSH)
			s.cloud.Subscribe(push, s.url)

			s.site.Serve(s.path, "text/html", page)
			s.cloud.Announce(s.url)
			s.cloud.Advance(longestBackoff)
			thin.Want(1)
			ct.WantBody(t, whole.Want(1), page)
			ct.WantBody(t, push.Want(1), page)
			for _, r := range s.readers {
				ct.Equal(t, "the attempts to deliver "+r.name, len(r.callback.Attempts()), 0)
			}

			first := numbered(1)
			first.date = s.cloud.Now()
			s.publish(first)
			s.want(fresh(first))
		})
	}
}

func TestThePagesStatusSaysThatItIsNoFeedAndNamesItsFeed(t *testing.T) {
	t.Parallel()
	s := newScene(t, ct.StartFrozen(t), rss2)
	s.site.Serve(s.path, "text/html", `<html><head><link rel="alternate" type="application/rss+xml" href="real.xml"></head></html>`)
	s.subscribe(inJSON)
	staff := s.cloud.Bearer(s.cloud.Token("staff", cloud.ScopeRead))
	var list []struct {
		Subscription struct {
			Feed struct{ Status struct{ HTTP string } }
		}
	}
	ct.Must(t, json.Unmarshal([]byte(ct.HubGet(staff, "list", "detailed", "true").WantOK().Body), &list))
	if len(list) != 1 {
		t.Fatalf("%d subscriptions are listed, want 1", len(list))
	}
	status := list[0].Subscription.Feed.Status.HTTP
	ct.Contains(t, status, s.site.URL+"/blog/real.xml")
	if !strings.Contains(status, "no feed") && !strings.Contains(status, "not a feed") {
		t.Errorf("the status does not say that the topic is no feed: %q", status)
	}
}
