package content

import (
	"context"
	"io"
	"slices"
	"sync"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/bodybuf"
	"rsscloud/cloud/internal/entrypack"
	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

// A Payload is what a fat subscriber is sent. It is valid while its Content is pinned.
type Payload struct {
	Bytes       []byte
	Spilled     cloud.SpilledBody // if set, it replaces the Bytes
	ContentType string
	Feed        *entry.Feed // for the protocols that are Normalised
	Version     int64       // to which it brings the subscriber
	Empty       bool        // the subscriber has nothing to get up to that version, and is not notified
}

// AddTo gives a notification the payload.
func (p *Payload) AddTo(n *cloud.Notification) {
	n.Body, n.Spilled, n.ContentType = p.Bytes, p.Spilled, p.ContentType
	n.Feed = p.Feed
	n.Version = p.Version
}

// parsed is a content's document, and the payloads that have been built from it.
type parsed struct {
	mu    sync.Mutex
	doc   *feed.Document
	built map[payloadKey]Payload
	bytes int // of built

	// For a content on disk:
	buffer  *bodybuf.Buffer    // into which doc was read
	err     error              // from reading it
	spilled []*bodybuf.Spilled // its payloads
}

type payloadKey struct {
	has      int64
	protocol cloud.Protocol
	onlyNew  bool
	topic    string // as spelled, if the payload names it
}

// PayloadFor returns what a fat subscriber is sent, given the version that it has.
func (ct *Content) PayloadFor(ctx context.Context, s cloud.Subscription, has int64) (Payload, error) {
	if err := ct.wait(ctx); err != nil {
		return Payload{}, err
	}
	s.Protocol = ct.formatFor(s.Protocol)
	if !ct.sendsEntries(s.Protocol) {
		return ct.wholeFor(s.Protocol), nil
	}
	key := payloadKey{has: has, protocol: s.Protocol, onlyNew: s.OnlyNew}
	if s.Protocol == cloud.SuperfeedrAtom || s.Protocol == cloud.SuperfeedrJSON {
		key.topic = s.Topic
	}
	ct.lock()
	defer ct.unlock()
	if p, ok := ct.parsed.built[key]; ok {
		return p, nil
	}
	p, err := ct.buildMissed(s, has)
	if err != nil {
		return Payload{}, err
	}
	ct.parsed.remember(key, p)
	return p, nil
}

// LatestPayload is PayloadFor with up to count of the latest entries, in place of those that the subscriber has missed.
func (ct *Content) LatestPayload(ctx context.Context, s cloud.Subscription, count int) (Payload, error) {
	if err := ct.wait(ctx); err != nil {
		return Payload{}, err
	}
	s.Protocol = ct.formatFor(s.Protocol)
	if !ct.sendsEntries(s.Protocol) {
		return ct.wholeFor(s.Protocol), nil
	}
	ct.lock()
	defer ct.unlock()
	batches, err := ct.latestBatches(count)
	if err != nil {
		return Payload{}, err
	}
	return ct.render(s, batches, entry.MaxSize)
}

// Unavailable is the failure of a notification whose payload could not be had.
func Unavailable(err error) *cloud.Failure {
	return cloud.Failf(cloud.CauseInternal, "the cloud could not get the feed's content: %s", cloud.AsError(err).Message)
}

// formatFor returns the protocol whose body a subscriber gets. For a query's feed, WebSub gets only the new entries, as
// its section 7 allows, because no fixed number of matches would hold all that are new.
func (ct *Content) formatFor(p cloud.Protocol) cloud.Protocol {
	if ct.query != nil && p == cloud.WebSub {
		return cloud.PuSH
	}
	return p
}

// sendsEntries reports whether a protocol is sent some of the content's entries, and not the whole body.
func (ct *Content) sendsEntries(p cloud.Protocol) bool {
	kind := ct.body.Kind
	return p == cloud.PuSH && (kind == feed.RSS || kind == feed.Atom) || p.Normalised() && kind != feed.None
}

func (ct *Content) wholeFor(p cloud.Protocol) Payload {
	if !p.TakesPages() {
		return Payload{Version: ct.body.Version, Empty: true}
	}
	return Payload{Bytes: ct.body.Bytes, Spilled: ct.spilledBody(), ContentType: ct.body.ContentType, Version: ct.body.Version}
}

func (ct *Content) buildMissed(s cloud.Subscription, has int64) (Payload, error) {
	if ct.newestFeed != nil && has == ct.body.Version-1 && s.Protocol.Normalised() && !s.OnlyNew {
		return ct.renderFeed(s, ct.newestFeed)
	}
	batches, version, err := ct.missedBatches(has)
	if err != nil {
		return Payload{}, err
	}
	if s.OnlyNew {
		dropEdits(batches)
	}
	if !slices.ContainsFunc(batches, hasEntries) {
		return Payload{Version: version, Empty: true}, ct.parsed.err
	}
	p, err := ct.render(s, batches, anySize)
	if err != nil {
		return Payload{}, err
	}
	p.Version = version
	if ct.spilled == nil || len(p.Bytes) <= bodybuf.PageSize/2 {
		return p, nil
	}
	// No budget of memory bounds the number of contents on disk, so their payloads go to disk too.
	spilled, err := ct.cache.budget.Spill(p.Bytes)
	if err != nil {
		return Payload{}, err
	}
	ct.parsed.spilled = append(ct.parsed.spilled, spilled)
	return Payload{Spilled: spilled, ContentType: p.ContentType, Version: version}, nil
}

func (p *parsed) remember(key payloadKey, payload Payload) {
	size := len(payload.Bytes)
	if payload.Feed != nil {
		size += payload.Feed.Size()
	}
	if p.built == nil || p.bytes+size > 4*entrypack.MaxBatch {
		p.built, p.bytes = map[payloadKey]Payload{}, 0
	}
	p.built[key] = payload
	p.bytes += size
}

// render puts entries into the subscription's format. The caller has locked the content.
func (ct *Content) render(s cloud.Subscription, batches []entrypack.Batch, maxSize int) (Payload, error) {
	if s.Protocol.Normalised() {
		return ct.renderFeed(s, normalise(batches, ct.body.At, maxSize))
	}
	var texts [][]byte
	for _, b := range batches {
		for _, e := range b.Entries {
			texts = append(texts, e.Raw)
		}
	}
	p := Payload{Version: ct.body.Version}
	p.Bytes, p.ContentType = ct.document().WithEntries(texts)
	return p, ct.parsed.err
}

func (ct *Content) renderFeed(s cloud.Subscription, f *entry.Feed) (Payload, error) {
	p := Payload{Feed: f, Version: ct.body.Version}
	if s.Protocol == cloud.XMPP || ct.parsed.err != nil {
		return p, ct.parsed.err
	}
	status, err := ct.cache.statuses.Status(ct.cache.runner.Context(), s.Topic, ct.check)
	p.Bytes, p.ContentType = cloud.Render(s.Protocol, f, status)
	return p, err
}

// lock gives the caller the use of the content's document.
func (ct *Content) lock() { ct.parsed.mu.Lock() }

// unlock also frees the memory into which a content on disk was read.
func (ct *Content) unlock() {
	p := &ct.parsed
	defer p.mu.Unlock()
	if ct.spilled != nil {
		buffer := p.buffer
		p.doc, p.buffer, p.err = nil, nil, nil
		ct.cache.budget.Release(buffer)
	}
}

// document scans the body when it is first needed. The caller has locked the content. If a body on disk can't be read, the
// document is empty, and parsed.err says why.
func (ct *Content) document() *feed.Document {
	p := &ct.parsed
	if p.doc != nil {
		return p.doc
	}
	body := ct.body.Bytes
	if ct.spilled != nil {
		var err error
		body, err = ct.readSpilled()
		p.err = ct.cache.runner.StoreError(err)
	}
	p.doc = new(feed.Scan(body, ct.body.ContentType))
	return p.doc
}

func (ct *Content) readSpilled() ([]byte, error) {
	buffer, err := ct.cache.budget.Reserve(ct.cache.runner.Context(), ct.spilled.Len())
	if err != nil {
		return nil, err
	}
	ct.parsed.buffer = buffer
	if _, err := io.ReadFull(ct.spilled.Reader(), buffer.Bytes); err != nil {
		return nil, err
	}
	return buffer.Bytes, nil
}
