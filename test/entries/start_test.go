package entries

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

// These tests are of the moments at which a feed's memory starts.

func TestABackdatedPostSurvivesTheUpgrade(t *testing.T) {
	afterEachUpgrade(t, false, func(_ *testing.T, u upgraded) {
		p := u.newPost()
		p.date = u.cloud.Now().Add(-time.Hour)
		u.publish(slices.Concat([]post{p}, u.posts[:len(u.posts)-1])...)
		u.want(fresh(p))
	})
}

func TestRetrieveDoesNotHideTheFirstPostsOfAFeedThatWasUnreadable(t *testing.T) {
	t.Parallel()
	s := newScene(t, ct.StartFrozen(t), rss2)
	s.site.Handle(s.path, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	s.subscribe(inJSON)
	s.cloud.Advance(time.Hour)
	since := with(posts(5, 4), func(p *post) { p.date = s.cloud.Now() })
	s.put(since...)
	ct.HubGet(s.cloud.Client, "retrieve", "hub.topic", s.url).WantOK()
	s.cloud.Advance(3 * time.Hour)
	s.want(fresh(since...))
}

func TestAPingDuringTheFirstEntryReadersBaselineBringsItsPost(t *testing.T) {
	t.Parallel()
	for _, readBefore := range []bool{false, true} {
		s := newScene(t, ct.StartFrozen(t), rss2)
		s.put(posts(3, 1)...)
		if readBefore {
			s.cloud.Subscribe(ct.NewReader(t, ct.REST), s.url)
			s.cloud.Advance(time.Hour)
		}
		gate := ct.NewGate(t)
		old := s.document.String()
		s.site.Handle(s.path, func(w http.ResponseWriter, r *http.Request) {
			gate.Pass(r.Context())
			fmt.Fprint(w, old)
		})
		r := newReader(t, s.cloud, inJSON, s.url, ct.NewSite(t), "/0")
		s.readers = append(s.readers, r)
		r.subscribe(s.cloud.Client)
		gate.Await(1)

		s.put(posts(4, 1)...)
		s.cloud.Ping(ct.REST, s.url).WantOK() // It is answered once it is stored.
		gate.Open()
		s.cloud.Drain()
		s.want(fresh(numbered(4)))
	}
}
