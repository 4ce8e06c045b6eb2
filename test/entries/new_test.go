package entries

// The tests of which entries are new, for feeds that repeat old entries in some disguise.

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

// A variant is a change to every post, which makes another case of a test's kind.
type variant struct {
	name   string
	change func(*post)
}

var withAndWithoutGUIDs = []variant{{"with guids", func(*post) {}}, {"without guids", withoutGUID}}

var everyPair = flag.Bool("every-pair", false, "try each variant of a test in every format, and not just in one")

// inEachVariant runs a test for each variant, and gives it that variant of the function posts. To keep the tests quick,
// the variants take the formats in turn.
func inEachVariant(t *testing.T, variants []variant, test func(t *testing.T, f format, posts func(newest, oldest int) []post)) {
	t.Parallel()
	first := len(t.Name()) // so that the tests do not all start with the same format
	for i, v := range variants {
		tried := []format{formats[(first+i)%len(formats)]}
		if *everyPair {
			tried = formats
		}
		for _, f := range tried {
			t.Run(v.name+", in "+string(f), func(t *testing.T) {
				t.Parallel()
				test(t, f, func(newest, oldest int) []post { return with(posts(newest, oldest), v.change) })
			})
		}
	}
}

func TestAnEmptyListAnnouncesNothingAgain(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		s := start(t, f, posts(3, 1)...)
		s.publish()
		s.wantNothing()
		s.publish(posts(4, 1)...)
		s.want(fresh(posts(4, 4)...))

		// Nor does a list that lacks most entries, or is empty across a restart.
		s.publish(posts(2, 2)...)
		s.publish()
		s.cloud.Restart()
		s.publish(posts(5, 1)...)
		s.want(fresh(posts(5, 5)...))
	})
}

func TestAFeedThatStartsEmptyHasAllItsFirstEntriesAnnounced(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := start(t, f)
		first := with(posts(2, 1), func(p *post) { p.date = s.cloud.Now() })
		s.publish(first...)
		s.want(fresh(first...))
	})
}

func TestTwoCachesThatAlternateAnnounceEachChangeOnce(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		older := posts(3, 1)
		newer := posts(4, 2)
		newer[1] = corrected(newer[1])
		s := start(t, f, older...)
		s.publish(newer...)
		s.want(fresh(newer[0]), edited(newer[1]))
		for range 3 {
			s.publish(older...)
			s.publish(newer...)
		}
		s.wantNothing()

		// With a third cache, the entry has three versions going round.
		newest := slices.Clone(newer)
		newest[1].title = "A better title"
		s.publish(newest...)
		s.want(edited(newest[1]))
		for _, cached := range [][]post{older, newest, newer, older, newer, newest} {
			s.publish(cached...)
		}
		s.wantNothing()
	})
}

func TestAnEntryThatComesBackIsNotNew(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		s := start(t, f, posts(3, 1)...)
		// The 90 days count from when an entry was last seen, which is not when it came or when its feed last changed.
		s.letDaysPass(100)
		s.publish(posts(4, 3)...)
		s.want(fresh(posts(4, 4)...))
		s.letDaysPass(21)
		s.publish(posts(4, 2)...)
		s.wantNothing()
		s.letDaysPass(68)
		s.publish(posts(5, 2)...)
		s.want(fresh(posts(5, 5)...))
		s.publish(posts(5, 1)...)
		s.wantNothing()
	})
}

func TestAnEntryThatComesBackCorrectedIsEdited(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		s := start(t, f, posts(3, 1)...)
		s.publish(posts(3, 2)...)
		back := corrected(posts(1, 1)[0])
		s.publish(append(posts(3, 2), back)...)
		s.want(edited(back))
	})
}

