package check

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery"
	"rsscloud/discovery/feed"
)

// cutPatience is how long a feed must stay cut short before that is taken for its real form. It is when a ping's third
// recheck comes.
const cutPatience = 2 * time.Minute

// judge compares the draft's download with the feed's last version, and sets the outcome.
func (c *Checker) judge(draft *Draft, req *request) error {
	f, record, d := &draft.Feed, &draft.Record, draft.Download
	if d.Status == cloud.StatusNotModified {
		record.Outcome = cloud.Unchanged
		draft.CutSince = time.Time{}
		return nil
	}
	draft.Document = feed.Scan(d.Buffer.Bytes, d.ContentType)
	doc := &draft.Document
	if doc.Kind == feed.None && req.Search {
		forwarded, err := c.forward(f.URL, req, d)
		if err != nil || forwarded && !f.Wanted {
			record.Outcome = cloud.Forwarded
			return err
		}
	}
	if req.poll != nil {
		req.poll.TTL = doc.Interval()
	}

	now := c.runner.Now()
	draft.warnOfDocument(f.Kind != feed.None || req.entries || f.EntriesUntil.After(now))
	draft.CutSince = time.Time{}
	if doc.CutShort && !d.Cut {
		draft.CutSince = cmp.Or(f.CutSince, now)
	}

	switch {
	case doc.Kind == feed.None && f.Kind != feed.None && len(d.Buffer.Bytes) == 0:
		return cloud.Failf(cloud.CauseRejected, "its answer was empty")
	case doc.Kind == feed.None && f.Kind != feed.None:
		return cloud.Failf(cloud.CauseRejected, "it was a feed, but its answer is none")
	case !f.HasBaseline() && !req.pinged() && !req.Force && req.provided == nil:
		record.Outcome = cloud.Baseline
	case now.Sub(draft.CutSince).Abs() < cutPatience && !bytes.Equal(doc.Digest[:], f.Digest):
		return cloud.Failf(cloud.CauseRejected, "it is cut short; if it stays so for two minutes, it is taken as it is")
	case !f.HasBaseline() || req.Force:
		record.Outcome = cloud.Changed
	case bytes.Equal(doc.Digest[:], f.Digest):
		record.Outcome = cloud.Unchanged
		record.Detail = "nothing differs, apart from any comments and the feed's own timestamps"
	case d.Age > 0 && d.AsOf.Before(f.AsOf) && !f.AsOf.After(now):
		// Caches hold copies of different ages, and going back to an older copy is not a change.
		record.Outcome = cloud.Unchanged
		record.Detail = "a cache served a copy older than the last one"
		if req.needsBody {
			return cloud.Failf(cloud.CauseRejected, "%s", record.Detail)
		}
		return nil
	default:
		record.Outcome = cloud.Changed
	}

	pushes := reconcile(f, doc, req.pushed())
	if pushes != nil {
		pushes.correctOutcome(&draft.Check)
	}
	takeSnapshot(draft)
	if pushes != nil {
		pushes.amendSnapshot(&draft.Check, doc)
	}
	if err := c.noteEntries(draft, req, pushes); err != nil {
		return err
	}
	if record.Outcome == cloud.Changed {
		record.Version += int64(max(1, len(draft.Entries)))
	}
	keepBody(draft, req, now)
	return nil
}

// takeSnapshot fills in what is to be remembered of the document, for the next check to compare with.
func takeSnapshot(draft *Draft) {
	doc := &draft.Document
	snapshot := draft.Feed.Snapshot
	if draft.Record.Outcome != cloud.Unchanged {
		snapshot = cloud.Snapshot{Kind: doc.Kind, AsOf: draft.Download.AsOf}
		switch {
		case draft.Provided:
			snapshot.FinalURL = draft.Feed.FinalURL
		case draft.Download.URL != draft.Feed.URL:
			snapshot.FinalURL = draft.Download.URL
		}
		if !draft.Download.Cut {
			snapshot.Digest = slices.Clone(doc.Digest[:])
			snapshot.EntryDigests = entrypack.Digests(doc.Entries)
		}
		if len(doc.Entries) == 0 {
			// An empty list is nearly always a glitch, after which the last entries come back.
			snapshot.EntryDigests = draft.Feed.EntryDigests
		}
	}
	aliases := aliasesOf(draft)
	snapshot.AliasSum = 0
	for _, a := range aliases {
		snapshot.AliasSum += int64(a)
	}
	if snapshot.AliasSum != draft.Feed.AliasSum {
		draft.Aliases = aliases
	}
	draft.Snapshot = &snapshot
	draft.Title = cloud.Clip(doc.Title, cloud.MaxName)
}

// keepBody adds the body to the draft, if anybody needs it.
func keepBody(draft *Draft, req *request, now time.Time) {
	d := draft.Download
	isWanted := req.needsBody || draft.Record.Outcome == cloud.Changed && draft.Feed.BodyUntil.After(now)
	if isWanted && !d.Cut {
		draft.Body = &cloud.Body{
			Bytes: d.Buffer.Bytes, ContentType: d.ContentType, Kind: draft.Document.Kind, FinalURL: draft.Snapshot.FinalURL,
			Version: draft.Record.Version, At: now,
		}
	}
}

// aliasesOf returns the keys of the pings that should reach a feed: those for its twins, for the URL that it redirects
// to, for its self link, and for its site.
func aliasesOf(draft *Draft) []cloud.Alias {
	url, d, doc := draft.Feed.URL, draft.Download, &draft.Document
	aliases := append(make([]cloud.Alias, 0, 5), cloud.FeedAlias(url), cloud.SiteAlias(cloud.RootOf(url)))
	self := cmp.Or(discovery.HeaderLink(d.Links, "self"), doc.Self)
	for _, link := range [...]string{d.URL, self} {
		if link == url {
			continue
		}
		if other := cloud.ResolveURL(d.URL, link); other != "" {
			aliases = append(aliases, cloud.FeedAlias(other))
		}
	}
	if site := cloud.ResolveURL(d.URL, doc.Site); site != "" {
		aliases = append(aliases, cloud.SiteAlias(site))
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}
