package entries

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// habits are the faults that a publisher has in every copy of its feed.
type habits struct {
	noGUIDs      bool
	clockDates   bool // every entry is dated at the time of the copy
	sessionLinks bool
	signedFiles  bool // enclosures have a fresh token in each copy
	oldestFirst  bool
}

// An article is a post with its history.
type article struct {
	number    int
	date      time.Time
	revisions []revision // no two are the same, as an edit that is undone can't be told from a stale copy
	away      bool       // it is left out of the feed
}

// A revision is what a reader sees of one version of an article.
type revision struct{ title, text string }

func (a *article) latest() revision { return a.revisions[len(a.revisions)-1] }

// A publisher is the model of a blog, which changes at random.
type publisher struct {
	habits
	random   *rand.Rand
	format   format
	layout   layout
	guids    string     // what each guid starts with
	articles []*article // oldest first; an article's number is its place here
	views    int
	copies   int // that it has written
}

// shownArticles is how many of its newest articles a publisher's feed lists.
const shownArticles = 6

const linkPrefix = "http://blog.example/posts/"

var guidPrefixes = []string{"http://blog.example/?p=", "https://blog.example/?p=", "https://harbour.example/?p=", "tag:harbour.example,2027:"}

var words = strings.Fields("anchor barge beacon buoy cargo crane deck dock ferry fog gale gull harbour keel mast mooring " +
	"net oar pier pilot quay rope rudder sail salt skipper storm tide tug wave wharf wind")

func newPublisher(random *rand.Rand, f format, noGUIDs bool) *publisher {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	h := habits{noGUIDs: noGUIDs, clockDates: oneIn(3), sessionLinks: oneIn(3), signedFiles: oneIn(3), oldestFirst: oneIn(4)}
	return &publisher{habits: h, random: random, format: f, guids: guidPrefixes[0]}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (p *publisher) sentence(length int) string {
	var chosen []string
	for range length {
		chosen = append(chosen, pick(p.random, words))
	}
	return strings.Join(chosen, " ")
}

// post adds an article. Some have the title or the text of an older one, or both.
func (p *publisher) post(now time.Time) *article {
	first := revision{title: p.sentence(4), text: p.sentence(12)}
	if len(p.articles) > 0 {
		older := pick(p.random, p.articles).latest()
		switch p.random.IntN(8) {
		case 0:
			first.title = older.title
		case 1:
			first.text = older.text
		case 2:
			first = older
		}
	}
	a := &article{number: len(p.articles), date: now, revisions: []revision{first}}
	p.articles = append(p.articles, a)
	return a
}

// edit changes one word in an article's title or text.
func (p *publisher) edit(a *article) {
	next := a.latest()
	part := &next.text
	if p.random.IntN(3) == 0 {
		part = &next.title
	}
	changed := strings.Fields(*part)
	changed[p.random.IntN(len(changed))] = fmt.Sprintf("mended%dx%d", a.number, len(a.revisions))
	*part = strings.Join(changed, " ")
	a.revisions = append(a.revisions, next)
}

// shown returns the articles that the feed lists, oldest first.
func (p *publisher) shown() []*article {
	present := slices.DeleteFunc(slices.Clone(p.articles), func(a *article) bool { return a.away })
	return present[max(0, len(present)-shownArticles):]
}

// write returns a fresh copy of the feed.
func (p *publisher) write(now time.Time) document {
	p.copies++
	d := document{format: p.format, layout: p.layout}
	for _, a := range p.shown() {
		d.posts = append(d.posts, p.postOf(a, now))
	}
	if !p.oldestFirst {
		slices.Reverse(d.posts)
	}
	return d
}

func (p *publisher) postOf(a *article, now time.Time) post {
	written := post{
		guid:      fmt.Sprint(p.guids, a.number),
		title:     a.latest().title,
		link:      fmt.Sprint(linkPrefix, a.number),
		text:      strings.Replace(a.latest().text, " ", "\n", 1),
		enclosure: fmt.Sprintf("http://cdn.example/%d.mp3", a.number),
		date:      a.date,
		views:     p.views + a.number,
	}
	if p.noGUIDs {
		written.guid = ""
	}
	if p.clockDates {
		written.date = now
	}
	if p.sessionLinks {
		written.link += fmt.Sprintf(";jsessionid=%X", 0xAB1000+p.copies*7919)
	}
	if p.signedFiles {
		written.enclosure += fmt.Sprintf("?token=%x", 0xC0FFEE+p.copies*104729)
	}
	return written
}

// identify returns the article that a reader's entry is, and which of its revisions. The article is nil if the publisher
// never wrote such an entry.
func (p *publisher) identify(e entry) (*article, int) {
	var number int
	if _, err := fmt.Sscanf(e.Link, linkPrefix+"%d", &number); err != nil || number >= len(p.articles) {
		return nil, 0
	}
	a := p.articles[number]
	i := slices.Index(a.revisions, revision{title: e.Title, text: e.Text})
	if i < 0 {
		return nil, 0
	}
	return a, i
}