func TestAChangeThatNoReaderSeesIsNotAnnounced(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		list := posts(3, 1)
		s := start(t, f, list...)
		for range 2 {
			list = with(list, func(p *post) { p.views += 7 })
			s.publish(list...)
			s.wantNothing()
		}
		for _, l := range []layout{{crlf: true}, {indent: "\t"}, {indent: "    ", crlf: true}, {cdata: true}} {
			s.document.layout = l
			s.publish(list...)
			s.wantNothing()
		}
		slices.Reverse(list)
		s.publish(list...)
		s.wantNothing()
		s.document.description = "Notes from the quay"
		s.publish(list...)
		s.wantNothing()
		s.publish(posts(4, 1)...)
		s.want(fresh(posts(4, 4)...))
	})
}

func TestNoKindOfCounterIsAnnounced(t *testing.T) {
	t.Parallel()
	for name, counter := range map[string]string{
		"a rating":             `<media:group><media:community><media:starRating count="%d" average="4.5"/></media:community></media:group>`,
		"a total of replies":   `<thr:total>%d</thr:total>`,
		"a count in a link":    `<link rel="replies" href="http://blog.example/replies" thr:count="%d"/>`,
		"an unknown extension": `<likes xmlns="http://likes.example/">%d</likes>`,
		"a comment":            `<!-- made in %d ms -->`,
	} {
		t.Run(name, func(t *testing.T) {
			counted := func(n int) []post {
				return with(posts(3, 1), func(p *post) { p.extra = fmt.Sprintf(counter, n) })
			}
			s := start(t, atom, counted(1)...)
			s.publish(counted(2)...)
			s.publish(counted(30)...)
			s.wantNothing()
		})
	}
}

func TestDatesThatMoveWithTheClockAreNotAnnounced(t *testing.T) {
	variants := append(slices.Clone(withAndWithoutGUIDs), variant{"without guids or links", func(p *post) {
		p.guid = ""
		p.link = ""
	}})
	inEachVariant(t, variants, func(t *testing.T, f format, posts func(int, int) []post) {
		s := start(t, f, posts(3, 1)...)
		publishNow := func(list []post) {
			s.cloud.Advance(time.Hour)
			s.publish(with(list, func(p *post) { p.date = s.cloud.Now() })...)
		}
		publishNow(posts(3, 1))
		publishNow(posts(3, 1))
		s.wantNothing()
		publishNow(posts(4, 2))
		s.want(fresh(posts(4, 4)...))
	})
}

func TestRewrittenGUIDsAnnounceOnlyWhatIsNew(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		for name, rewrite := range map[string]*strings.Replacer{
			"to https":        strings.NewReplacer("http:", "https:"),
			"to a new domain": strings.NewReplacer("blog.example", "www.harbour.example"),
			"to a new scheme": strings.NewReplacer("http://blog.example/?p=", "tag:harbour.example,2021:9"),
			"to none":         nil,
		} {
			t.Run(name, func(t *testing.T) {
				change := withoutGUID
				if rewrite != nil {
					change = func(p *post) { p.guid = rewrite.Replace(p.guid) }
				}
				s := start(t, f, posts(3, 1)...)
				before := s.retrieve()
				list := with(posts(4, 1), change)
				s.publish(list...)
				s.want(fresh(list[0]))
				ct.Equal(t, "the old entries, with their ids", s.retrieve()[1:], before)

				list[2] = corrected(list[2])
				s.publish(list...)
				taken := s.take()
				s.wantTaken(taken, edited(list[2]))
				ct.Equal(t, "the edited entry's id", entriesOf(taken[s.reader(inJSON)])[0].ID, numbered(2).guid)
			})
		}
	})
}

func TestACacheThatStillHasTheOldGUIDsHidesNoEditAndRepeatsNoEntry(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		rewritten := func(p *post) { p.guid = "tag:harbour.example,2021:" + strings.TrimPrefix(p.title, "Post ") }
		s := start(t, f, posts(3, 1)...)
		newer := with(posts(4, 2), rewritten)
		s.publish(newer...)
		s.want(fresh(newer[0]))
		s.publish(posts(3, 1)...)
		newer[1] = corrected(newer[1])
		s.publish(newer...)
		s.want(edited(newer[1]))
		s.publish(posts(3, 1)...)
		s.publish(posts(3, 2)...)
		s.publish(newer...)
		s.wantNothing()
		newer[1].title = "A better title"
		s.publish(newer...)
		s.want(edited(newer[1]))
	})
}

