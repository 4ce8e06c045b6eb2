package discovery

import (
	"cmp"
	"slices"

	"rsscloud/discovery/feed"
)

// An Advert is what a page or a feed advertises. Its URLs are absolute, and http or https.
type Advert struct {
	Kind   feed.Kind
	Clouds []Cloud  // the preferred first: source:cloud, then <cloud>
	Hubs   []string // in order, not repeated
	Self   string   // "" if it names none
	Topic  string   // what to subscribe to at a hub: Self, or else the source's URL
	Feeds  []string // a page's feeds, in order
}

// Discover returns what s advertises. As WebSub section 4 orders, hubs and self in Link headers hide those in the body.
func Discover(s Source) Advert { return AdvertOf(s, feed.Scan(s.Body, s.ContentType)) }

// AdvertOf is Discover for a source that has been scanned already. Only a page needs its Body.
func AdvertOf(s Source, doc feed.Document) Advert {
	a, from := Advert{Kind: doc.Kind}, baseOf(s)
	var hubs, selves []string
	switch {
	case doc.Kind != feed.None:
		tags := doc.Tags()
		hubs, selves = from.resolveRefs(tags.Hubs), from.resolveRefs(tags.Selves)
		for _, url := range from.resolveRefs(tags.SourceClouds) {
			a.Clouds = append(a.Clouds, Cloud{URL: url, Protocol: REST})
		}
		for _, tag := range tags.Clouds {
			a.Clouds = append(a.Clouds, cloudOf(tag))
		}
	case isHTML(s):
		page := readHTML(s)
		hubs, selves = page.headTargets("hub"), page.headTargets("self")
		a.Feeds = page.targets(link.isFeed)
	}
	if a.Hubs = from.headerTargets(s.Links, "hub"); a.Hubs == nil {
		a.Hubs = hubs
	}
	a.Self = cmp.Or(slices.Concat(from.headerTargets(s.Links, "self"), selves)...)
	a.Topic = cmp.Or(a.Self, s.URL)
	return a
}

func (b base) resolveRefs(refs []feed.Ref) []string {
	var urls []string
	for _, ref := range refs {
		inner := b
		for _, xmlBase := range ref.Bases {
			inner = inner.under(xmlBase)
		}
		urls = append(urls, inner.resolve(ref.URL))
	}
	return distinct(urls)
}

func (b base) headerTargets(headers []string, rel string) []string {
	var urls []string
	for target := range headerLinks(headers, rel) {
		urls = append(urls, b.resolve(target))
	}
	return distinct(urls)
}

// headTargets ignores the body, where a visitor's comment could name a hub of its own (WebSub section 8.1).
func (d *htmlDocument) headTargets(rel string) []string {
	return d.targets(func(l link) bool { return l.inHead && feed.HasRel(l.rel, rel) })
}
