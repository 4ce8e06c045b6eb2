package cloud

import "time"

// Listing says whether a feed belongs in public lists and in the firehose. The numbers are stored, and the store's
// queries rely on their order.
type Listing int8

// The listings.
const (
	ListingQuery    Listing = -2 // it is a track query's feed, which is never public
	ListingWithheld Listing = -1 // the operator has unlisted it
	ListingNone     Listing = 0  // no public page is known to link to it
	ListingLinked   Listing = 1  // a public page links to it
)

// LeastPublicListing returns the lowest Listing that can be public. listAll is the operator's --list-all.
func LeastPublicListing(listAll bool) Listing {
	if listAll {
		return ListingNone
	}
	return ListingLinked
}

// IsPublic reports whether a feed with this listing may be shown in public under a canonical URL. Every public list
// asks here. A URL with a login is never public, even if a page links to it.
func (l Listing) IsPublic(url string, listAll bool) bool {
	return l >= LeastPublicListing(listAll) && !HasLogin(url)
}

const (
	// LateListing is how long before its feed was listed a change may have come, and still reach the firehose.
	LateListing = time.Hour
	// RootListingLife is how long the result of a search of a host's home page holds.
	RootListingLife = 24 * time.Hour
)

// A Weblog is a site, as a weblog ping names it.
type Weblog struct {
	Name string `json:"name"`
	Site string `json:"site"`
}

// A WeblogChange is a weblog whose change a check confirmed.
type WeblogChange struct {
	Weblog
	Feed    string
	Listing Listing // ListingLinked only if it is this weblog's own page that links to the feed
	At      time.Time
}
