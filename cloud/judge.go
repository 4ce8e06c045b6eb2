package cloud

import (
	"bytes"
	"cmp"
	"slices"

	"rsscloud/discovery"
	"rsscloud/discovery/feed"
)

// judge compares a download with the feed's last version, and fills in the check.
func (c *Cloud) judge(check *Check, req request, d download) error {
	if d.Status == StatusNotModified {
		check.Record.Outcome = Unchanged
		return nil
	}
	f, record, body := check.Feed, &check.Record, d.buffer.bytes
	doc := feed.Scan(body, d.ContentType)
	if doc.Kind == feed.None && req.Search {
		forwarded, err := c.forward(f.URL, req, d)
		if err != nil || forwarded && !f.Wanted {
			record.Outcome = Forwarded
			return err
		}
	}
	if req.poll != nil {
		req.poll.ttl = doc.Interval()
	}
	known := len(f.Digest) > 0
	switch {
	case doc.Kind == feed.None && f.Kind != feed.None && len(body) == 0:
		return Failf(CauseRejected, "its answer was empty")
	case doc.Kind == feed.None && f.Kind != feed.None:
		return Failf(CauseRejected, "it was a feed, but its answer is none")
	case !known && !req.pinged() && !req.Force && req.supply == nil:
		record.Outcome = Baseline
	case !known || req.Force:
		record.Outcome = Changed
	case bytes.Equal(doc.Digest[:], f.Digest):
		record.Outcome, record.Detail = Unchanged, "nothing differs, apart from any comments and the feed's own timestamps"
	case d.Age > 0 && d.asOf.Before(f.AsOf) && !f.AsOf.After(c.Now()):
		// Caches differ in age, and going back to an older copy is no change.
		record.Outcome, record.Detail = Unchanged, "a cache served a copy older than the last one"
		if req.fill {
			return Failf(CauseRejected, "%s", record.Detail)
		}
		return nil
	default:
		record.Outcome = Changed
	}

	check.vouched = req.pinged() && c.vouches(req, d, doc)
	c.describe(check, req, d, doc)
	return nil
}

// describe fills in what is to be kept of a document that has been compared.
func (c *Cloud) describe(check *Check, req request, d download, doc feed.Document) {
	record := &check.Record
	pushes := reconcile(check.Feed, doc, req.supply)
	f := pushes.judge(check)
	now, snapshot := c.Now(), check.Feed.Snapshot
	if record.Outcome != Unchanged {
		snapshot = Snapshot{Kind: doc.Kind, AsOf: d.asOf}
		if !d.cut {
			snapshot.Digest, snapshot.EntryDigests = slices.Clone(doc.Digest[:]), entryDigests(doc.Entries)
		}
	}
	aliases := aliasesOf(f.URL, d, doc)
	snapshot.AliasSum = 0
	for _, a := range aliases {
		snapshot.AliasSum += int64(a)
	}
	if snapshot.AliasSum != f.AliasSum {
		check.Aliases = aliases
	}
	check.Snapshot, check.Title = &snapshot, clip(doc.Title, maxName)
	pushes.remember(check, doc)
	c.noteUpstreams(check, d, doc)
	if record.Outcome == Changed {
		record.Version++
		if c.keepsEntries(f, req, now) && !d.cut {
			check.Entries = packNewEntries(doc, f.EntryDigests)
		}
	}
	if !d.cut && (req.fill || record.Outcome == Changed && f.BodyUntil.After(now)) {
		check.Body = &Body{Bytes: d.buffer.bytes, ContentType: d.ContentType, Kind: doc.Kind, Version: record.Version, At: now}
	}
}

// aliasesOf returns the keys of the pings that should reach a feed: those for its twins, for where it redirects to,
// for its self link, and for its site.
func aliasesOf(url string, d download, doc feed.Document) []Alias {
	aliases := append(make([]Alias, 0, 5), feedAlias(url), siteAlias(rootOf(url)))
	for _, other := range [...]string{d.URL, cmp.Or(discovery.HeaderLink(d.Links, "self"), doc.Self)} {
		if other == url {
			continue
		}
		if other = resolve(d.URL, other); other != "" {
			aliases = append(aliases, feedAlias(other))
		}
	}
	if site := resolve(d.URL, doc.Site); site != "" {
		aliases = append(aliases, siteAlias(site))
	}
	slices.Sort(aliases)
	return slices.Compact(aliases)
}