func TestACachedCopyFromBeforeTwoEditsIsNotNewEvenWithoutGUIDs(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		first := with(posts(3, 1), withoutGUID)
		s := start(t, f, first...)
		list := slices.Clone(first)
		list[1] = corrected(list[1])
		s.publish(list...)
		s.want(edited(list[1]))
		list[1].title = "A better title"
		list[1].date = s.cloud.Now()
		s.publish(list...)
		s.want(edited(list[1]))
		s.publish(first...)
		s.wantNothing()
	})
}

func TestGUIDsThatChangeAtEveryFetchAnnounceOnlyWhatIsNew(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := start(t, f, posts(3, 1)...)
		for n := 4; n < 8; n++ {
			s.publish(with(posts(n, n-2), func(p *post) { p.guid += fmt.Sprint("-fetch-", n) })...)
			s.want(fresh(numbered(n)))
		}
	})
}

func TestAMoveOfGUIDsAndLinksTogetherMakesNoEntryNew(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		s := start(t, f, posts(3, 1)...)
		moved := with(posts(4, 1), func(p *post) {
			p.guid = strings.Replace(p.guid, "http://blog.example", "https://harbour.example", 1)
			p.link = strings.Replace(p.link, "http://blog.example", "https://harbour.example", 1)
		})
		s.publish(moved...)
		s.wantAtMostEdits(moved[1:], moved[0])
	})
}

// wantAtMostEdits wants each reader to have been sent some new posts, and either all of some others as edits or none.
func (s *scene) wantAtMostEdits(perhapsEdited []post, added ...post) {
	s.t.Helper()
	taken := s.take()
	if len(entriesOf(taken[s.reader(inJSON)])) == len(added) {
		perhapsEdited = nil
	}
	s.wantTaken(taken, fresh(added...), edited(perhapsEdited...))
}

func TestSessionIDsInLinksAreNotAnnounced(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		for name, suffix := range map[string]string{
			"in a path parameter": ";jsessionid=AB%[1]d?utm_id=%[1]d",
			"in the query":        "?PHPSESSID=9f%de1",
			"under any name":      "?lang=en&visit=%d",
		} {
			t.Run(name, func(t *testing.T) {
				inSession := func(list []post, id int) []post {
					return with(list, func(p *post) { p.link += fmt.Sprintf(suffix, id) })
				}
				s := start(t, f, inSession(posts(3, 1), 1000)...)
				s.publish(inSession(posts(3, 1), 1001)...)
				s.publish(inSession(posts(3, 1), 1002)...)
				s.wantNothing()
				list := inSession(posts(4, 2), 1003)
				s.publish(list...)
				s.want(fresh(list[0]))
				s.publish(inSession(posts(4, 2), 1004)...)
				s.wantNothing()

				var titles []string
				for _, e := range s.retrieve() {
					titles = append(titles, e.Title)
				}
				// The post that has left was never sent to anybody, so the hub need not have stored it.
				titles = slices.DeleteFunc(titles, func(title string) bool { return title == "Post 1" })
				ct.Equal(t, "the retrieved entries", titles, []string{"Post 4", "Post 3", "Post 2"})
			})
		}
	})
}

