package entries

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	ct "rsscloud/internal/cloudtest"
	"rsscloud/internal/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// longestBackoff is enough time for every failed notification to be tried again.
const longestBackoff = 90 * time.Minute

// A scene is a blog, a cloud, and readers of the blog's entries.
type scene struct {
	t        *testing.T
	cloud    *ct.Cloud
	site     *ct.Site
	path     string   // of the feed at the site
	url      string   // of the feed, as its readers know it
	document document // the last that was published
	readers  []*reader

	knownIDs map[string]bool // the ids that have been retrieved or sent in JSON
}

func listEverything(cfg *server.Config) { cfg.Cloud.ListAll = true }

// newScene starts a blog that has no feed yet, and no reader.
func newScene(t *testing.T, c *ct.Cloud, f format) *scene {
	site := ct.NewSite(t)
	const path = "/blog/feed"
	return &scene{t: t, cloud: c, site: site, path: path, url: site.URL + path, document: document{format: f}, knownIDs: map[string]bool{}}
}

// start starts a scene whose feed has some posts already, and a reader on every route.
func start(t *testing.T, f format, first ...post) *scene {
	t.Helper()
	s := newScene(t, ct.StartFrozen(t, listEverything), f)
	s.put(first...)
	s.subscribe(allRoutes...)
	s.retrieve()
	return s
}

// subscribe adds a reader on each of the routes that suits the feed's format.
func (s *scene) subscribe(routes ...route) {
	s.t.Helper()
	site := ct.NewSite(s.t)
	for i, r := range routes {
		if r.takesEntriesOf(s.document.format) {
			s.readers = append(s.readers, newReader(s.t, s.cloud, r, s.url, site, fmt.Sprint("/", i)))
		}
	}
	s.renew()
}

func (s *scene) renew() {
	s.t.Helper()
	for _, r := range s.readers {
		r.subscribe(s.cloud.Client)
	}
	s.cloud.Drain()
}

// reader returns the scene's reader on a route.
func (s *scene) reader(on route) *reader {
	return s.readers[slices.IndexFunc(s.readers, func(r *reader) bool { return r.route == on })]
}

func (s *scene) setDown(down bool) {
	for _, r := range s.readers {
		r.setDown(down)
	}
}

// put has the feed list these posts, and tells nobody.
func (s *scene) put(list ...post) {
	s.document.posts = list
	s.site.Serve(s.path, s.document.format.contentType(), s.document.String())
}

// publish has the feed list these posts, pings, and waits for all that follows.
func (s *scene) publish(list ...post) {
	s.t.Helper()
	s.put(list...)
	s.cloud.Announce(s.url)
}

// publishText is publish for an answer that is given as it is.
func (s *scene) publishText(body string) {
	s.t.Helper()
	s.site.Serve(s.path, s.document.format.contentType(), body)
	s.cloud.Announce(s.url)
}

// letDaysPass moves the clock on, while the readers renew their subscriptions and the cloud deletes what is old.
func (s *scene) letDaysPass(days int) {
	s.t.Helper()
	const step = 6 // a stream must name its feeds every seven days
	for left := days; left > 0; left -= step {
		s.cloud.Advance(time.Duration(min(left, step)) * ct.Day)
		s.renew()
		s.cloud.Sweep()
	}
}

// retrieve returns the latest 50 entries that the hub has of the feed.
func (s *scene) retrieve() []entry {
	s.t.Helper()
	reply := ct.HubGet(s.cloud.Client, "retrieve", "hub.topic", s.url, "format", "json", "count", "50")
	entries := parseJSON(s.t, reply.WantOK().Body)
	for _, e := range entries {
		s.knownIDs[e.ID] = true
	}
	return entries
}

// fresh returns what readers are sent of new posts.
func fresh(list ...post) []entry { return sent(isNew, list) }

// edited returns what readers are sent of edited posts.
func edited(list ...post) []entry { return sent(isEdited, list) }

func sent(change string, list []post) (entries []entry) {
	for _, p := range list {
		entries = append(entries, entry{Change: change, Title: p.title, Link: p.link, Text: singleSpaced(p.text)})
	}
	return entries
}

// wantNothing fails the test if any reader has been sent anything since the last look.
func (s *scene) wantNothing() {
	s.t.Helper()
	s.want()
}

