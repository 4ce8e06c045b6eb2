package content

import (
	"math"
	"slices"
	"time"

	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
	"rsscloud/discovery/memory"
)

// A subscriber that has missed more than entrypack.MaxBatch of entries, or this many versions, catches up in several
// notifications.
const maxPayloadVersions = 1000

// anySize is for normalising news, which its check has already divided by size.
const anySize = math.MaxInt

// The methods in this file are called with the content locked.

func (ct *Content) head() entry.Head {
	doc := ct.document()
	return entry.Head{URL: ct.url, FinalURL: ct.body.FinalURL, Kind: doc.Kind, Shell: entry.Shell(*doc)}
}

// presentBatch returns up to count of the newest entries that the body holds, newest first.
func (ct *Content) presentBatch(count int) (entrypack.Batch, error) {
	b := entrypack.Batch{Head: ct.head()}
	reader := entry.NewReader(b.Head, ct.body.At)
	entries := ct.document().Entries
	oldestFirst := runsOldestFirst(entries, reader)
	if oldestFirst {
		entries = slices.Clone(entries[max(0, len(entries)-count):])
		slices.Reverse(entries)
	}
	entries = entries[:min(len(entries), count)]
	if len(entries) == 0 {
		return b, nil
	}

	pages, err := ct.cache.store.Memory(ct.cache.runner.Context(), ct.feedID)
	if err != nil {
		return b, ct.cache.runner.StoreError(err)
	}
	labels := memory.Load(pages).Labels(memory.Copy{Entries: entries, Reader: func() *entry.Reader { return reader }, At: ct.body.At})
	for i, e := range entries {
		b.Entries = append(b.Entries, entrypack.Entry{Key: entrypack.KeyOf(labels[i].ID), Label: labels[i], Size: len(e.Raw) + entrypack.Overhead, Raw: e.Raw})
	}
	return b, nil
}

// runsOldestFirst looks at the middle entry too, so that an old post which is pinned to the top does not decide it.
func runsOldestFirst(entries []feed.Entry, r *entry.Reader) bool {
	n := len(entries)
	if n < 2 {
		return false
	}
	dateOf := func(i int) time.Time {
		e := r.Parse(entries[i].Raw)
		return e.Date()
	}
	first, middle, last := dateOf(0), dateOf(n/2), dateOf(n-1)
	return !first.IsZero() && first.Before(last) && !middle.Before(first) && !last.Before(middle)
}

// batchOf returns what one version added or edited, and whether that is stored.
func (ct *Content) batchOf(version int64) (b entrypack.Batch, found bool, err error) {
	if ct.newest != nil && version == ct.body.Version {
		return entrypack.Unpack(ct.url, ct.newest), true, nil
	}
	return ct.cache.storedBatch(ct.url, ct.query, ct.feedID, version)
}

// missedBatches returns the entries of one notification for a subscriber that has a given version, and the version that
// they bring it to. The entries are newest first and once each, whether or not they are still in the feed.
func (ct *Content) missedBatches(has int64) (batches []entrypack.Batch, version int64, err error) {
	hasGap, size := false, 0
	for version = has; version < min(ct.body.Version, has+maxPayloadVersions); version++ {
		b, found, err := ct.batchOf(version + 1)
		if err != nil {
			return nil, 0, err
		}
		if size > 0 && size+b.Size() > entrypack.MaxBatch {
			break
		}
		size += b.Size()
		hasGap = hasGap || !found
		batches = append(batches, b)
	}
	if hasGap {
		b, err := ct.fillGap(version)
		if err != nil {
			return nil, 0, err
		}
		batches = append(batches, b)
	}
	slices.Reverse(batches)
	if len(batches) > 1 {
		dropRepeats(batches)
	}
	return batches, version, nil
}

// fillGap returns the feed's latest entries in place of some that were not stored, since too many is better than too few.
// That takes a change in the very moment in which the feed got its first entry reader. fillGap leaves out the entries that
// the versions after the given one will bring, because an older edit could be among them.
func (ct *Content) fillGap(after int64) (entrypack.Batch, error) {
	fill, err := ct.presentBatch(MaxLatest)
	if err != nil {
		return fill, err
	}
	for version := after + 1; version <= ct.body.Version && len(fill.Entries) > 0; version++ {
		later, found, err := ct.batchOf(version)
		if err != nil || !found {
			return entrypack.Batch{}, err // the notification that passes the later gap fills both
		}
		pair := []entrypack.Batch{later, fill}
		dropRepeats(pair)
		fill = pair[1]
	}
	for i := range fill.Entries {
		fill.Entries[i].Label.Change = entry.New
	}
	return fill, nil
}

// dropRepeats keeps only the first of the entries that have the same key, which is its latest edit. That counts as new if
// any of the others does.
func dropRepeats(batches []entrypack.Batch) {
	first := map[uint64]*entrypack.Entry{}
	for i := range batches {
		b := &batches[i]
		kept := b.Entries[:0]
		for _, e := range b.Entries {
			if latest := first[e.Key]; latest == nil {
				kept = append(kept, e)
				first[e.Key] = &kept[len(kept)-1]
			} else if e.Label.Change == entry.New {
				latest.Label.Change = entry.New
			}
		}
		b.Entries = kept
	}
}

func dropEdits(batches []entrypack.Batch) {
	for i := range batches {
		b := &batches[i]
		b.Entries = slices.DeleteFunc(b.Entries, func(e entrypack.Entry) bool { return e.Label.Change == entry.Edited })
	}
}

func hasEntries(b entrypack.Batch) bool { return len(b.Entries) > 0 }

// normalise reads the entries into one feed, which has the title and the links of the first batch that has a head. It
// reads no more entries once they have come to maxSize.
func normalise(batches []entrypack.Batch, seen time.Time, maxSize int) *entry.Feed {
	var f *entry.Feed
	size := 0
	for _, b := range batches {
		if b.Shell == nil || f != nil && !hasEntries(b) {
			continue
		}
		r := entry.NewReader(b.Head, seen)
		if f == nil {
			f = new(r.Feed)
		}
		f.Entries = slices.Grow(f.Entries, len(b.Entries))
		for _, e := range b.Entries {
			if size >= maxSize {
				return f
			}
			read := r.Read(e.Raw, e.Label)
			size += f.SizeOf(&read)
			f.Entries = append(f.Entries, read)
		}
	}
	if f == nil {
		return new(entry.Feed)
	}
	return f
}
