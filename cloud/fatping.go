package cloud

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"slices"

	"rsscloud/discovery/feed"
)

// RecordFatPing is the record of a ping that brought its content.
const RecordFatPing RecordKind = "fat-ping"

// maxPatched is how far a feed's copy may grow by fat pings, unless it was longer to begin with.
const maxPatched = 100

// A FatPing is a ping that brings the feed's content: the whole feed, or one with only the new entries.
type FatPing struct {
	URL       string
	Content   []byte
	Signature []byte // the content's HMAC under the hub's secret, with SHA-256 or SHA-1
}

func (p FatPing) signedBy(secret string) bool {
	method := sha256.New
	if len(p.Signature) == sha1.Size {
		method = sha1.New
	}
	mac := hmac.New(method, []byte(secret))
	mac.Write(p.Content)
	return hmac.Equal(mac.Sum(nil), p.Signature)
}

// FatPing tells a feed's subscribers of the new and edited entries in a ping to the hub at a host, with no fetch.
// Content can't show what was removed, so a ping that has no such entry is taken as an ordinary one.
func (c *Cloud) FatPing(ctx context.Context, from Caller, host string, p FatPing) error {
	url, doc, err := c.admitFatPing(ctx, host, p)
	if err != nil {
		return c.ping(ctx, from, []string{p.URL}, nil, err)
	}
	outcome, err := c.checkSupplied(url, supply{
		kind:    RecordFatPing,
		pushed:  &doc,
		content: func(f Feed) (Body, error) { return c.patch(f, doc, p.Content) },
		amend:   keepAdverts,
	})
	switch {
	case err != nil:
		return err
	case outcome == Changed:
		return c.passOn(ctx, from, target{url: url, outcome: outcome}, "")
	}
	if err := c.Ping(ctx, from, url); err != nil && AsError(err).Code == Busy {
		return err
	}
	return nil
}

func (c *Cloud) admitFatPing(ctx context.Context, host string, p FatPing) (url string, doc feed.Document, err error) {
	// From the store, so that a secret is worth nothing from the moment that its hub is removed.
	h, err := c.store.Hub(ctx, host)
	if err != nil {
		return "", doc, c.storeFailed(err)
	}
	if h.Name == "" || !p.signedBy(h.Secret) {
		return "", doc, Errorf(Forbidden, "hub.signature is not the HMAC of hub.content under this hub's secret")
	}
	if err := h.Admits(p.URL); err != nil {
		return "", doc, err
	}
	if url, err = c.admit("hub.url", p.URL); err != nil {
		return "", doc, err
	}
	if c.Owns(url) {
		return "", doc, Errorf(Forbidden, "the cloud makes that feed itself, and takes no fat pings for it")
	}
	if doc, err = scanSupplied(p.Content, ""); err != nil {
		return "", doc, Errorf(Invalid, "hub.content is refused: %v", err)
	}
	f, err := c.feed(ctx, url)
	if err == nil && f.Kind != feed.None && f.Kind != doc.Kind {
		err = Errorf(Invalid, "hub.content is refused: it is not in the feed's own format, so its entries would be sent again at the next fetch")
	}
	return url, doc, err
}

// patch returns the feed as a fat ping leaves it. Unless the ping holds the whole feed, its entries go before those of
// the stored copy, so that a subscriber who is several pings behind still gets them all.
func (c *Cloud) patch(f Feed, doc feed.Document, content []byte) (Body, error) {
	old, err := c.store.Body(c.life, f.ID, func(size int) ([]byte, error) { return make([]byte, size), nil })
	if err != nil {
		return Body{}, c.storeFailed(err)
	}
	texts, ids, size := make([][]byte, len(doc.Entries)), make(map[uint64]bool, len(doc.Entries)), len(content)
	for i, e := range doc.Entries {
		texts[i], ids[e.ID] = e.Raw, true
	}
	stored := feed.Scan(old.Bytes, old.ContentType)
	earlier := stored.Entries
	whole := len(doc.Entries) >= len(earlier) && slices.ContainsFunc(earlier, func(e feed.Entry) bool { return ids[e.ID] })
	for _, e := range earlier {
		if whole || len(texts) >= max(maxPatched, len(earlier)) || size > max(maxDiff, len(old.Bytes)) {
			break
		}
		if !ids[e.ID] {
			texts, size = append(texts, e.Raw), size+len(e.Raw)
		}
	}
	if len(texts) > len(doc.Entries) {
		doc = doc.Declaring(stored)
	}
	var body Body
	body.Bytes, body.ContentType = doc.WithAny(texts)
	return body, nil
}

// keepAdverts leaves a known feed's aliases and upstreams to its fetches, as a fat ping may well leave its links out.
func keepAdverts(check *Check) {
	if f := check.Feed; len(f.Digest) > 0 {
		check.Snapshot.AliasSum, check.Snapshot.AdvertSum, check.Aliases, check.Upstreams = f.AliasSum, f.AdvertSum, nil, nil
	}
}
