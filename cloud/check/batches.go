package check

import (
	"cmp"
	"slices"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/memory"
)

// split divides news into batches that each fit in a notification. The new entries are sent first, so that they do not
// wait behind a mass of edits, and the older of them before the newer.
func split(news []memory.News) (batches [][]memory.News) {
	if !news[0].Date.Before(news[len(news)-1].Date) {
		slices.Reverse(news) // Most feeds put their newest entry first.
	}
	slices.SortStableFunc(news, newBeforeEdited)

	total := 0
	for _, n := range news {
		total += n.Size
	}
	start, size := 0, 0
	for i, n := range news {
		// Track divides a full batch again, starting from its end, so the edits must not share one with new entries.
		editsBegin := total > entrypack.MaxBatch && n.Label.Change != news[start].Label.Change
		if editsBegin || i > start && size+n.Size > entrypack.MaxBatch {
			batches = append(batches, news[start:i])
			start, size = i, 0
		}
		size += n.Size
	}
	return append(batches, news[start:])
}

func newBeforeEdited(a, b memory.News) int {
	switch a.Label.Change {
	case b.Label.Change:
		return 0
	case entry.New:
		return -1
	default:
		return 1
	}
}

// pack returns a batch with its new entries and then its edited ones, each in the feed's order.
func pack(head entry.Head, news []memory.News) cloud.EntryBatch {
	slices.SortFunc(news, func(a, b memory.News) int { return cmp.Or(newBeforeEdited(a, b), a.Index-b.Index) })
	batch := cloud.EntryBatch{Packed: entrypack.PackHead(head), News: cloud.NewsEdits}
	if news[0].Label.Change == entry.New {
		batch.News = cloud.NewsEntries
	}
	size := 0
	for _, n := range news {
		size += len(n.Raw) + entrypack.Overhead
	}
	batch.Packed = slices.Grow(batch.Packed, size)
	for _, n := range news {
		batch.Packed = entrypack.AppendEntry(batch.Packed, entrypack.Entry{Key: entrypack.KeyOf(n.Label.ID), Label: n.Label, Size: n.Size, Raw: n.Raw})
	}
	return batch
}

// normalise returns a batch as its readers get it, or nil if that would take parsing its entries again.
func normalise(r *entry.Reader, news []memory.News) *entry.Feed {
	f := r.Feed
	for _, n := range news {
		if n.Parsed == nil {
			return nil
		}
		r.Complete(n.Parsed, n.Label)
		f.Entries = append(f.Entries, *n.Parsed)
	}
	return &f
}
