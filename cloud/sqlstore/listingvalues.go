package sqlstore

// A listing says whether a feed may be shown in public. It is stored in feeds.listed, and copied to events.listed.
// The values rise from the most hidden to the most public, and queries compare them in that order.
type listing int8

const (
	listingQuery    listing = -2 // The feed is a track query's, which is never shown.
	listingWithheld listing = -1 // The operator has unlisted the feed.
	listingNone     listing = 0  // No page links to the feed, so it is shown only if the cloud lists all feeds.
	listingLinked   listing = 1  // A page links to the feed.
)
