package check

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
	"rsscloud/discovery/memory"
)

// subscribingTime is how long a feed's entries are stored for a subscriber whose consent is still to be tested.
const subscribingTime = 2 * time.Hour

// KeepsEntries reports whether a feed is ready for another entry reader. If not, that reader should start a baseline.
func KeepsEntries(f *cloud.Feed, now time.Time) bool {
	return f.Remembered && f.EntriesUntil.After(now.Add(subscribingTime/2))
}

// hasEntryReaders reports whether anybody was already reading a feed's entries before this check.
func (c *Checker) hasEntryReaders(draft *Draft, req *request, now time.Time) bool {
	if draft.Feed.EntriesUntil.After(now) {
		return true
	}
	return draft.Record.Outcome == cloud.Changed && c.firehose.WantsEntries(&draft.Feed, req.Weblog != nil, now)
}

// noteEntries adds the document's news to the draft, with the memory of the feed's entries that it leaves. It does nothing
// for a feed without entry readers. pushes may be nil.
func (c *Checker) noteEntries(draft *Draft, req *request, pushes *reconciliation) error {
	f, record, now := &draft.Feed, &draft.Record, c.runner.Now()
	hadReaders := c.hasEntryReaders(draft, req, now)
	if req.entries {
		draft.KeepEntriesUntil = now.Add(subscribingTime)
	}
	if draft.Download.Cut || !hadReaders && !req.entries {
		draft.Active = record.Outcome == cloud.Changed && hasUnknownEntry(f, &draft.Document)
		return nil
	}
	if record.Outcome == cloud.Unchanged && f.Remembered {
		return nil
	}

	m, sawLastCopy, err := c.loadMemory(f, req)
	if err != nil {
		return err
	}
	head := sync.OnceValue(func() entry.Head { return headOf(f.URL, draft.Snapshot.FinalURL, &draft.Document) })
	reader := sync.OnceValue(func() *entry.Reader { return entry.NewReader(head(), now) })
	news := m.Update(copyOf(draft, req, reader, now))
	draft.Memory = m.Changes(!f.Remembered || isForcedFirst(f, req))
	draft.Snapshot.Remembered = sawLastCopy || showsArchive(draft, req)
	draft.warnOfDates(news)

	switch {
	case record.Outcome == cloud.Unchanged:
		return nil
	case !hadReaders && !req.pinged() && !c.hasWaitingPing(f.URL):
		news = nil // It is all from before the first entry reader came.
	case record.Outcome == cloud.Baseline:
		news = postedSince(news, f, now)
	case !f.HasBaseline() || f.Kind == feed.None || hasOnlyBeenCut(f):
		news = withoutArchive(news, f)
	case isForcedFirst(f, req):
		news = withoutBaselineArchive(news, f)
	case !f.Remembered:
		news = withoutLastCopy(news, f, pushes)
		if !sawLastCopy {
			news = withoutRewritten(news, f, &draft.Document)
		}
	}
	if len(news) > 0 {
		record.Outcome = cloud.Changed
	}
	if record.Outcome == cloud.Changed {
		addNews(draft, news, head, reader)
	}
	return nil
}

// showsArchive reports whether a copy is enough to start a memory from. A baseline that is cut short is not. In a feed that
// has had entries, nor is an empty list or a fat ping.
func showsArchive(draft *Draft, req *request) bool {
	doc := &draft.Document
	if doc.CutShort && draft.Record.Outcome != cloud.Changed && draft.Feed.Version == 0 {
		return false
	}
	return len(doc.Entries) > 0 && req.pushed() == nil || len(draft.Feed.EntryDigests) == 0
}

// hasOnlyBeenCut reports whether a feed's baseline was cut short, and no copy has been taken since.
func hasOnlyBeenCut(f *cloud.Feed) bool {
	return f.Version == 0 && !f.CutSince.IsZero() && !f.Remembered
}

// isForcedFirst reports whether a check is for a ping that came during the feed's baseline. That baseline may already hold
// the ping's entry, so it does not count.
func isForcedFirst(f *cloud.Feed, req *request) bool { return req.Force && f.Version == 0 }

// hasUnknownEntry stands in for the memory where there is none. It is true of any change to a document that is not a feed.
func hasUnknownEntry(f *cloud.Feed, doc *feed.Document) bool {
	if doc.Kind == feed.None {
		return true
	}
	known := entrypack.DigestSet(f.EntryDigests)
	return slices.ContainsFunc(doc.Entries, func(e feed.Entry) bool { return !isAmong(e, known) })
}

// isAmong looks for both of an entry's digests, because data formats 1 and 2 stored the FullDigest.
func isAmong(e feed.Entry, digests map[uint64]bool) bool {
	return digests[e.Digest] || digests[e.FullDigest]
}

// loadMemory returns what is remembered of a feed's entries, and whether that has seen the feed's last copy. If it has not,
// it is shown the stored body, where there is one.
func (c *Checker) loadMemory(f *cloud.Feed, req *request) (m *memory.Memory, sawLastCopy bool, err error) {
	if !f.HasBaseline() || isForcedFirst(f, req) {
		return new(memory.Memory), false, nil
	}
	ctx := c.runner.Context()
	pages, err := c.store.Memory(ctx, f.ID)
	m = memory.Load(pages)
	if err != nil || f.Remembered {
		return m, true, c.runner.StoreError(err)
	}
	body, err := c.store.Body(ctx, f.ID, func(size int) ([]byte, error) { return make([]byte, size), nil })
	if err != nil || body.Version != f.Version {
		return m, false, c.runner.StoreError(err)
	}
	doc := feed.Scan(body.Bytes, body.ContentType)
	reader := func() *entry.Reader { return entry.NewReader(headOf(f.URL, f.FinalURL, &doc), body.At) }
	m.Update(memory.Copy{Entries: doc.Entries, Reader: reader, At: body.At})
	// A body that is empty, cut short or patched together may lack entries that the feed has had.
	hasAllEntries := bytes.Equal(doc.Digest[:], f.Digest) && len(doc.Entries) > 0 && !doc.CutShort
	return m, hasAllEntries, nil
}

func headOf(url, finalURL string, doc *feed.Document) entry.Head {
	return entry.Head{URL: url, FinalURL: finalURL, Kind: doc.Kind, Shell: entry.Shell(*doc)}
}

func copyOf(draft *Draft, req *request, reader func() *entry.Reader, now time.Time) memory.Copy {
	c := memory.Copy{Entries: draft.Document.Entries, Reader: reader, At: now, Partial: draft.Document.CutShort, Current: draft.Provided}
	if pushed := req.pushed(); pushed != nil {
		// The rest of the patched document is from the last fetch, and may be older than an earlier ping.
		c.Entries, c.Partial = pushed.Entries, true
	}
	return c
}

// addNews packs the news into batches, each of which becomes a version.
func addNews(draft *Draft, news []memory.News, head func() entry.Head, reader func() *entry.Reader) {
	switch {
	case draft.Document.Kind == feed.None:
		draft.Active = true
		draft.Entries = []cloud.EntryBatch{{News: cloud.NewsPage}}
	case len(news) == 0:
		draft.Entries = []cloud.EntryBatch{{News: cloud.NewsNone}}
		draft.Record.Detail = "no entry is new or edited"
	default:
		draft.Active = true
		for _, batch := range split(news) {
			draft.Entries = append(draft.Entries, pack(head(), batch))
			draft.Normalised = normalise(reader(), batch)
		}
	}
}
