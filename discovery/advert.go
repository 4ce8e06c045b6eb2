package discovery

import (
	"cmp"

	"rsscloud/discovery/feed"
)

// An Advert is what a page or a feed advertises. Its URLs are absolute, and http or https.
type Advert struct {
	Kind   feed.Kind
	Clouds []Cloud  // in order of preference: source:cloud, then <cloud>
	Hubs   []string // in the source's order, without repeats
	Self   string   // the rel=self link, or "" if there is none
	Topic  string   // what to subscribe to at a hub: Self, or else the source's URL
	Feeds  []string // the feeds that a page advertises, in order
}

// Discover returns what s advertises. Hub and self links in the Link headers take precedence over those in the body,
// as WebSub section 4 requires.
func Discover(s Source) Advert {
	return AdvertOf(s, feed.Scan(s.Body, s.ContentType))
}

// AdvertOf is Discover for a source that has already been scanned into doc. It reads s.Body only if doc is not a feed.
func AdvertOf(s Source, doc feed.Document) Advert {
	advert := Advert{Kind: doc.Kind}
	base := baseOf(s)

	var selves []string
	switch {
	case doc.Kind != feed.None:
		tags := doc.Tags()
		advert.Clouds = cloudsOf(tags, base)
		advert.Hubs = base.resolveRefs(tags.Hubs)
		selves = base.resolveRefs(tags.Selves)
	case isHTML(s):
		page := readHTML(s)
		advert.Feeds = page.linkURLs(link.isFeed)
		advert.Hubs = page.headLinkURLs("hub")
		selves = page.headLinkURLs("self")
	}

	if inHeaders := headerLinkURLs(s.Links, "hub", base); inHeaders != nil {
		advert.Hubs = inHeaders
	}
	if inHeaders := headerLinkURLs(s.Links, "self", base); inHeaders != nil {
		selves = inHeaders
	}
	if len(selves) > 0 {
		advert.Self = selves[0]
	}
	advert.Topic = cmp.Or(advert.Self, s.URL)
	return advert
}