// want ends the test unless each reader has been sent just these entries since the last look, in any order.
func (s *scene) want(groups ...[]entry) {
	s.t.Helper()
	s.wantTaken(s.take(), groups...)
}

// take returns each reader's notifications since the last look.
func (s *scene) take() map[*reader][]notification {
	s.t.Helper()
	taken := map[*reader][]notification{}
	for _, r := range s.readers {
		taken[r] = r.take()
	}
	return taken
}

// wantTaken is want for notifications that the test has taken itself.
func (s *scene) wantTaken(taken map[*reader][]notification, groups ...[]entry) {
	s.t.Helper()
	ids := map[entry][]string{} // of the entries that look alike, as the first JSON reader had them
	for _, r := range s.readers {
		got := entriesOf(taken[r])
		if lacks, surplus := difference(r.view(slices.Concat(groups...)), withoutIDs(got)); len(lacks)+len(surplus) > 0 {
			s.t.Errorf("%s lacks %s and should not have %s", r.name, describe(lacks), describe(surplus))
		} else {
			s.checkIDs(r, got, ids)
		}
	}
	if s.t.Failed() {
		s.t.FailNow()
	}
	for _, id := range slices.Concat(slices.Collect(maps.Values(ids))...) {
		s.knownIDs[id] = true
	}
}

// checkIDs wants each entry to have an id of its own. In JSON that must be a known id just if the entry is edited, and
// the same as other readers had.
func (s *scene) checkIDs(r *reader, got []entry, others map[entry][]string) {
	s.t.Helper()
	if !r.isJSON() && r.format == "" {
		return // PubSubHubbub 0.3 has the publisher's own XML
	}
	used := map[string]bool{}
	own := map[entry][]string{}
	for _, e := range got {
		if e.ID == "" || used[e.ID] {
			s.t.Errorf("%s: %s has no id of its own", r.name, describe([]entry{e}))
			return
		}
		if r.isJSON() && e.Change == isNew && s.knownIDs[e.ID] {
			s.t.Errorf("%s: %s has the id of an older entry", r.name, describe([]entry{e}))
			return
		}
		if r.isJSON() && e.Change == isEdited && !s.knownIDs[e.ID] {
			s.t.Errorf("%s: %s has not kept its id", r.name, describe([]entry{e}))
			return
		}
		used[e.ID] = true
		look := e
		look.ID = ""
		own[look] = append(own[look], e.ID)
	}
	if !r.isJSON() {
		return
	}
	for look, ids := range own {
		slices.Sort(ids)
		if others[look] == nil {
			others[look] = ids
		}
		if !slices.Equal(ids, others[look]) {
			s.t.Errorf("%s: %q has the id %q, and on another route %q", r.name, look.Title, ids, others[look])
			return
		}
	}
}

// view returns those of the entries that the route carries, as it shows them.
func (r route) view(entries []entry) (shown []entry) {
	for _, e := range entries {
		if r.onlyNew && e.Change == isEdited {
			continue
		}
		if !r.isJSON() {
			e.Change = ""
			e.Truncated = false
		}
		shown = append(shown, e)
	}
	return shown
}

func withoutIDs(entries []entry) []entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].ID = ""
	}
	return entries
}

// difference returns the entries that are wanted more often than they came, and those that came more often than wanted.
func difference(want, got []entry) (lacks, surplus []entry) {
	owed := map[entry]int{}
	for _, e := range want {
		owed[e]++
	}
	for _, e := range got {
		owed[e]--
		if owed[e] < 0 {
			surplus = append(surplus, e)
		}
	}
	for _, e := range want {
		if owed[e] > 0 {
			lacks = append(lacks, e)
			owed[e]--
		}
	}
	return lacks, surplus
}

// describe counts entries and shows the first few.
func describe(entries []entry) string {
	var first []string
	for _, e := range entries[:min(3, len(entries))] {
		first = append(first, fmt.Sprintf("%s %q %.70q <%s> id=%s", cmp.Or(e.Change, "unmarked"), e.Title, e.Text, e.Link, e.ID))
	}
	return fmt.Sprintf("%d [%s]", len(entries), strings.Join(first, "; "))
}
