package hosting

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"slices"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery/feed"
)

// Fat pings may let a feed's copy grow to so many entries and so many bytes, or to its size before them if that was more.
const (
	maxPatchedEntries = 100
	maxPatchedBytes   = 2 << 20
)

// FatPingStore is what FatPings need of the store.
type FatPingStore interface {
	Hub(ctx context.Context, host string) (cloud.Hub, error)
	Body(ctx context.Context, feedID int64, alloc func(size int) ([]byte, error)) (cloud.Body, error)
}

// FatPings takes the pings that bring a feed's content to a branded hub, and the pushes of other hubs.
type FatPings struct {
	runner  *work.Runner
	store   FatPingStore
	rules   *admit.Rules
	checker Checker
}

// NewFatPings returns FatPings.
func NewFatPings(runner *work.Runner, store FatPingStore, rules *admit.Rules, checker Checker) *FatPings {
	return &FatPings{runner, store, rules, checker}
}

// A FatPing brings the whole feed, or a feed with only the new entries.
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

// Take tells a feed's subscribers of the new and edited entries in a ping to the hub at a host, without a fetch. The content
// can't show what was removed, so a ping that has no such entry is taken as an ordinary ping.
func (fp *FatPings) Take(ctx context.Context, from cloud.Caller, host string, p FatPing) error {
	url, doc, err := fp.admit(ctx, host, p)
	if err != nil {
		return fp.checker.RefusePing(ctx, from, p.URL, err)
	}
	hadNews, err := fp.take(ctx, from, url, doc, len(p.Content))
	if err != nil || hadNews {
		return err
	}
	return cloud.OnlyBusy(fp.checker.Ping(ctx, from, url))
}

// take checks the document of a fat ping of a given size, and reports whether it had a new or edited entry.
func (fp *FatPings) take(ctx context.Context, from cloud.Caller, url string, doc feed.Document, size int) (hadNews bool, err error) {
	outcome, err := fp.checker.CheckProvided(url, check.Provided{
		Kind:    cloud.RecordFatPing,
		Pushed:  &doc,
		Content: func(f cloud.Feed) (cloud.Body, error) { return fp.patch(f, doc, size) },
		Amend:   keepLinks,
	})
	if err != nil || outcome != cloud.Changed {
		return false, err
	}
	return true, fp.checker.ReportProvided(ctx, from, url, outcome, "")
}

func (fp *FatPings) admit(ctx context.Context, host string, p FatPing) (url string, doc feed.Document, err error) {
	// The hub is read from the store, so that its secret is worthless from the moment that it is removed.
	hub, err := fp.store.Hub(ctx, host)
	if err != nil {
		return "", doc, fp.runner.StoreError(err)
	}
	if hub.Name == "" || !p.signedBy(hub.Secret) {
		return "", doc, cloud.Errorf(cloud.Forbidden, "hub.signature is not the HMAC of hub.content under this hub's secret")
	}
	if err := hub.Admits(p.URL); err != nil {
		return "", doc, err
	}
	url, err = fp.rules.Admit("hub.url", p.URL)
	if err != nil {
		return "", doc, err
	}
	if fp.rules.Owns(url) {
		return "", doc, cloud.Errorf(cloud.Forbidden, "the cloud makes that feed itself, and takes no fat pings for it")
	}
	f, err := fp.rules.Feed(ctx, url)
	if err != nil {
		return "", doc, err
	}
	doc, err = scanPing(f, p.Content, "")
	if err != nil {
		return "", doc, cloud.Errorf(cloud.Invalid, "hub.content is refused: %v", err)
	}
	return url, doc, nil
}

// scanPing scans the content of a fat ping for a feed, or says why it can't be taken.
func scanPing(f cloud.Feed, content []byte, contentType string) (feed.Document, error) {
	doc, err := scanFeed(content, contentType)
	if err == nil && f.Kind != feed.None && f.Kind != doc.Kind {
		return doc, errors.New("it is not in the feed's own format, so its entries would be sent again at the next fetch")
	}
	return doc, err
}

// patch returns the feed as it is after a fat ping of a given size. Unless the ping holds the whole feed, its entries go
// before those of the stored copy, so that a subscriber who is several pings behind still gets them all.
func (fp *FatPings) patch(f cloud.Feed, pinged feed.Document, size int) (cloud.Body, error) {
	old, err := fp.store.Body(fp.runner.Context(), f.ID, func(size int) ([]byte, error) { return make([]byte, size), nil })
	if err != nil {
		return cloud.Body{}, fp.runner.StoreError(err)
	}
	var texts [][]byte
	inPing := make(map[uint64]bool, len(pinged.Entries))
	for _, e := range pinged.Entries {
		texts = append(texts, e.Raw)
		inPing[e.ID] = true
	}
	stored := feed.Scan(old.Bytes, old.ContentType)
	isWhole := len(pinged.Entries) >= len(stored.Entries) && slices.ContainsFunc(stored.Entries, func(e feed.Entry) bool { return inPing[e.ID] })
	for _, e := range stored.Entries {
		if isWhole || len(texts) >= max(maxPatchedEntries, len(stored.Entries)) || size > max(maxPatchedBytes, len(old.Bytes)) {
			break
		}
		if !inPing[e.ID] {
			texts = append(texts, e.Raw)
			size += len(e.Raw)
		}
	}
	if len(texts) > len(pinged.Entries) {
		pinged = pinged.WithNamespacesOf(stored) // the stored entries may use namespaces that the ping does not declare
	}
	var body cloud.Body
	body.Bytes, body.ContentType = pinged.WithEntries(texts)
	return body, nil
}

// keepLinks leaves a known feed's aliases and upstreams as its fetches found them, because a fat ping may leave its links out.
func keepLinks(c *cloud.Check) {
	if !c.Feed.HasBaseline() {
		return
	}
	c.Snapshot.AliasSum, c.Snapshot.AdvertSum = c.Feed.AliasSum, c.Feed.AdvertSum
	c.Aliases, c.Upstreams = nil, nil
}
