package cloud

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"rsscloud/discovery/feed"
)

// maxPushed is how many entries from fat pings a feed remembers between two fetches. It is far more than a feed holds.
const maxPushed = 1000

// frames are the sums of all that is no entry, in the feed's last fetch and in the last fat ping that was news. The
// first is unknown until a fetch follows a fat ping. Snapshot.Pushed starts with them.
type frames struct{ Fetched, Pinged uint64 }

// frameOf leaves out what a Digest does, and indentation.
func frameOf(doc feed.Document) uint64 {
	frame, contentType := doc.WithAny(nil)
	frame = bytes.ReplaceAll(bytes.Join(bytes.Fields(frame), []byte(" ")), []byte("> <"), []byte("><"))
	digest := feed.Scan(frame, contentType).Digest
	return binary.BigEndian.Uint64(digest[:])
}

// A pushedEntry came in a fat ping, and no fetch has shown it yet. Snapshot.Pushed holds them, oldest first.
type pushedEntry struct {
	ID, Digest uint64
	Gist       uint64 // its digest without white space, since a ping's entry is often indented unlike the feed's
}

func gist(e feed.Entry) uint64 {
	var sum xxh3.Hasher
	for word := range bytes.FieldsSeq(e.Raw) {
		_, _ = sum.Write(word)
	}
	return sum.Sum64()
}

// A reconciliation keeps fat pings and fetches from telling the same news twice, or from hiding each other's. While
// pushed entries wait, the feed's Digest stays that of its last fetch, so an origin that lags behind shows no change.
type reconciliation struct {
	ping   bool
	known  map[uint64]bool // the digests of the entries that subscribers have
	frames frames
	pushed []pushedEntry
	// same says that a fetch differs from the last one only as fat pings have already told.
	same bool
	// news says that a fat ping has an entry that is new or edited.
	news bool
}

// reconcile returns nil for the usual check: a fetch of a feed that has had no fat ping.
func reconcile(f Feed, fetched feed.Document, s *supply) *reconciliation {
	ping := s != nil && s.pushed != nil
	if !ping && len(f.Pushed) == 0 {
		return nil
	}
	r := &reconciliation{ping: ping, known: map[uint64]bool{}}
	if n, err := binary.Decode(f.Pushed, binary.BigEndian, &r.frames); err == nil {
		r.pushed = make([]pushedEntry, len(f.Pushed[n:])/binary.Size(pushedEntry{}))
		_, _ = binary.Decode(f.Pushed[n:], binary.BigEndian, r.pushed) // it was sized to fit
	}
	for digest := range slices.Chunk(f.EntryDigests, 8) {
		r.known[binary.BigEndian.Uint64(digest)] = true
	}
	if frame := frameOf(fetched); !ping {
		r.takeFetch(fetched.Entries)
		r.same, r.frames.Fetched = r.same && (frame == r.frames.Fetched || frame == r.frames.Pinged), frame
	} else if r.takePing(s.pushed.Entries, fetched.Entries); r.news {
		r.frames.Pinged = frame
	}
	return r
}

func (r *reconciliation) places() map[uint64]int {
	places := make(map[uint64]int, len(r.pushed))
	for i, p := range r.pushed {
		places[p.ID] = i
	}
	return places
}

// takePing finds the news among a ping's entries. All else in the patched feed is known.
func (r *reconciliation) takePing(entries, patched []feed.Entry) {
	places, fresh := r.places(), map[uint64]bool{}
	var added []pushedEntry
	for _, e := range slices.Backward(entries) {
		p, isNew := pushedEntry{e.ID, e.Digest, gist(e)}, !r.known[e.Digest]
		if i, ok := places[e.ID]; ok {
			isNew = r.pushed[i].Gist != p.Gist // an edit may undo the one before it
		}
		if isNew {
			added, fresh[e.ID] = append(added, p), true
		}
	}
	for _, e := range patched {
		r.known[e.Digest] = true
	}
	for _, p := range added {
		delete(r.known, p.Digest)
	}
	r.pushed = append(slices.DeleteFunc(r.pushed, func(p pushedEntry) bool { return fresh[p.ID] }), added...)
	r.pushed, r.news = r.pushed[max(0, len(r.pushed)-maxPushed):], len(added) > 0
}

// takeFetch finds the pushed entries that the origin now has, and forgets them and all that came before them.
func (r *reconciliation) takeFetch(entries []feed.Entry) {
	places, gone := r.places(), maps.Clone(r.known)
	for _, p := range r.pushed {
		delete(gone, p.Digest)
	}
	shown, past, news := 0, 0, false
	for _, e := range entries {
		delete(gone, e.Digest)
		switch i, ok := places[e.ID]; {
		case ok && r.pushed[i].Gist == gist(e):
			r.known[e.Digest], shown, past = true, shown+1, max(past, i+1)
		case r.known[e.Digest]:
		case ok:
			news, past = true, max(past, i+1)
		default:
			news = true
		}
	}
	// Each new entry may push an old one off the feed's end, but any more were removed.
	r.pushed, r.same = r.pushed[past:], shown > 0 && !news && len(gone) <= shown
}

// judge corrects a check's outcome, and returns the feed with the entries that are no news.
func (r *reconciliation) judge(check *Check) Feed {
	f, record := check.Feed, &check.Record
	if r == nil {
		return f
	}
	switch {
	case r.ping && r.news:
		record.Outcome, record.Detail = Changed, ""
	case r.ping:
		record.Outcome, record.Detail = Unchanged, "it held no entry that is new or edited"
	case r.same && record.Outcome == Changed:
		record.Outcome, record.Detail = Unchanged, "it shows what fat pings have already told"
		check.DropBody = true // it was patched together, and the origin's own is to be had
	}
	f.EntryDigests = r.knownDigests()
	return f
}

func (r *reconciliation) knownDigests() (digests []byte) {
	for digest := range r.known {
		digests = binary.BigEndian.AppendUint64(digests, digest)
	}
	return digests
}

// remember completes the snapshot of a check that has been judged.
func (r *reconciliation) remember(check *Check, doc feed.Document) {
	if r == nil {
		return
	}
	f, s := check.Feed, check.Snapshot
	switch {
	case r.ping && r.news && len(f.Digest) > 0:
		// Pushed entries need not be listed twice, and the rest of the last fetch must not be forgotten.
		s.Digest, s.EntryDigests = f.Digest, f.EntryDigests
	case check.DropBody:
		s.Digest, s.EntryDigests = slices.Clone(doc.Digest[:]), entryDigests(doc.Entries)
	}
	s.Pushed, _ = binary.Append(nil, binary.BigEndian, r.frames) // their fields are of a fixed size
	s.Pushed, _ = binary.Append(s.Pushed, binary.BigEndian, r.pushed)
}
