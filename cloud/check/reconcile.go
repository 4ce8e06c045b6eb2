package check

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/feed"
)

// maxPushed is how many entries from fat pings a feed remembers between two fetches. It is far more than a feed holds.
const maxPushed = 1000

// A reconciliation keeps fat pings and fetches from reporting the same change twice, and from hiding each other's changes.
// While pushed entries wait for a fetch to show them, the feed's Digest stays that of its last fetch. So an origin that
// lags behind its own pings shows no change.
type reconciliation struct {
	isPing bool
	known  map[uint64]bool // the digests of the entries that subscribers already have

	// What Snapshot.Pushed holds:
	shells shellSums
	pushed []pushedEntry // oldest first

	// alreadyTold says that a fetch differs from the last one only in what fat pings have already reported.
	alreadyTold bool
	// pingHasNews says that a fat ping has an entry that is new or edited.
	pingHasNews bool
}

// shellSums are hashes of all that is not an entry, in the feed's last fetch and in the last fat ping that had news. The
// first is unknown until a fetch follows a fat ping.
type shellSums struct{ Fetched, Pinged uint64 }

// A pushedEntry came in a fat ping, and no fetch has shown it yet.
type pushedEntry struct {
	ID, Digest uint64
	// TextSum is a hash of the entry without white space, because a ping's entry is often indented unlike the feed's.
	TextSum uint64
}

// shellSum ignores indentation, and all that a Digest ignores.
func shellSum(doc *feed.Document) uint64 {
	shell, contentType := doc.WithEntries(nil)
	shell = bytes.Join(bytes.Fields(shell), []byte(" "))
	shell = bytes.ReplaceAll(shell, []byte("> <"), []byte("><"))
	digest := feed.Scan(shell, contentType).Digest
	return binary.BigEndian.Uint64(digest[:])
}

func textSum(e feed.Entry) uint64 {
	var sum xxh3.Hasher
	for word := range bytes.FieldsSeq(e.Raw) {
		_, _ = sum.Write(word)
	}
	return sum.Sum64()
}

// reconcile returns nil for the usual check, which is a fetch of a feed that has had no fat ping. pushed is nil for a
// fetch.
func reconcile(f *cloud.Feed, doc, pushed *feed.Document) *reconciliation {
	isPing := pushed != nil
	if !isPing && len(f.Pushed) == 0 {
		return nil
	}
	r := &reconciliation{isPing: isPing, known: entrypack.DigestSet(f.EntryDigests)}
	if n, err := binary.Decode(f.Pushed, binary.BigEndian, &r.shells); err == nil {
		r.pushed = make([]pushedEntry, len(f.Pushed[n:])/binary.Size(pushedEntry{}))
		_, _ = binary.Decode(f.Pushed[n:], binary.BigEndian, r.pushed) // the slice was sized to fit
	}
	shell := shellSum(doc)
	if isPing {
		r.takePing(pushed.Entries, doc.Entries)
		if r.pingHasNews {
			r.shells.Pinged = shell
		}
		return r
	}
	onlyPushedEntries := r.takeFetch(doc.Entries)
	r.alreadyTold = onlyPushedEntries && (shell == r.shells.Fetched || shell == r.shells.Pinged)
	r.shells.Fetched = shell
	return r
}

// indexByID returns the position of each pushed entry.
func (r *reconciliation) indexByID() map[uint64]int {
	index := make(map[uint64]int, len(r.pushed))
	for i, p := range r.pushed {
		index[p.ID] = i
	}
	return index
}

// takePing finds the new and edited entries of a ping. All other entries of the patched feed count as known.
func (r *reconciliation) takePing(entries, patched []feed.Entry) {
	index := r.indexByID()
	var added []pushedEntry
	addedIDs := map[uint64]bool{}
	for _, e := range slices.Backward(entries) {
		p := pushedEntry{e.ID, e.Digest, textSum(e)}
		isNew := !r.known[e.Digest]
		if i, ok := index[e.ID]; ok {
			isNew = r.pushed[i].TextSum != p.TextSum // an edit may undo the one before it
		}
		if isNew {
			added = append(added, p)
			addedIDs[e.ID] = true
		}
	}
	for _, e := range patched {
		r.known[e.Digest] = true
	}
	for _, p := range added {
		delete(r.known, p.Digest)
	}
	r.pushed = slices.DeleteFunc(r.pushed, func(p pushedEntry) bool { return addedIDs[p.ID] })
	r.pushed = append(r.pushed, added...)
	r.pushed = r.pushed[max(0, len(r.pushed)-maxPushed):]
	r.pingHasNews = len(added) > 0
}

// takeFetch finds the pushed entries that the origin now has, and forgets them and all that were pushed before them. It
// reports whether those entries are the only difference from the last fetch.
func (r *reconciliation) takeFetch(entries []feed.Entry) (onlyPushed bool) {
	index := r.indexByID()
	removed := maps.Clone(r.known)
	for _, p := range r.pushed {
		delete(removed, p.Digest)
	}
	shown, forget, hasNews := 0, 0, false
	for _, e := range entries {
		delete(removed, e.Digest)
		i, wasPushed := index[e.ID]
		switch {
		case wasPushed && r.pushed[i].TextSum == textSum(e):
			r.known[e.Digest] = true
			shown++
			forget = max(forget, i+1)
		case r.known[e.Digest]:
		case wasPushed: // and has been edited since
			hasNews = true
			forget = max(forget, i+1)
		default:
			hasNews = true
		}
	}
	r.pushed = r.pushed[forget:]
	// Each new entry may push one old entry off the feed's end. If more are missing, the publisher removed them.
	return shown > 0 && !hasNews && len(removed) <= shown
}

// correctOutcome replaces the outcome that the digests alone gave.
func (r *reconciliation) correctOutcome(check *cloud.Check) {
	record := &check.Record
	switch {
	case r.isPing && r.pingHasNews:
		record.Outcome, record.Detail = cloud.Changed, ""
	case r.isPing:
		record.Outcome, record.Detail = cloud.Unchanged, "it held no entry that is new or edited"
	case r.alreadyTold && record.Outcome == cloud.Changed:
		record.Outcome, record.Detail = cloud.Unchanged, "it shows what fat pings have already told"
		check.DropBody = true // the stored body was patched together, and now the origin's own can be had
	}
}

// amendSnapshot adds the pushed entries to the check's snapshot.
func (r *reconciliation) amendSnapshot(check *cloud.Check, doc *feed.Document) {
	f, s := &check.Feed, check.Snapshot
	switch {
	case r.isPing && r.pingHasNews && f.HasBaseline():
		// The pushed entries need not be listed twice, and the rest of the last fetch must not be forgotten.
		s.Digest, s.EntryDigests = f.Digest, f.EntryDigests
	case check.DropBody:
		s.Digest = slices.Clone(doc.Digest[:])
		s.EntryDigests = entrypack.Digests(doc.Entries)
	}
	// Appending can't fail, because all the fields have a fixed size.
	s.Pushed, _ = binary.Append(nil, binary.BigEndian, r.shells)
	s.Pushed, _ = binary.Append(s.Pushed, binary.BigEndian, r.pushed)
}
