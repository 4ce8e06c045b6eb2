package cloud

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"

	"rsscloud/discovery"
)

const (
	// How long a search of a page stands: a host's root page, and the site that a weblog ping names.
	rootListingLife = 24 * time.Hour
	siteListingLife = time.Hour
	// listingDelay keeps the search of a root page out of the way of the call that made the feed known.
	listingDelay = 2 * time.Second
	listingTries = 4
	// LateListing is how long before its feed was listed a change may have come, and still reach the firehose.
	LateListing = time.Hour
	pageLife    = time.Minute
)

// A listing asks whether a page makes a feed public. It is the data of a TaskListing.
type listing struct {
	Feed     string `json:"feed"`
	Page     string `json:"page"`
	Failures int    `json:"failures,omitempty"`
}

func (l listing) task(due time.Time) Task {
	key := l.Page + " " + l.Feed
	if len(key) > maxSharedKey {
		key = fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	}
	return Task{Kind: TaskListing, Key: key, Data: encode(l), Due: due}
}

func rootOf(url string) string { return Origin(url) + "/" }

// noteListing adds to a check that could read its feed the searches that decide whether the feed is listed.
func (c *Cloud) noteListing(check *Check, req request) {
	if check.Snapshot == nil {
		return
	}
	url, now := check.Feed.URL, check.Record.At
	if req.Weblog != nil {
		check.Weblog = &Weblog{Name: req.Weblog.Name, Site: req.Weblog.Site}
		// A URL can't vouch for itself, and under Config.Topics a ping can't have other hosts' pages fetched.
		if site := req.Weblog.Site; site == url || !c.serves(site) && twin(rootOf(site)) != twin(rootOf(url)) {
			check.Weblog.Site = rootOf(url)
		}
	}
	if c.cfg.ListAll {
		return
	}
	if check.Weblog != nil {
		check.Put = append(check.Put, listing{Feed: url, Page: check.Weblog.Site}.task(now))
	}
	if now.Sub(check.Feed.ListingTime).Abs() > rootListingLife {
		check.ListingTime = now
		if !c.Owns(url) && (check.Weblog == nil || check.Weblog.Site != rootOf(url)) {
			check.Put = append(check.Put, listing{Feed: url, Page: rootOf(url)}.task(now.Add(listingDelay)))
		}
	}
}

func (c *Cloud) lookUpListing(t Task) {
	l, ok := decode[listing](c, t)
	if !ok {
		return
	}
	err := c.searchPage(l)
	if later, ok := errors.AsType[crowded](err); ok {
		c.putBack(t, c.Now().Add(time.Duration(later)))
	} else if l.Failures++; err != nil && l.Failures < listingTries {
		t.Data = encode(l)
		c.putBack(t, c.Now().Add(backoff(4+2*l.Failures)))
	} else {
		c.dropTask(t)
	}
}

func (c *Cloud) searchPage(l listing) error {
	f, err := c.store.Feed(c.life, l.Feed)
	if err != nil || f.ID == 0 {
		return err
	}
	last, err := c.store.ListingTime(c.life, f.ID, l.Page)
	if err != nil || c.Now().Sub(last).Abs() < siteListingLife {
		return err
	}
	p, err := c.page(l.Page)
	if err != nil {
		return err
	}
	err = c.store.RecordListing(c.life, f.ID, l.Page, p.lists[l.Feed], c.Now())
	if p.lists[l.Feed] {
		c.tail.appended()
	} else if f.Listed {
		c.tail.forget()
	}
	return err
}

// A page is the URLs that a web page makes public.
type page struct {
	lists map[string]bool
	read  time.Time
}

// pages spares a host one fetch of its root page for each of its feeds.
type pages struct{ *otter.Cache[string, page] }

func newPages() *pages {
	return &pages{otter.Must(&otter.Options[string, page]{
		MaximumWeight: 50_000,
		Weigher:       func(_ string, p page) uint32 { return uint32(4 + len(p.lists)) },
	})}
}

func (c *Cloud) page(url string) (page, error) {
	if hasLogin(url) {
		return page{}, nil // it is not public
	}
	if p, ok := c.pages.GetIfPresent(url); ok && c.Now().Sub(p.read).Abs() > pageLife {
		c.pages.Invalidate(url)
	}
	return c.pages.Get(c.life, url, otter.LoaderFunc[string, page](func(context.Context, string) (page, error) {
		p := page{read: c.Now()}
		d, err := c.fetch(url, smallBody-1, errand{})
		if err != nil {
			if f := AsFailure(err); f.Cause == CauseBlocked || f.Status/100 == 4 && f.Status != statusTooManyRequests {
				return p, nil // not there to be read, so it lists nothing
			}
			return p, err
		}
		defer c.memory.release(d.buffer)
		found := readPage(d)
		if found.NoIndex {
			return p, nil
		}
		p.lists = map[string]bool{rootOf(url): url == rootOf(url)}
		for _, link := range append(found.Links, found.Feeds...) {
			if link, err := ParseURL(link); err == nil {
				p.lists[link] = true
			}
		}
		return p, nil
	}))
}

func readPage(d download) discovery.Page {
	return discovery.ReadPage(discovery.Source{URL: d.URL, ContentType: d.ContentType, Links: d.Links, Robots: d.Robots, Body: d.buffer.bytes})
}
