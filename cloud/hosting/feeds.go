// Package hosting serves publishers who give the cloud their content: hosted feeds, and branded hubs with their fat pings.
package hosting

import (
	"bytes"
	"context"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/admit"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery/feed"
	"rsscloud/internal/memo"
)

const (
	servedBytes = 32 << 20 // of memory for hosted feeds that are ready to send
	pageSize    = 100
)

// FeedStore keeps hosted feeds. No sweep deletes any.
type FeedStore interface {
	// Hosted returns a hosted feed, which has no Name if there is none.
	Hosted(ctx context.Context, name string) (cloud.HostedFeed, error)
	// HostedFeeds returns up to limit of them whose names come after the given one, in order.
	HostedFeeds(ctx context.Context, after string, limit int) ([]cloud.HostedFeed, error)
	// HostedBytes returns cloud.ErrOvertaken if the feed has been replaced or deleted since it was read.
	HostedBytes(ctx context.Context, h cloud.HostedFeed) ([]byte, error)
	// DeleteHosted deletes a hosted feed, and unlists it.
	DeleteHosted(ctx context.Context, name string) (found bool, err error)
}

// Feeds reads hosted feeds.
type Feeds struct {
	runner    *work.Runner
	store     FeedStore
	own       admit.OwnFeeds
	cloudTags []string
	served    *memo.Memo[string, served] // by upload
}

// A served feed is an upload with the cloud's links in it. They are added when it is read, so they are never out of date.
type served struct {
	cloud.Body
	tag string
}

// NewFeeds returns the Feeds in a store. cloudTags are the elements that name this cloud in a feed.
func NewFeeds(runner *work.Runner, store FeedStore, own admit.OwnFeeds, cloudTags []string) *Feeds {
	return &Feeds{runner, store, own, cloudTags, memo.New[string, served](servedBytes)}
}

func notHostedError() error {
	const text = "this cloud hosts no feed of that name"
	return &cloud.Error{Code: cloud.NotFound, Message: text, Err: &cloud.Failure{Cause: cloud.CauseStatus, Status: cloud.StatusNotFound, Detail: text}}
}

// URL returns where the hosted feed of a name is served.
func (fs *Feeds) URL(name string) string { return fs.own.HostedURL(name) }

// Links returns the links that the hosted feed of a name is served with.
func (fs *Feeds) Links(name string) feed.Links {
	base := fs.own.BaseURL()
	return feed.Links{Self: fs.URL(name), Hub: base + "/websub", Cloud: base + "/pleaseNotify", CloudTags: fs.cloudTags}
}

func (fs *Feeds) withLinks(name string, doc feed.Document) cloud.Body {
	body := cloud.Body{Kind: doc.Kind}
	body.Bytes, body.ContentType = doc.WithLinks(fs.Links(name))
	return body
}

// List returns a page of the hosted feeds whose names come after the given one, and the name to go on from, if any.
func (fs *Feeds) List(ctx context.Context, after string) (feeds []cloud.HostedFeed, next string, err error) {
	if after != "" && !cloud.IsHostedName(after) {
		return nil, "", cloud.Errorf(cloud.Invalid, "from must be the next of an earlier answer")
	}
	feeds, err = fs.store.HostedFeeds(ctx, after, pageSize+1)
	if len(feeds) > pageSize {
		feeds = feeds[:pageSize]
		next = feeds[pageSize-1].Name
	}
	return feeds, next, fs.runner.StoreError(err)
}

// Copy returns a hosted feed as it is served. Its Body is shared, and must not be changed.
func (fs *Feeds) Copy(ctx context.Context, name string) (cloud.Copy, error) {
	s, _, err := fs.read(ctx, name)
	return cloud.Copy{Body: s.Bytes, ContentType: s.ContentType, Tag: s.tag, Changed: s.At}, err
}

// Body is Copy for a check.
func (fs *Feeds) Body(ctx context.Context, name string) (cloud.Body, error) {
	s, _, err := fs.read(ctx, name)
	return s.Body, err
}

// CurrentBody returns the body and version of the hosted feed at a URL. ok is false for any other URL. It is false too for
// a URL under which the feed has had no upload, because the feed's version at that URL is not tied to these bytes.
func (fs *Feeds) CurrentBody(ctx context.Context, url string) (body cloud.Body, ok bool, err error) {
	name, ok := fs.own.HostedName(url)
	if !ok {
		return cloud.Body{}, false, nil
	}
	s, h, err := fs.read(ctx, name)
	if err != nil || h.URL != url {
		return cloud.Body{}, false, err
	}
	return s.Body, true, nil
}

func (fs *Feeds) read(ctx context.Context, name string) (served, cloud.HostedFeed, error) {
	if !cloud.IsHostedName(name) {
		return served{}, cloud.HostedFeed{}, notHostedError()
	}
	failedUpload := ""
	for {
		h, err := fs.store.Hosted(ctx, name)
		if err != nil {
			return served{}, h, fs.runner.StoreError(err)
		}
		if h.Name == "" {
			return served{}, h, notHostedError()
		}
		s, err := fs.served.Get(h.Upload, func() (served, int, error) { return fs.prepare(ctx, h) })
		// An upload can be replaced while it is read. If the same one fails twice, it is damaged.
		if err == nil || h.Upload == failedUpload {
			s.At, s.Version = h.At, h.Version
			return s, h, fs.runner.StoreError(err)
		}
		failedUpload = h.Upload
	}
}

func (fs *Feeds) prepare(ctx context.Context, h cloud.HostedFeed) (s served, size int, err error) {
	uploaded, err := fs.store.HostedBytes(ctx, h)
	if err != nil {
		return served{}, 0, err
	}
	body := fs.withLinks(h.Name, feed.Scan(uploaded, h.ContentType))
	return served{body, cloud.ETag(bytes.NewReader(body.Bytes))}, cap(body.Bytes), nil
}
