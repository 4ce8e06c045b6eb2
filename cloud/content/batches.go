package content

import (
	"slices"

	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

// A subscriber that has missed more than this many bytes of entries, or this many versions, catches up in several
// notifications. FreshRSS reads 3 MiB at most.
const (
	MaxPayload         = 2 << 20
	maxPayloadVersions = 1000
)

// The methods in this file are called with the content locked.

// presentBatch returns the entries that the body holds. The caller may change the result.
func (ct *Content) presentBatch() entrypack.Batch {
	doc := ct.document()
	return entrypack.Batch{Kind: doc.Kind, Shell: entry.Shell(*doc), Entries: slices.Clone(doc.Entries)}
}

// A storedBatch is what one version added or changed.
type storedBatch struct {
	entrypack.Batch
	found bool // it is false, and the batch is empty, if that version's entries are not stored
	size  int  // an estimate of its bytes in a notification
}

func (ct *Content) batchOf(version int64) (storedBatch, error) {
	packed := ct.newest
	if packed == nil || version != ct.body.Version {
		var err error
		packed, err = ct.cache.storedEntries(ct.query, ct.feedID, version)
		if err != nil {
			return storedBatch{}, err
		}
	}
	b := entrypack.Unpack(packed)
	return storedBatch{Batch: b, found: packed != nil, size: len(packed) + entrypack.Overhead*len(b.Entries)}, nil
}

// missedBatches returns the entries of one notification for a subscriber that has a given version, and the version that
// they bring it to. The entries are newest first and once each, whether or not they are still in the feed.
func (ct *Content) missedBatches(has int64) (batches []entrypack.Batch, version int64, err error) {
	hasGap, size := false, 0
	for version = has; version < min(ct.body.Version, has+maxPayloadVersions); version++ {
		b, err := ct.batchOf(version + 1)
		if err != nil {
			return nil, 0, err
		}
		size += b.size
		if size > MaxPayload && version > has {
			break
		}
		hasGap = hasGap || !b.found
		batches = append(batches, b.Batch)
	}
	if hasGap {
		b, err := ct.fillGap(version)
		if err != nil {
			return nil, 0, err
		}
		batches = append(batches, b)
	}
	slices.Reverse(batches)
	dropRepeats(batches)
	return batches, version, nil
}

// fillGap returns the feed's present entries in place of some that were not stored, since too many is better than too
// few. It leaves out those that the versions after the given one will bring, because an older edit could be among them.
func (ct *Content) fillGap(after int64) (entrypack.Batch, error) {
	fill := ct.presentBatch()
	for version := after + 1; version <= ct.body.Version && len(fill.Entries) > 0; version++ {
		later, err := ct.batchOf(version)
		if err != nil || !later.found {
			return entrypack.Batch{}, err // the notification that passes the later gap fills both
		}
		pair := []entrypack.Batch{later.Batch, fill}
		dropRepeats(pair)
		fill = pair[1]
	}
	return fill, nil
}

// dropRepeats removes from each batch the entries that an earlier batch has.
func dropRepeats(batches []entrypack.Batch) {
	if len(batches) < 2 {
		return
	}
	seen := map[uint64]bool{}
	for i := range batches {
		b := &batches[i]
		b.Entries = slices.DeleteFunc(b.Entries, func(e feed.Entry) bool { return seen[e.ID] })
		for _, e := range b.Entries {
			seen[e.ID] = true
		}
	}
}

// normalise reads the entries into one feed, which has the newest title and links. It also counts the entries that it
// leaves out because they are past entry.MaxSize.
func (ct *Content) normalise(batches []entrypack.Batch) (f *entry.Feed, leftOut int) {
	if len(batches) == 0 || batches[0].Shell == nil {
		batches = slices.Insert(batches, 0, entrypack.Batch{Kind: ct.body.Kind, Shell: entry.Shell(*ct.document())})
	}
	size := 0
	for _, b := range batches {
		if f != nil && len(b.Entries) == 0 {
			continue
		}
		r := entry.NewReader(entry.Head{URL: ct.url, Kind: b.Kind, Shell: b.Shell}, ct.body.At)
		if f == nil {
			f = new(r.Feed)
		}
		f.Entries = slices.Grow(f.Entries, min(len(b.Entries), MaxLatest))
		for i, raw := range b.Entries {
			e := r.Read(raw.Raw, entry.Label{})
			size += f.SizeOf(&e)
			if size > entry.MaxSize {
				leftOut += len(b.Entries) - i
				break
			}
			f.Entries = append(f.Entries, e)
		}
	}
	return f, leftOut
}
