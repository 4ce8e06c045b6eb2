// Package memory remembers a feed's entries from one copy of the feed to the next. It is the one place that decides
// whether an entry is new or edited, and which id it has. It opens no connection.
//
// Update is the place to start. It knows most entries by the digest of their text. It parses the others into traits
// (traits.go), finds which remembered entry each of them is (identify.go), and decides whether a reader would see a
// difference (edits.go). pages.go has the format in which a Memory is stored.
package memory

import (
	"cmp"
	"slices"
	"time"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

const (
	// Life is the least time for which an entry is remembered after it has left its feed.
	Life = 90 * 24 * time.Hour
	// MaxDeparted is how many entries a feed may remember beyond the number in its largest copy.
	MaxDeparted = 10_000

	// Forgetting moves the records to other pages, so it waits until it can forget many at once.
	lifeSlack     = 7 * 24 * time.Hour
	departedSlack = 1000

	// maxID is the length in bytes above which an entry's own id is replaced by a derived one.
	maxID = 4096
	// maxKeptSize bounds the parsed entries that an update keeps for its caller.
	maxKeptSize = 64 << 10
)

// A Memory is what is known of one feed's entries. The zero Memory knows none.
type Memory struct {
	records     []record // in the order in which they were first seen
	largestCopy uint32   // in entries
	freshTokens seconds  // when the feed was last seen to put fresh tokens in its URLs

	loaded [][]byte // the pages as they were stored
}

// A record is one remembered entry.
type record struct {
	id        string
	digest    uint64 // of its text in the last copy that had it
	firstSeen seconds
	left      seconds // when a copy first lacked it, or zero while it is in the feed
	traits

	// earlier are its last few revisions before this one, and earlierSeen is when a copy last showed any of them.
	earlier     [3]uint32
	earlierSeen seconds
	// tokenChanged says that its URLs had other tokens in the last copy than in the one before.
	tokenChanged bool
}

// seconds is a Unix time in four bytes. Zero means none.
type seconds uint32

func secondsOf(t time.Time) seconds { return seconds(min(max(t.Unix(), 0), 1<<32-1)) } //nolint:gosec // It is clamped.

func (s seconds) time() time.Time { return time.Unix(int64(s), 0) }

// within reports whether s is set, and less than a given time before now.
func (s seconds) within(d time.Duration, now seconds) bool {
	return s != 0 && now.time().Sub(s.time()) < d
}

// A Copy is the entries that one fetch, upload or ping brought.
type Copy struct {
	Entries []feed.Entry
	Reader  func() *entry.Reader // is called only if an entry has to be parsed
	At      time.Time
	Partial bool // the feed may have more entries than these
	Current bool // the publisher has just handed it over, so it is not an old copy from a cache
}

// News is an entry that is new or edited.
type News struct {
	feed.Entry
	Index   int // in the copy
	Label   entry.Label
	Date    time.Time // when it was published or, failing that, updated; zero if it does not say
	BadDate string
	Size    int          // by entry.Feed.SizeOf, or that of its text if that is more
	Parsed  *entry.Entry // as Reader.Parse gave it; nil if the copy had too much to keep
}

// Update takes in a copy of the feed, and returns the copy's news in the copy's order.
func (m *Memory) Update(c Copy) []News {
	u := m.update(c)
	var news []News
	for _, e := range u.parsed {
		if e.change == "" {
			continue
		}
		label := m.records[e.record].label()
		label.Change = e.change
		news = append(news, News{
			Entry: c.Entries[e.index], Index: e.index, Label: label, Date: e.date, BadDate: e.badDate, Size: e.size, Parsed: e.kept,
		})
	}
	m.noteDepartures(u)
	m.forget(u.now)
	return news
}

// Labels is Update for a caller that wants to know every entry of the copy, and not what has changed.
func (m *Memory) Labels(c Copy) []entry.Label {
	u := m.update(c)
	labels := make([]entry.Label, len(c.Entries))
	for i, r := range u.recordOf {
		labels[i] = m.records[r].label()
	}
	return labels
}

func (r *record) label() entry.Label { return entry.Label{ID: r.id, FirstSeen: r.firstSeen.time()} }

// none stands where the position of a record or an entry would.
const none = -1

// An update is the work of comparing one copy with the memory.
type update struct {
	*Memory
	copy Copy
	now  seconds

	recordOf []int  // for each entry of the copy, the position of its record
	inCopy   []bool // for each record, whether the copy has it
	kept     int    // how many entries were recognised by their text, their guid or their link

	reader *entry.Reader
	parsed []*parsedEntry // the entries whose text is not known, without duplicates
}

// A parsedEntry is an entry of the copy whose text the memory does not know.
type parsedEntry struct {
	index      int   // in the copy
	duplicates []int // the later entries of the copy that are the same in every way
	traits
	ownID   string
	date    time.Time
	badDate string
	size    int
	kept    *entry.Entry

	record  int  // the position of its record, or none
	renamed bool // its guid or its link has been rewritten
	change  entry.Change
}

func (m *Memory) update(c Copy) *update {
	u := &update{Memory: m, copy: c, now: secondsOf(c.At), recordOf: make([]int, len(c.Entries)), inCopy: make([]bool, len(m.records))}
	u.parse(u.recogniseTexts())
	if len(u.parsed) == 0 {
		return u
	}
	u.identify()
	u.findEdits()
	u.addNew()
	for _, e := range u.parsed {
		u.recordOf[e.index] = e.record
		for _, i := range e.duplicates {
			u.recordOf[i] = e.record
		}
	}
	return u
}

// recogniseTexts finds the entries whose text is as it was, and returns the positions of the others.
func (u *update) recogniseTexts() (unknown []int) {
	byDigest := make(map[uint64]int, len(u.copy.Entries))
	for _, e := range u.copy.Entries {
		byDigest[e.Digest] = none
	}
	for i := range u.records {
		r := &u.records[i]
		if _, ok := byDigest[r.digest]; ok {
			byDigest[r.digest] = i
			u.inCopy[i] = true
			u.kept++
			r.tokenChanged = false
		}
	}
	for i, e := range u.copy.Entries {
		u.recordOf[i] = byDigest[e.Digest]
		if u.recordOf[i] == none {
			unknown = append(unknown, i)
		}
	}
	return unknown
}

// parse reads the entries at these positions. Of all but the first few it keeps only the traits, to save memory.
func (u *update) parse(positions []int) {
	if len(positions) == 0 {
		return
	}
	u.reader = u.copy.Reader()
	var hasher traitHasher
	totalSize := 0
	first := make(map[uint64]*parsedEntry, len(positions))
	for _, i := range positions {
		raw := u.copy.Entries[i].Raw
		e := u.reader.Parse(raw)
		parsed := &parsedEntry{index: i, traits: hasher.traitsOf(&e, u.reader.Feed.Link), record: none}
		if same := first[parsed.exactKey()]; same != nil {
			same.duplicates = append(same.duplicates, i)
			continue
		}
		first[parsed.exactKey()] = parsed
		parsed.ownID = u.reader.IDOf(&e)
		parsed.date = e.Date()
		parsed.badDate = e.BadDate
		parsed.size = max(u.reader.Feed.SizeOf(&e), len(raw))
		totalSize += parsed.size
		if totalSize <= maxKeptSize {
			parsed.kept = &e
		}
		u.parsed = append(u.parsed, parsed)
	}
}

// addNew makes a record for each entry that has none, under an id that no other entry has.
func (u *update) addNew() {
	taken := map[string]bool{}
	for _, e := range u.parsed {
		if e.record == none {
			taken[e.ownID] = false
		}
	}
	if len(taken) == 0 {
		return
	}
	for i := range u.records {
		if _, wanted := taken[u.records[i].id]; wanted {
			taken[u.records[i].id] = true
		}
	}
	// Feeds put their newest entry first, and of several with the same id the oldest should keep it.
	for _, e := range slices.Backward(u.parsed) {
		if e.record != none {
			continue
		}
		raw := u.copy.Entries[e.index]
		id := e.ownID
		if taken[id] || len(id) > maxID {
			id = u.reader.OtherID(new(u.reader.Parse(raw.Raw)), int(e.exactKey()>>1))
		}
		taken[id] = true
		e.record = len(u.records)
		e.change = entry.New
		u.records = append(u.records, record{id: id, digest: raw.Digest, firstSeen: u.now, traits: e.traits})
		u.inCopy = append(u.inCopy, true)
	}
}

// noteDepartures notes which entries have left the feed, and which have come back.
func (m *Memory) noteDepartures(u *update) {
	// A copy with no entries at all is nearly always a glitch.
	showsWholeFeed := !u.copy.Partial && len(u.copy.Entries) > 0
	for i := range m.records {
		r := &m.records[i]
		switch {
		case u.inCopy[i]:
			r.left = 0
		case showsWholeFeed:
			r.left = cmp.Or(r.left, u.now)
		}
	}
	m.largestCopy = max(m.largestCopy, uint32(len(u.copy.Entries))) //nolint:gosec // It is at most feed.MaxEntries.
}

// forget drops the entries that left the feed longer ago than Life, and then the oldest if there are still too many.
func (m *Memory) forget(now seconds) {
	leftBefore := func(d time.Duration) func(record) bool {
		return func(r record) bool { return r.left != 0 && !r.left.within(d, now) }
	}
	if slices.ContainsFunc(m.records, leftBefore(Life+lifeSlack)) {
		m.records = slices.DeleteFunc(m.records, leftBefore(Life))
	}

	excess := len(m.records) - int(m.largestCopy) - MaxDeparted
	if excess < departedSlack {
		return
	}
	// Entries that only fat pings bring never leave, so those must go too if too few have left.
	for _, departedOnly := range [...]bool{true, false} {
		m.records = slices.DeleteFunc(m.records, func(r record) bool {
			drop := excess > 0 && (r.left != 0 || !departedOnly)
			if drop {
				excess--
			}
			return drop
		})
	}
}
