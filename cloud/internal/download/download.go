// Package download brings a whole feed or page into memory, within the limits for its origin and the budget for bodies.
package download

import (
	"runtime"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/bodybuf"
	"rsscloud/cloud/internal/fetchlimit"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery"
)

// A Download is a whole response in memory. Its Buffer must be released.
type Download struct {
	*cloud.Response
	Buffer *bodybuf.Buffer // nil after a 304
	Cut    bool            // the buffer holds only the start of the body
	AsOf   time.Time       // when the origin made this copy
}

// Source returns the download in the form that package discovery reads.
func (d Download) Source() discovery.Source {
	return discovery.Source{URL: d.URL, ContentType: d.ContentType, Links: d.Links, Robots: d.Robots, Body: d.Buffer.Bytes}
}

// A Downloader makes downloads. Its errors are a *cloud.Failure, a fetchlimit.OriginBusyError, or a fault of the cloud.
type Downloader struct {
	runner  *work.Runner
	fetcher cloud.Fetcher
	limiter *fetchlimit.Limiter
	budget  *bodybuf.Budget
}

// New returns a Downloader.
func New(runner *work.Runner, fetcher cloud.Fetcher, limiter *fetchlimit.Limiter, budget *bodybuf.Budget) *Downloader {
	return &Downloader{runner, fetcher, limiter, budget}
}

// Whole is the limit of a download that must not be cut short. A body that is larger than the largest feed then fails.
const Whole = 1 << 62

// Fetch downloads a fresh copy of a URL, and cuts it short after limit bytes.
func (l *Downloader) Fetch(url string, limit int64, purpose fetchlimit.Purpose) (d Download, err error) {
	ctx := l.runner.Context()
	err = l.limiter.Do(ctx, cloud.HostOf(url), purpose, func(reserved bool) error {
		asked := l.runner.Now()
		res, err := l.fetcher.Fetch(ctx, url)
		if err != nil {
			return err
		}
		d, err = l.readBody(res, asked, limit, reserved)
		return err
	})
	return d, err
}

// Poll downloads a feed on behalf of so many readers, unless the validators show that it has not changed.
func (l *Downloader) Poll(url string, validators cloud.Validators, readers int) (d Download, err error) {
	ctx := l.runner.Context()
	err = l.limiter.Do(ctx, cloud.HostOf(url), fetchlimit.Purpose{Followed: true, Poll: true}, func(bool) error {
		asked := l.runner.Now()
		res, err := l.fetcher.Poll(ctx, url, validators, readers)
		if err != nil {
			return err
		}
		if res.Status == cloud.StatusNotModified {
			d.Response = res
			return nil
		}
		d, err = l.readBody(res, asked, Whole, false)
		return err
	})
	return d, err
}

// readBody reads and closes the body of a response.
func (l *Downloader) readBody(res *cloud.Response, asked time.Time, limit int64, followed bool) (Download, error) {
	defer res.Body.Close()
	whole := limit >= l.budget.MaxFeed()
	limit = min(limit, l.budget.MaxFeed())
	if whole && res.Length > limit {
		return Download{}, l.budget.TooLarge()
	}
	buffer, cut, err := l.budget.Read(l.runner.Context(), res.Body, res.Length, limit, followed)
	if err != nil {
		return Download{}, err
	}
	if whole && cut {
		l.budget.Release(buffer)
		return Download{}, l.budget.TooLarge()
	}
	return Download{Response: res, Buffer: buffer, Cut: cut, AsOf: asked.Add(-res.Age)}, nil
}

// ReadLocal is Fetch for a feed that the cloud has itself. Anyone can ping a hosted feed under any number of query
// strings, so reading one waits for the same limits as a fetch.
func (l *Downloader) ReadLocal(url string, limit int64, purpose fetchlimit.Purpose, read func() (cloud.Body, error)) (d Download, err error) {
	err = l.limiter.Do(l.runner.Context(), cloud.HostOf(url), purpose, func(bool) error {
		body, err := read()
		if err != nil {
			return err
		}
		cut := int64(len(body.Bytes)) > limit
		if cut {
			body.Bytes = body.Bytes[:limit]
		}
		d, err = l.FromBody(url, body)
		d.Cut = cut
		return err
	})
	return d, err
}

// FromBody makes a download from a copy of a body that is already in memory.
func (l *Downloader) FromBody(url string, body cloud.Body) (Download, error) {
	buffer, err := l.budget.Reserve(l.runner.Context(), len(body.Bytes))
	if err != nil {
		return Download{}, cloud.ErrStopping
	}
	// One long copy could not be preempted, and would hold up other goroutines.
	const piece = 256 << 10
	for at := 0; at < len(body.Bytes); at += piece {
		copy(buffer.Bytes[at:], body.Bytes[at:min(at+piece, len(body.Bytes))])
		runtime.Gosched()
	}
	return Download{Response: &cloud.Response{URL: url, ContentType: body.ContentType}, Buffer: buffer, AsOf: l.runner.Now()}, nil
}

// Release frees a download's buffer, if it still has one.
func (l *Downloader) Release(d Download) { l.budget.Release(d.Buffer) }