func TestTokensInEnclosuresCauseOneRoundOfEditsAtMost(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		for name, pattern := range map[string]string{
			"in the query": "http://cdn.example/%[1]s.mp3?expires=%[2]d&token=c%[2]dfe",
			"in the path":  "http://cdn.example/signed/c%[2]dfe/%[1]s.mp3",
		} {
			t.Run(name, func(t *testing.T) {
				token := 1000
				signed := func(list []post) []post {
					token++
					return with(list, func(p *post) {
						p.enclosure = fmt.Sprintf(pattern, strings.TrimPrefix(p.title, "Post "), token)
					})
				}
				s := start(t, f, signed(posts(3, 1))...)
				s.publish(signed(posts(3, 1))...)
				s.wantAtMostEdits(posts(3, 1))
				s.publish(signed(posts(3, 1))...)
				s.wantNothing()
				s.cloud.Restart()
				s.publish(signed(posts(4, 1))...)
				s.want(fresh(posts(4, 4)...))
				s.publish(signed(posts(4, 1))...)
				s.wantNothing()

				// A real edit is still seen among the tokens.
				list := posts(4, 1)
				list[2] = corrected(list[2])
				s.publish(signed(list)...)
				s.want(edited(list[2]))
			})
		}
	})
}

func TestAnyEditThatAReaderSeesIsAnnouncedOnce(t *testing.T) {
	inEachVariant(t, withAndWithoutGUIDs, func(t *testing.T, f format, posts func(int, int) []post) {
		list := with(posts(6, 1), func(p *post) { p.enclosure = p.link + ".mp3" })
		s := start(t, f, list...)
		for i, edit := range []func(*post){
			func(p *post) { *p = corrected(*p) },
			func(p *post) { p.title += ", corrected" },
			func(p *post) { p.text = strings.Replace(p.text, "4 crates", "5 crates", 1) },
			func(p *post) { p.text = strings.Replace(p.text, "ferry", "Ferry", 1) },
			func(p *post) { p.text = strings.TrimSuffix(p.text, ".") + "?" },
			func(p *post) { p.enclosure = p.link + "-mended.mp3" },
		} {
			edit(&list[i])
			s.publish(list...)
			s.want(edited(list[i]))
			s.cloud.Announce(s.url)
			s.wantNothing()
		}
	})
}

func TestAnEntryThatIsPostedAndEditedWhileAReaderIsDownIsNewToIt(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		s := newScene(t, ct.StartFrozen(t), f)
		s.put(posts(2, 1)...)
		s.subscribe(inJSON, route{name: "only=new", format: "json", onlyNew: true})
		s.setDown(true)
		s.publish(posts(3, 1)...)
		s.publish(corrected(numbered(3)), numbered(2), numbered(1))
		s.setDown(false)
		s.cloud.Advance(longestBackoff)
		for r, taken := range s.take() {
			got := entriesOf(taken)
			if len(got) != 1 || got[0].Change != isNew || got[0].Title != "Post 3" {
				t.Errorf("%s has %s, want Post 3 as new", r.name, describe(got))
			}
		}
	})
}

func TestAFeedThatCouldNotBeReadAtFirstAnnouncesOnlyWhatCameSince(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		for name, notice := range map[string]func(*scene){
			"by a ping":  func(s *scene) { s.cloud.Announce(s.url) },
			"by a retry": func(s *scene) { s.cloud.Advance(longestBackoff) },
		} {
			t.Run(name, func(t *testing.T) {
				s := newScene(t, ct.StartFrozen(t, listEverything), f)
				s.site.Handle(s.path, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
				archive := posts(3, 1)
				archive[0].date = s.cloud.Now().Add(-ct.Day)
				s.subscribe(allRoutes...)
				s.cloud.Advance(time.Hour)
				since := with(posts(5, 4), func(p *post) { p.date = s.cloud.Now() })
				s.cloud.Advance(time.Hour)
				s.cloud.Restart()
				s.put(slices.Concat(since, archive)...)
				notice(s)
				s.want(fresh(since...))

				// From then on an entry is new whatever its date.
				s.publish(slices.Concat(posts(6, 6), since, archive)...)
				s.want(fresh(numbered(6)))
			})
		}
	})
}
