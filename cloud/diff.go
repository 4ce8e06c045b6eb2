package cloud

import (
	"io"
	"slices"
	"sync"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

// A subscriber that is further behind than this catches up in several notifications. FreshRSS reads 3 MiB at most.
const (
	maxDiff         = 2 << 20
	maxDiffVersions = 1000
	// entryOverhead is about what normalising adds to an entry, however small.
	entryOverhead = 256
	// maxNewest bounds the new entries that stay in memory for their fan-out, outside the budget for bodies.
	maxNewest = 64 << 10
)

// A payload is what a fat subscriber is sent. Its Version is the one that it brings the subscriber to.
type payload struct {
	Body
	shelved *Spilled    // if set, in place of the Bytes
	feed    *entry.Feed // for the protocols that are Normalised
}

// takesEntriesOf reports whether the protocol is sent some entries of this kind of document, and not the whole.
func (p Protocol) takesEntriesOf(kind feed.Kind) bool {
	return p == PuSH && (kind == feed.RSS || kind == feed.Atom) || p.Normalised() && kind != feed.None
}

// diffs are a content's payloads of new entries, each built once.
type diffs struct {
	mu     sync.Mutex
	doc    *feed.Document
	newest []byte // the entries of the content's own version, if they are at hand
	built  map[diffKey]payload
	bytes  int

	// For a content on the shelf:
	borrowed *buffer    // what doc was read from
	err      error      // of reading it
	shelved  []*Spilled // payloads
}

type diffKey struct {
	has      int64
	protocol Protocol
	topic    string // as spelled, where the payload names it
}

// document scans the body when it is first needed. One on the shelf is in memory until the caller, who holds diffs.mu,
// calls unlock; if it can't be read, the document is empty and diffs.err says why.
func (ct *content) document() *feed.Document {
	ds, body := &ct.diffs, ct.body.Bytes
	if ds.doc != nil {
		return ds.doc
	}
	if c := ct.cloud; ct.shelved != nil {
		var err error
		if ds.borrowed, err = c.memory.reserve(c.life, ct.shelved.Len()); err == nil {
			body = ds.borrowed.bytes
			_, err = io.ReadFull(ct.shelved.Reader(), body)
		}
		if err != nil {
			body, ds.err = nil, c.storeFailed(err)
		}
	}
	ds.doc = new(feed.Scan(body, ct.body.ContentType))
	return ds.doc
}

// unlock gives up diffs.mu.
func (ct *content) unlock() {
	ds := &ct.diffs
	defer ds.mu.Unlock()
	if borrowed := ds.borrowed; ct.shelved != nil {
		ds.doc, ds.borrowed, ds.err = nil, nil, nil
		ct.cloud.memory.release(borrowed)
	}
}

// diff returns the entries that are new or changed since a version, newest first, whether or not they are still in
// the feed.
func (c *Cloud) diff(ct *content, url string, s Subscription, has int64) (payload, error) {
	key := diffKey{has: has, protocol: s.Protocol}
	if s.Protocol == SuperfeedrAtom || s.Protocol == SuperfeedrJSON {
		key.topic = s.Topic
	}
	ds := &ct.diffs
	ds.mu.Lock()
	defer ct.unlock()
	if p, ok := ds.built[key]; ok {
		return p, nil
	}
	batches, version, err := c.missed(ct, has)
	if err != nil {
		return payload{}, err
	}
	p, err := c.pack(ct, url, s, batches)
	if err != nil {
		return p, err
	}
	if p.Version = version; ct.shelved != nil && len(p.Bytes) > shelfPage/2 {
		// No budget bounds the contents on the shelf, so their payloads follow them there.
		if p.shelved, err = c.memory.shelf.put(p.Bytes); err != nil {
			return payload{}, err
		}
		p.Bytes, p.feed, ds.shelved = nil, nil, append(ds.shelved, p.shelved)
	}
	size := len(p.Bytes)
	if p.feed != nil {
		size += p.feed.Size()
	}
	if ds.bytes += size; ds.built == nil || ds.bytes > 4*maxDiff {
		ds.built, ds.bytes = map[diffKey]payload{}, size
	}
	ds.built[key] = p
	return p, nil
}

// pack puts entries into the subscription's format. The caller holds diffs.mu.
func (c *Cloud) pack(ct *content, url string, s Subscription, batches []batch) (payload, error) {
	p := payload{Body: Body{Kind: ct.body.Kind, Version: ct.body.Version, At: ct.body.At}}
	if s.Protocol == PuSH {
		var texts [][]byte
		for _, b := range batches {
			for _, e := range b.entries {
				texts = append(texts, e.Raw)
			}
		}
		p.Bytes, p.ContentType = ct.document().With(texts)
		return p, ct.diffs.err
	}
	f, left := ct.normalise(url, batches)
	if p.feed = f; s.Protocol == XMPP || ct.diffs.err != nil {
		return p, ct.diffs.err
	}
	status, err := c.deliveryStatus(s.Topic, left)
	p.Bytes, p.ContentType = Render(s.Protocol, f, status)
	return p, err
}

// A batch is some entries of one version, with the shell that they are read in.
type batch struct {
	kind    feed.Kind
	shell   []byte
	entries []feed.Entry
}

// present returns the entries that the content holds, which the caller may change.
func (ct *content) present() batch {
	doc := ct.document()
	return batch{doc.Kind, entry.Shell(*doc), slices.Clone(doc.Entries)}
}

// batchOf returns what a version added or changed, and its size; or -1 if that is not stored.
func (c *Cloud) batchOf(ct *content, version int64) (b batch, size int, err error) {
	packed := ct.diffs.newest
	if packed == nil || version != ct.body.Version {
		if packed, err = c.storedEntries(ct.query, ct.feedID, version); err != nil {
			return b, 0, c.storeFailed(err)
		}
	}
	if packed == nil {
		return b, -1, nil
	}
	b.kind, b.shell, b.entries = unpackEntries(packed)
	return b, len(packed) + entryOverhead*len(b.entries), nil
}

// missed returns the entries of one notification, newest first and once each, and the version that they reach.
func (c *Cloud) missed(ct *content, has int64) (batches []batch, version int64, err error) {
	gap, total := false, 0
	for version = has; version < min(ct.body.Version, has+maxDiffVersions); version++ {
		b, size, err := c.batchOf(ct, version+1)
		if err != nil {
			return nil, 0, err
		}
		if total += max(size, 0); total > maxDiff && version > has {
			break
		}
		gap, batches = gap || size < 0, append(batches, b)
	}
	if gap {
		b, err := c.fillGap(ct, version)
		if err != nil {
			return nil, 0, err
		}
		batches = append(batches, b)
	}
	slices.Reverse(batches)
	dropRepeats(batches)
	return batches, version, nil
}

// fillGap stands the present entries in for those that were not stored: too many is better than too few. It leaves out
// those that the versions after the given one will bring, since an older edit could be among them.
func (c *Cloud) fillGap(ct *content, after int64) (batch, error) {
	fill := ct.present()
	for version := after + 1; version <= ct.body.Version && len(fill.entries) > 0; version++ {
		later, size, err := c.batchOf(ct, version)
		if err != nil || size < 0 {
			return batch{}, err // the notification that passes that gap fills both
		}
		pair := []batch{later, fill}
		dropRepeats(pair)
		fill = pair[1]
	}
	return fill, nil
}

// dropRepeats takes from each batch the entries that one before it has.
func dropRepeats(batches []batch) {
	if len(batches) < 2 {
		return
	}
	seen := map[uint64]bool{}
	for i := range batches {
		b := &batches[i]
		b.entries = slices.DeleteFunc(b.entries, func(e feed.Entry) bool { return seen[e.ID] })
		for _, e := range b.entries {
			seen[e.ID] = true
		}
	}
}

// normalise reads entries under the feed's newest description, and counts those that it leaves out as past
// entry.MaxSize. The caller holds diffs.mu.
func (ct *content) normalise(url string, batches []batch) (f *entry.Feed, left int) {
	if len(batches) == 0 || batches[0].shell == nil {
		batches = slices.Insert(batches, 0, batch{kind: ct.body.Kind, shell: entry.Shell(*ct.document())})
	}
	size := 0
	for _, b := range batches {
		if f != nil && len(b.entries) == 0 {
			continue
		}
		r := entry.NewReader(url, b.kind, b.shell, ct.body.At)
		if f == nil {
			f = new(r.Feed)
		}
		f.Entries = slices.Grow(f.Entries, min(len(b.entries), maxLatest))
		for i, raw := range b.entries {
			e := r.Read(raw.Raw)
			if size += f.SizeOf(&e); size > entry.MaxSize {
				left += len(b.entries) - i
				break
			}
			f.Entries = append(f.Entries, e)
		}
	}
	return f, left
}
