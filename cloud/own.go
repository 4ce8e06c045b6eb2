package cloud

import "strings"

// Where the feeds that the cloud makes itself are, under its public URL.
const (
	HostedPath = "/hosted/"
	TrackPath  = "/track"
)

// ownFeeds are the starts of the canonical URLs of the feeds that the cloud makes itself. Without a public URL both
// are empty.
type ownFeeds struct{ hosted, track string }

func newOwnFeeds(publicURL string) ownFeeds {
	base, err := ParseURL(publicURL)
	if err != nil {
		return ownFeeds{}
	}
	base = strings.TrimSuffix(base, "/")
	return ownFeeds{hosted: base + HostedPath, track: base + TrackPath}
}

// hostedName returns the name in the canonical URL of a hosted feed. As in the route, a query or a final slash may follow.
func (o ownFeeds) hostedName(url string) (name string, ok bool) {
	if name, ok = strings.CutPrefix(url, o.hosted); !ok || o.hosted == "" {
		return "", false
	}
	name, _, _ = strings.Cut(name, "?")
	return strings.TrimSuffix(name, "/"), true
}

// trackQuery returns what follows the "?", still escaped, in the canonical URL of a track feed.
func (o ownFeeds) trackQuery(url string) (rawQuery string, ok bool) {
	rest, ok := strings.CutPrefix(url, o.track)
	if !ok || o.track == "" || rest != "" && rest[0] != '?' {
		return "", false
	}
	return strings.TrimPrefix(rest, "?"), true
}

// Owns reports whether the cloud itself makes the feed at a canonical URL. Such a feed is served whatever the address
// guard and Config.Topics say, is read from the store and never fetched, and has no upstream and no second looks.
func (c *Cloud) Owns(url string) bool {
	_, hosted := c.own.hostedName(url)
	_, track := c.own.trackQuery(url)
	return hosted || track
}

// readOwn returns the Bytes and ContentType of a feed that the cloud owns. Its error holds a *Failure, or is Busy.
func (c *Cloud) readOwn(url string) (Body, error) {
	if name, ok := c.own.hostedName(url); ok {
		s, _, err := c.readHosted(c.life, name)
		return s.Body, err
	}
	return Body{}, &Failure{Cause: CauseStatus, Status: statusNotFound, Detail: "this cloud has no such feed"}
}
