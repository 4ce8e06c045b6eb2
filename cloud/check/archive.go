package check

import (
	"cmp"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
	"rsscloud/discovery/memory"
)

// To a memory that has not seen a feed's last copy, every entry is new. The functions in this file take the feed's archive
// out of such news.

// clockSkew is how far behind the cloud's clock a publisher's may be.
const clockSkew = 5 * time.Minute

// isDatedBefore reports whether an entry is surely older than a time. One that has only a day counts as from its end.
func isDatedBefore(n memory.News, t time.Time) bool {
	date := n.Date
	if date.IsZero() {
		return false
	}
	if date.Equal(date.Truncate(24 * time.Hour)) {
		date = date.Add(24 * time.Hour)
	}
	return date.Add(clockSkew).Before(t)
}

// postedSince returns the news of a baseline, which can be taken a while after its feed became wanted: the entries that
// are dated in between.
func postedSince(all []memory.News, f *cloud.Feed, now time.Time) (news []memory.News) {
	for _, n := range all {
		if f.Wanted && !f.WantedAt.IsZero() && n.Date.After(f.WantedAt) && !n.Date.After(now) {
			news = append(news, n)
		}
	}
	if len(news) > 1 && len(news) == len(all) {
		return nil // The feed dates all its entries with the time of the request.
	}
	return news
}

// withoutArchive is for the first whole copy of a feed, when that counts as a change. It leaves out the entries that are
// dated before the feed became wanted.
func withoutArchive(news []memory.News, f *cloud.Feed) []memory.News {
	return slices.DeleteFunc(news, func(n memory.News) bool { return isArchived(n, f) })
}

// withoutBaselineArchive is withoutArchive for a ping that came during the baseline. What that lacked is new, whatever its date.
func withoutBaselineArchive(news []memory.News, f *cloud.Feed) []memory.News {
	inBaseline := entrypack.DigestSet(f.EntryDigests)
	return slices.DeleteFunc(news, func(n memory.News) bool { return isAmong(n.Entry, inBaseline) && isArchived(n, f) })
}

func isArchived(n memory.News, f *cloud.Feed) bool {
	if f.Wanted {
		return isDatedBefore(n, f.WantedAt)
	}
	return isDatedBefore(n, f.AsOf)
}

// withoutLastCopy leaves out the entries that have the same digest as one in the last copy, or in a fat ping since. pushes
// may be nil.
func withoutLastCopy(news []memory.News, f *cloud.Feed, pushes *reconciliation) []memory.News {
	known := entrypack.DigestSet(f.EntryDigests)
	if pushes != nil {
		known = pushes.known
	}
	return slices.DeleteFunc(news, func(n memory.News) bool { return isAmong(n.Entry, known) })
}

// withoutRewritten leaves out the entries of the last copy that have another digest now: because the feed rewrites every
// entry at each fetch, or because data formats 1 and 2 included counters in a digest. Such an entry is dated before the
// last copy, and stands in the place of a digest that has vanished.
func withoutRewritten(news []memory.News, f *cloud.Feed, doc *feed.Document) []memory.News {
	last := entrypack.DigestList(f.EntryDigests)
	known := entrypack.DigestSet(f.EntryDigests)
	firstKept := slices.IndexFunc(doc.Entries, func(e feed.Entry) bool { return isAmong(e, known) })
	if firstKept < 0 {
		return withoutOldest(news, len(last), f.AsOf)
	}

	kept := doc.Entries[firstKept]
	shift := firstKept - slices.IndexFunc(last, func(digest uint64) bool { return digest == kept.Digest || digest == kept.FullDigest })
	present := make(map[uint64]bool, 2*len(doc.Entries))
	for _, e := range doc.Entries {
		present[e.Digest], present[e.FullDigest] = true, true
	}
	return slices.DeleteFunc(news, func(n memory.News) bool {
		place := n.Index - shift
		tookVanishedPlace := place >= 0 && place < len(last) && !present[last[place]]
		hasCounters := n.Digest != n.FullDigest
		return n.Label.Change == entry.New && hasCounters && tookVanishedPlace && isDatedBefore(n, f.AsOf)
	})
}

// withoutOldest is for a copy that shares no digest with the last one, which had count entries. It leaves out that many of
// the oldest, if they are dated before the last copy. A feed of one entry has simply replaced it.
func withoutOldest(news []memory.News, count int, lastCopy time.Time) []memory.News {
	if count < 2 {
		return news
	}
	old := slices.DeleteFunc(slices.Clone(news), func(n memory.News) bool { return n.Label.Change != entry.New || !isDatedBefore(n, lastCopy) })
	slices.SortStableFunc(old, func(a, b memory.News) int { return cmp.Or(a.Date.Compare(b.Date), b.Index-a.Index) })
	isOld := map[int]bool{}
	for _, n := range old[:min(len(old), count)] {
		isOld[n.Index] = true
	}
	return slices.DeleteFunc(news, func(n memory.News) bool { return isOld[n.Index] })
}
