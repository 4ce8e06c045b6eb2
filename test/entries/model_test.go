package entries

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	ct "rsscloud/internal/cloudtest"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed of TestEachEntryOnce")
	seeds     = flag.Uint64("seeds", 2, "how many seeds TestEachEntryOnce tries in each format, with guids and without")
)

const (
	steps   = 40
	archive = 4 // articles that are there before the readers
)

func TestEachEntryOnce(t *testing.T) {
	inEachFormat(t, func(t *testing.T, f format) {
		for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
			for i, v := range withAndWithoutGUIDs {
				t.Run(fmt.Sprint(v.name, ", seed ", seed), func(t *testing.T) {
					random := rand.New(rand.NewPCG(seed, uint64(2*slices.Index(formats, f)+i)))
					startRun(t, newPublisher(random, f, i == 1)).play()
				})
			}
		}
	})
}

// A run is a model publisher's life, with what its readers have been sent.
type run struct {
	*scene
	publisher  *publisher
	random     *rand.Rand
	firstRound int      // how many articles there were when a whole copy first had other tokens
	served     []string // the whole copies that the cloud has fetched
	story      []string // the steps so far, for a failure's report
	holdings   map[*reader]*holding
	ids        map[*article]string // in JSON
}

// A holding is what one reader has of each article.
type holding struct {
	revision map[*article]int
	ids      map[*article]string // in Atom, which may have its own
	resigned map[*article]bool   // the articles that it was sent again for a new token
	upAt     int                 // the step at which a reader that is down comes back
}

func startRun(t *testing.T, p *publisher) *run {
	r := &run{
		scene: newScene(t, ct.StartFrozen(t, listEverything), p.format), publisher: p, random: p.random,
		firstRound: archive, holdings: map[*reader]*holding{}, ids: map[*article]string{},
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the publisher's habits: %+v\n%s", p.habits, strings.Join(r.story, "\n"))
		}
	})
	for day := range archive {
		p.post(r.cloud.Now().AddDate(0, 0, day-archive))
	}
	r.document = p.write(r.cloud.Now())
	r.put(r.document.posts...)
	r.served = []string{r.document.String()}
	r.subscribe(allRoutes...)
	for _, reader := range r.readers {
		h := &holding{revision: map[*article]int{}, ids: map[*article]string{}, resigned: map[*article]bool{}}
		for _, a := range p.articles {
			h.revision[a] = 0
		}
		r.holdings[reader] = h
	}
	r.checkRetrieved()
	return r
}

func (r *run) play() {
	actions := []func(){
		r.post, r.post, r.post, r.edit, r.edit, r.remove, r.bringBack,
		r.count, r.reformat, r.rewriteGUIDs, r.serveEmpty, r.serveCut, r.serveOlder, r.serveOlder,
		r.restart,
	}
	for step := range steps {
		r.cloud.Advance(time.Duration(1+r.random.IntN(600)) * time.Second)
		r.changeReaders(step)
		pick(r.random, actions)()
		r.check()
	}
	r.changeReaders(2 * steps)
	r.serve("the last copy")
	r.check()
	r.checkRetrieved()
}

func (r *run) note(format string, args ...any) {
	r.story = append(r.story, fmt.Sprintf(format, args...))
}

// changeReaders brings back the readers whose time has come, and now and then takes one down for a few steps.
func (r *run) changeReaders(step int) {
	for _, reader := range r.readers {
		if reader.down && r.holdings[reader].upAt <= step {
			r.note("%s is back", reader.name)
			reader.setDown(false)
			r.cloud.Advance(longestBackoff)
		}
	}
	if reader := pick(r.random, r.readers); step < steps && !reader.down && r.random.IntN(4) == 0 {
		r.note("%s goes down", reader.name)
		reader.setDown(true)
		r.holdings[reader].upAt = step + 2 + r.random.IntN(6)
	}
}

// serve publishes a whole, fresh copy.
func (r *run) serve(format string, args ...any) {
	var numbers []int
	for _, a := range r.publisher.shown() {
		numbers = append(numbers, a.number)
	}
	r.note("%s: copy %d has %v", fmt.Sprintf(format, args...), len(r.served), numbers)
	body := r.publisher.write(r.cloud.Now()).String()
	r.served = append(r.served, body)
	if len(r.served) == 2 {
		r.firstRound = len(r.publisher.articles)
	}
	r.publishText(body)
}

func (r *run) post() {
	var titles []string
	for range 1 + r.random.IntN(2) {
		a := r.publisher.post(r.cloud.Now())
		titles = append(titles, fmt.Sprint(a.number, a.latest()))
	}
	if r.random.IntN(5) == 0 {
		r.serveCut()
	}
	r.serve("post %s", titles)
}

func (r *run) edit() {
	a := pick(r.random, r.publisher.shown())
	r.publisher.edit(a)
	r.serve("edit %d to %v", a.number, a.latest())
}

func (r *run) remove() {
	if shown := r.publisher.shown(); len(shown) > 1 {
		a := pick(r.random, shown)
		a.away = true
		r.serve("remove %d", a.number)
	}
}

