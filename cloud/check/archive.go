package check

import (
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
	since := f.AsOf
	if f.Wanted {
		since = f.WantedAt
	}
	return slices.DeleteFunc(news, func(n memory.News) bool { return isDatedBefore(n, since) })
}

// withoutLastCopy is for a feed of whose last copy only the entries' digests are known. pushes may be nil.
func withoutLastCopy(news []memory.News, f *cloud.Feed, doc *feed.Document, pushes *reconciliation) []memory.News {
	known := entrypack.DigestSet(f.EntryDigests)
	vanished := len(known)
	anyKept, anyKeptWithCounters := false, false
	for _, e := range doc.Entries {
		if isAmong(e, known) {
			vanished--
			anyKept = true
			anyKeptWithCounters = anyKeptWithCounters || e.Digest != e.FullDigest && known[e.Digest]
		}
	}
	if pushes != nil {
		known = pushes.known
	}
	news = slices.DeleteFunc(news, func(n memory.News) bool { return isAmong(n.Entry, known) })

	// An old entry may have another digest: because the feed rewrites every entry at each fetch, or because the stored
	// digest included counters. Such entries are dated before the last copy, and are no more than the digests that vanished.
	allRewritten := !anyKept && vanished > 1
	var suspects []int
	for i, n := range news {
		countersMoved := n.Digest != n.FullDigest && !anyKeptWithCounters
		if n.Label.Change == entry.New && (allRewritten || countersMoved) && isDatedBefore(n, f.AsOf) {
			suspects = append(suspects, i)
		}
	}
	slices.SortStableFunc(suspects, func(a, b int) int { return news[a].Date.Compare(news[b].Date) })
	for _, i := range suspects[:min(len(suspects), max(vanished, 0))] {
		news[i].Label.Change = ""
	}
	return slices.DeleteFunc(news, func(n memory.News) bool { return n.Label.Change == "" })
}
