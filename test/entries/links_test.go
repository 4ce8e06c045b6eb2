package entries

// The tests of the URL that an entry's relative links are resolved against.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	ct "rsscloud/internal/cloudtest"
)

// resolvingRoutes leaves out PubSubHubbub 0.3, which carries the publisher's own XML.
func resolvingRoutes() []route {
	return slices.DeleteFunc(slices.Clone(allRoutes), func(r route) bool { return r.format == "" && !r.stream })
}

// linked returns a post whose link and enclosure are in a folder, or are relative if that is empty.
func linked(n int, folder string) post {
	p := numbered(n)
	p.link = fmt.Sprint(folder, "post-", n)
	p.enclosure = p.link + ".mp3"
	return p
}

func TestRelativeLinksAreResolvedAgainstTheEndOfARedirect(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := newScene(t, ct.StartFrozen(t, listEverything), f)
		folder := s.site.URL + "/blog/"
		front := ct.NewSite(t)
		s.url = front.Redirect("/first", front.Redirect("/second", s.url))
		s.put(linked(1, ""))
		s.subscribe(resolvingRoutes()...)
		ct.Equal(t, "the retrieved link", s.retrieve()[0].Link, folder+"post-1")
		s.publish(linked(2, ""), linked(1, ""))
		s.want(fresh(linked(2, folder)))
		ct.Contains(t, s.reader(inJSON).callback.Want(1).Text, folder+"post-2.mp3")

		// An entry that waits in the store keeps the URL that it came from, although the feed moves again.
		s.setDown(true)
		s.publish(linked(3, ""))
		s.cloud.Restart()
		s.path = "/moved/feed"
		front.Redirect("/second", s.site.URL+s.path)
		s.publish(linked(4, ""))
		s.setDown(false)
		s.cloud.Advance(longestBackoff)
		s.want(fresh(linked(3, folder), linked(4, s.site.URL+"/moved/")))
	})
}

func TestARedirectToAnotherMirrorEachTimeMakesNoEntryNew(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		s := newScene(t, ct.StartFrozen(t), f)
		mirror := func(n int, list []post) {
			s.path = fmt.Sprintf("/mirror-%d/feed", n)
			s.url = s.site.Redirect("/feed", s.path)
			s.put(with(list, func(p *post) {
				p.link = strings.TrimPrefix(p.link, "http://blog.example/")
				p.views = n
			})...)
		}
		mirror(0, posts(3, 1))
		s.subscribe(route{name: "only=new", format: "json", onlyNew: true})
		for n := 1; n < 4; n++ {
			mirror(n, posts(3, 1))
			s.cloud.Announce(s.url)
		}
		s.wantNothing()
	})
}

func TestNoLinkCarriesTheLoginOfTheFeedsURL(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		for name, path := range map[string]string{"directly": "/blog/feed", "through a redirect": "/old"} {
			t.Run(name, func(t *testing.T) {
				s := newScene(t, ct.StartFrozen(t), f)
				s.site.Redirect("/old", s.path)
				s.url = strings.Replace(s.site.URL, "://", "://member:hunter2@", 1) + path
				folder := s.site.URL + "/blog/"
				s.put()
				s.subscribe(inJSON, inAtom, onStream)
				cursor := s.reader(onStream).cursor

				p := linked(1, "")
				p.guid = ""
				p.date = s.cloud.Now()
				p.text = `<a href="more">More</a><img src="/gull.jpg">`
				s.publish(p)
				for r, taken := range s.take() {
					got := entriesOf(taken)
					if len(got) != 1 || got[0].Link != folder+"post-1" {
						t.Errorf("%s has %s, want a link to %spost-1", r.name, describe(got), folder)
					}
				}

				// The topic itself is named as its reader spelled it, so only the entries are searched.
				for start, body := range map[string]string{
					`"items"`:   s.reader(inJSON).callback.Want(1).Text,
					`<entry`:    s.reader(inAtom).callback.Want(1).Text,
					`"entries"`: s.cloud.Get("/poll", "url", s.url, "entries", "true", "since", cursor).WantOK().Body,
				} {
					_, entries, _ := strings.Cut(body, start)
					ct.Contains(t, entries, folder+"post-1")
					ct.Lacks(t, entries, "member", "hunter2")
				}
			})
		}
	})
}