func (r *run) bringBack() {
	away := slices.DeleteFunc(slices.Clone(r.publisher.articles), func(a *article) bool { return !a.away })
	if len(away) > 0 {
		a := pick(r.random, away)
		a.away = false
		r.serve("bring back %d", a.number)
	}
}

func (r *run) count() {
	r.publisher.views += 1 + r.random.IntN(100)
	r.serve("move the counters")
}

func (r *run) reformat() {
	indent := pick(r.random, []string{"", "  ", "\t"})
	r.publisher.layout = layout{indent: indent, crlf: r.random.IntN(2) == 0, cdata: r.random.IntN(2) == 0}
	r.serve("reformat as %#v", r.publisher.layout)
}

// rewriteGUIDs spares the feeds whose dates move. There an entry would differ in both guid and date, as a new one does
// that repeats an old text.
func (r *run) rewriteGUIDs() {
	if r.publisher.clockDates {
		return
	}
	r.publisher.guids = pick(r.random, guidPrefixes)
	r.serve("start any guids with %s", r.publisher.guids)
}

func (r *run) serveEmpty() {
	r.note("serve an empty list")
	r.publishText(document{format: r.publisher.format, layout: r.publisher.layout}.String())
}

// serveCut serves the start of a fresh copy. It may stay for long enough to be taken as it is.
func (r *run) serveCut() {
	whole := strings.TrimSpace(r.publisher.write(r.cloud.Now()).String())
	cut := whole[:r.random.IntN(len(whole))]
	r.note("serve a copy that stops after %q", cut[max(0, len(cut)-60):])
	r.publishText(cut + pick(r.random, []string{"", phpError}))
}

// serveOlder serves one of the last few copies again, as a cache would.
func (r *run) serveOlder() {
	i := max(0, len(r.served)-2-r.random.IntN(3))
	r.note("serve copy %d again", i)
	r.publishText(r.served[i])
}

func (r *run) restart() {
	r.note("restart the cloud")
	r.cloud.Restart()
}

// check ends the test unless each reader that is up has been sent all that it lacked, and nothing else.
func (r *run) check() {
	for _, reader := range r.readers {
		if r.t.Failed() {
			break // one reader's faults are enough to read
		}
		for _, e := range entriesOf(reader.take()) {
			r.receive(reader, e)
		}
		if reader.down {
			continue
		}
		for _, a := range r.publisher.articles {
			has, known := r.holdings[reader].revision[a]
			if !known {
				r.t.Errorf("%s: post %d is lost", reader.name, a.number)
			} else if !reader.onlyNew && has != len(a.revisions)-1 {
				r.t.Errorf("%s: the edit of post %d is lost", reader.name, a.number)
			}
		}
	}
	if r.t.Failed() {
		r.t.FailNow()
	}
}

// receive adds an entry to a reader's holding, and fails the test if the reader should not have been sent it.
func (r *run) receive(reader *reader, e entry) {
	a, revision := r.publisher.identify(e)
	if a == nil {
		r.t.Errorf("%s: the publisher never wrote %s", reader.name, describe([]entry{e}))
		return
	}
	h := r.holdings[reader]
	has, known := h.revision[a]
	switch {
	case !known:
	case reader.onlyNew:
		r.t.Errorf("%s: post %d is repeated, as %s", reader.name, a.number, describe([]entry{e}))
	case revision < has:
		r.t.Errorf("%s: an edit of post %d is undone", reader.name, a.number)
	case revision > has:
	case r.publisher.signedFiles && a.number < r.firstRound && !h.resigned[a]:
		h.resigned[a] = true // the first change of tokens may cause one round of edits
	default:
		r.t.Errorf("%s: post %d is repeated, as %s", reader.name, a.number, describe([]entry{e}))
	}
	h.revision[a] = revision

	switch {
	case reader.isJSON():
		if known && e.Change != isEdited || !known && e.Change != isNew {
			r.t.Errorf("%s: post %d is marked %q, and whether the reader had it is %t", reader.name, a.number, e.Change, known)
		}
		r.checkID(reader.name, r.ids, a, e)
	case reader.format != "":
		r.checkID(reader.name, h.ids, a, e)
	}
}

// checkID wants an entry to have the id that its article has had so far, and that no other article has.
func (r *run) checkID(routeName string, ids map[*article]string, a *article, e entry) {
	for other, id := range ids {
		if other == a && id != e.ID {
			r.t.Errorf("%s: the id of post %d is %q, and was %q", routeName, a.number, e.ID, id)
		}
		if other != a && id == e.ID {
			r.t.Errorf("%s: posts %d and %d share the id %q", routeName, a.number, other.number, id)
		}
	}
	ids[a] = e.ID
}

// checkRetrieved wants retrieve to hold each article once at most, under its id, and all that the feed lists.
func (r *run) checkRetrieved() {
	held := map[*article]bool{}
	for _, e := range r.retrieve() {
		a, _ := r.publisher.identify(e)
		if a == nil || held[a] {
			r.t.Fatalf("retrieve should not hold %s", describe([]entry{e}))
		}
		held[a] = true
		r.checkID("retrieve", r.ids, a, e)
	}
	for _, a := range r.publisher.shown() {
		if !held[a] {
			r.t.Errorf("retrieve lacks post %d", a.number)
		}
	}
}
