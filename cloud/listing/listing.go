// Package listing finds out whether a feed is public, by searching its site's pages for a link to it. It also lists the
// weblogs that have changed.
package listing

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/check"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/fetchlimit"
	"rsscloud/cloud/internal/work"
	"rsscloud/internal/distinct"
)

const (
	// searchLife is how long a search of a page for a feed holds, before a weblog ping can have it repeated.
	searchLife = time.Hour
	// rootSearchDelay keeps the search of a home page out of the way of the call that made the feed known.
	rootSearchDelay  = 2 * time.Second
	searchTries      = 4
	maxWeblogChanges = 50_000
)

// Store is what this package needs of the store.
type Store interface {
	Feed(ctx context.Context, url string) (cloud.Feed, error)
	// ListingTime returns when the page was last searched for a link to the feed.
	ListingTime(ctx context.Context, feedID int64, page string) (time.Time, error)
	// RecordListing saves whether the page links to the feed. A feed is listed while any page does.
	RecordListing(ctx context.Context, feedID int64, page string, listed bool, now time.Time) error
	// WeblogChanges returns the weblogs that have changed since a time, newest first. It leaves out those whose Listing
	// can't be public.
	WeblogChanges(ctx context.Context, since time.Time, listAll bool, limit int) ([]cloud.WeblogChange, error)
}

// An EventLog is told when a listing changes what the firehose carries.
type EventLog interface {
	Appended()
	Invalidate()
}

// Config is what a Service needs.
type Config struct {
	Runner  *work.Runner
	Tasks   work.Tasks
	Store   Store
	Rules   *admit.Rules
	Pages   *Pages
	Log     EventLog
	ListAll bool
}

// A Service searches pages for links to feeds. It is a check.Annotator and a check.Observer.
type Service struct {
	runner  *work.Runner
	store   Store
	rules   *admit.Rules
	pages   *Pages
	log     EventLog
	listAll bool
	queue   *work.Queue
}

// New returns a Service.
func New(cfg Config) *Service {
	s := &Service{runner: cfg.Runner, store: cfg.Store, rules: cfg.Rules, pages: cfg.Pages, log: cfg.Log, listAll: cfg.ListAll}
	s.queue = cfg.Tasks.NewQueue(cloud.TaskListing, 64, s.run)
	return s
}

// A search asks whether a page links to a feed. It is the data of a TaskListing.
type search struct {
	Feed     string `json:"feed"`
	Page     string `json:"page"`
	Failures int    `json:"failures,omitempty"`
}

func (s search) task(due time.Time) cloud.Task {
	key := s.Page + " " + s.Feed
	if len(key) > cloud.MaxSharedKey {
		key = fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
	}
	return cloud.Task{Kind: cloud.TaskListing, Key: key, Data: work.Encode(s), Due: due}
}

// Annotate adds to a check the weblog that its ping named, and the searches that decide whether the feed is listed.
func (s *Service) Annotate(draft *check.Draft) {
	url, now := draft.Feed.URL, draft.Record.At
	if named := draft.Ping.Weblog; named != nil {
		draft.Weblog = &cloud.Weblog{Name: named.Name, Site: s.siteToSearch(named.Site, url)}
	}
	if s.listAll {
		return
	}
	if draft.Weblog != nil {
		draft.PutTasks = append(draft.PutTasks, search{Feed: url, Page: draft.Weblog.Site}.task(now))
	}
	if now.Sub(draft.Feed.ListingTime).Abs() <= cloud.RootListingLife {
		return
	}
	draft.ListingTime = now
	root := cloud.RootOf(url)
	if !s.rules.Owns(url) && (draft.Weblog == nil || draft.Weblog.Site != root) {
		draft.PutTasks = append(draft.PutTasks, search{Feed: url, Page: root}.task(now.Add(rootSearchDelay)))
	}
}

// siteToSearch returns the site that a ping named, or else the home page of the feed's host. A feed can't make itself
// public, and under --topics a ping can't have the pages of other hosts fetched.
func (s *Service) siteToSearch(site, feedURL string) string {
	sameHost := cloud.Twin(cloud.RootOf(site)) == cloud.Twin(cloud.RootOf(feedURL))
	if site == feedURL || !s.rules.Serves(site) && !sameHost {
		return cloud.RootOf(feedURL)
	}
	return site
}

// Committed starts the search of a weblog's page at once.
func (s *Service) Committed(draft *check.Draft, _ *cloud.FanOut) {
	if draft.Weblog != nil {
		s.queue.Wake()
	}
}

func (s *Service) run(t cloud.Task) {
	wanted, ok := work.Decode[search](s.queue, t)
	if !ok {
		return
	}
	err := s.searchPage(s.runner.Context(), wanted)
	if busy, ok := errors.AsType[fetchlimit.OriginBusyError](err); ok {
		s.queue.PutBack(t, s.runner.Now().Add(busy.RetryAfter))
		return
	}
	wanted.Failures++
	if err == nil || wanted.Failures >= searchTries {
		s.queue.Drop(t)
		return
	}
	t.Data = work.Encode(wanted)
	s.queue.PutBack(t, s.runner.Now().Add(work.Backoff(4+2*wanted.Failures)))
}

func (s *Service) searchPage(ctx context.Context, wanted search) error {
	f, err := s.store.Feed(ctx, wanted.Feed)
	if err != nil || f.ID == 0 {
		return err
	}
	last, err := s.store.ListingTime(ctx, f.ID, wanted.Page)
	if err != nil || s.runner.Now().Sub(last).Abs() < searchLife {
		return err
	}
	links, err := s.pages.PublicLinks(wanted.Page)
	if err != nil {
		return err
	}
	listed := links[wanted.Feed]
	err = s.store.RecordListing(ctx, f.ID, wanted.Page, listed, s.runner.Now())
	switch {
	case listed:
		s.log.Appended() // the store repeats the feed's latest changes for the firehose
	case f.Listing == cloud.ListingLinked:
		s.log.Invalidate()
	}
	return err
}

// WeblogChanges returns the public weblogs that have changed lately, newest first and each once.
func (s *Service) WeblogChanges(ctx context.Context, within time.Duration) ([]cloud.WeblogChange, error) {
	changes, err := s.store.WeblogChanges(ctx, s.runner.Now().Add(-within), s.listAll, maxWeblogChanges)
	if err != nil {
		return nil, s.runner.StoreError(err)
	}
	changes = slices.DeleteFunc(changes, func(w cloud.WeblogChange) bool {
		return !w.Listing.IsPublic(w.Feed, s.listAll) || !w.Listing.IsPublic(w.Site, s.listAll)
	})
	return distinct.By(changes, func(w cloud.WeblogChange) string { return w.Site }), nil
}
