package admit

import (
	"strings"

	"rsscloud/cloud"
	"rsscloud/track"
)

// OwnFeeds knows the URLs of the feeds that the cloud makes itself: hosted feeds, and those of track queries. Such a
// feed is served whatever the address guard and --topics say. It is read from the store and never fetched, and has no
// upstream and no rechecks. The zero value owns no feeds.
type OwnFeeds struct {
	base, hosted, track string // canonical
}

// NewOwnFeeds returns the feeds under a public URL, which may be empty.
func NewOwnFeeds(publicURL string) OwnFeeds {
	base, err := cloud.ParseURL(publicURL)
	if err != nil {
		return OwnFeeds{}
	}
	base = strings.TrimSuffix(base, "/")
	return OwnFeeds{base: base, hosted: base + cloud.HostedPath, track: base + cloud.TrackPath}
}

// BaseURL returns the canonical public URL, without a final slash.
func (o OwnFeeds) BaseURL() string { return o.base }

// Owns reports whether the cloud itself makes the feed at a canonical URL.
func (o OwnFeeds) Owns(url string) bool {
	_, hosted := o.HostedName(url)
	return hosted || o.IsTrack(url)
}

// HostedURL returns where the hosted feed of a name is served.
func (o OwnFeeds) HostedURL(name string) string { return o.hosted + name }

// HostedName returns the name in the canonical URL of a hosted feed. As in the route, a query or a final slash may follow.
func (o OwnFeeds) HostedName(url string) (name string, ok bool) {
	name, ok = strings.CutPrefix(url, o.hosted)
	if !ok || o.hosted == "" {
		return "", false
	}
	name, _, _ = strings.Cut(name, "?")
	return strings.TrimSuffix(name, "/"), true
}

// TrackURL returns the canonical URL of a query's feed.
func (o OwnFeeds) TrackURL(q *track.Query) string { return o.track + "?" + q.Encode() }

// IsTrack reports whether a canonical URL is that of a query's feed.
func (o OwnFeeds) IsTrack(url string) bool {
	_, ok := o.rawQuery(url)
	return ok
}

// QueryAt returns the query whose feed is at a canonical URL, or nil if the URL is not a query's.
func (o OwnFeeds) QueryAt(url string) (*track.Query, error) {
	if raw, ok := o.rawQuery(url); ok {
		return track.Decode(raw)
	}
	return nil, nil
}

// rawQuery returns what follows the "?" in the URL of a query's feed, still escaped.
func (o OwnFeeds) rawQuery(url string) (raw string, ok bool) {
	rest, ok := strings.CutPrefix(url, o.track)
	if !ok || o.track == "" || rest != "" && rest[0] != '?' {
		return "", false
	}
	return strings.TrimPrefix(rest, "?"), true
}
