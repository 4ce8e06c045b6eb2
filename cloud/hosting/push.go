package hosting

import (
	"context"

	"rsscloud/cloud"
	"rsscloud/discovery/feed"
)

// NeedsPushes reports whether a feed had no entries when it was last fetched. Some topics never have any, and their
// entries exist only in what their hub pushes.
func (fp *FatPings) NeedsPushes(ctx context.Context, url string) (bool, error) {
	f, err := fp.rules.Feed(ctx, url)
	return err == nil && fp.needsPushes(f), err
}

func (fp *FatPings) needsPushes(f cloud.Feed) bool {
	return f.HasBaseline() && f.Kind != feed.None && len(f.EntryDigests) == 0 && fp.rules.Serves(f.URL)
}

// TakePush takes content that a feed's own hub has pushed as a fat ping, if the feed needs pushes. The caller must have
// verified the hub's signature. If TakePush reports false, the push brought no news and is only an ordinary ping.
func (fp *FatPings) TakePush(ctx context.Context, from cloud.Caller, url string, content []byte, contentType string) (bool, error) {
	f, err := fp.rules.Feed(ctx, url)
	if err != nil || !fp.needsPushes(f) {
		return false, err
	}
	doc, err := scanPing(f, content, contentType)
	if err != nil {
		fp.runner.Log.Warn("push ignored", "feed", cloud.Redact(url), "why", err)
		return false, nil
	}
	return fp.take(ctx, from, url, doc, len(content))
}
