package content

import (
	"bytes"
	"context"
	"strings"

	"rsscloud/cloud"
	"rsscloud/discovery/feed"
)

// notFeedError quotes the feed's warnings, which name the feeds that a page links to.
func notFeedError(f *cloud.Feed) error {
	clauses := append([]string{"that URL is no feed, and the cloud serves copies of feeds only"}, f.Warnings...)
	return cloud.Errorf(cloud.NotFound, "%s", strings.Join(clauses, "; "))
}

// Copy calls use with the present version of a wanted feed, which is valid until use returns.
func (c *Cache) Copy(ctx context.Context, url string, use func(cloud.Copy)) error {
	f, err := c.readableFeed(ctx, url)
	if err != nil {
		return err
	}
	if c.rules.IsTrack(f.URL) {
		return cloud.Errorf(cloud.NotFound, "that is a track query, which has no origin to spare; GET its own URL")
	}
	return c.withContent(ctx, f, func(ct *Content) error {
		use(cloud.Copy{Body: ct.body.Bytes, Spilled: ct.spilledBody(), ContentType: ct.body.ContentType, Tag: ct.etag(), Changed: ct.body.At})
		return nil
	})
}

func (ct *Content) etag() string {
	ct.tagOnce.Do(func() {
		if ct.spilled != nil {
			ct.tag = cloud.ETag(ct.spilled.Reader())
		} else {
			ct.tag = cloud.ETag(bytes.NewReader(ct.body.Bytes))
		}
	})
	return ct.tag
}

// readableFeed returns a feed whose content may be given to anyone who knows its URL.
func (c *Cache) readableFeed(ctx context.Context, url string) (cloud.Feed, error) {
	f, err := c.rules.KnownFeed(ctx, url)
	if err != nil {
		return f, err
	}
	if err := c.rules.Permits(f.URL); err != nil { // its host may have been blocked since it became known
		return f, err
	}
	switch {
	case !f.Wanted:
		return f, cloud.Errorf(cloud.NotFound, "nobody subscribes to that feed, so the cloud keeps no copy")
	case f.HasBaseline() && f.Kind == feed.None:
		return f, notFeedError(&f)
	}
	// From now on the body is stored with each change, so the crowd of readers that follows a notification costs no fetch.
	if until := c.runner.Now().Add(c.retention); f.BodyUntil.Before(until) {
		return f, c.runner.StoreError(c.store.KeepBody(ctx, f.ID, until.Add(cloud.RenewalGrace)))
	}
	return f, nil
}

// withContent calls use with the present content, if that is a feed.
func (c *Cache) withContent(ctx context.Context, f cloud.Feed, use func(*Content) error) error {
	ct := c.Pin(f.ID, f.URL, f.Version)
	defer ct.Unpin()
	if err := ct.wait(ctx); err != nil {
		return err
	}
	if ct.body.Kind == feed.None {
		return notFeedError(&f)
	}
	return use(ct)
}
