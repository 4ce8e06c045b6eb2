package listing

import (
	"context"
	"time"

	"github.com/maypok86/otter/v2"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/bodybuf"
	"rsscloud/cloud/internal/download"
	"rsscloud/cloud/internal/fetchlimit"
	"rsscloud/cloud/internal/work"
	"rsscloud/discovery"
)

const pageLife = time.Minute

// Pages reads web pages for their links. It remembers each for a minute, so that a host's home page is not fetched once for
// each of its feeds.
type Pages struct {
	runner     *work.Runner
	downloader *download.Downloader
	cache      *otter.Cache[string, page]
}

type page struct {
	links map[string]bool
	read  time.Time
}

// NewPages returns Pages that remember nothing yet.
func NewPages(runner *work.Runner, downloader *download.Downloader) *Pages {
	return &Pages{runner, downloader, otter.Must(&otter.Options[string, page]{
		MaximumWeight: 50_000,
		Weigher:       func(_ string, p page) uint32 { return uint32(4 + len(p.links)) },
	})}
}

// PublicLinks returns the canonical URLs that a page makes public. The result is shared, and must not be changed.
func (p *Pages) PublicLinks(url string) (map[string]bool, error) {
	if cloud.HasLogin(url) {
		return nil, nil // the page itself is not public
	}
	if known, ok := p.cache.GetIfPresent(url); ok && p.runner.Now().Sub(known.read).Abs() > pageLife {
		p.cache.Invalidate(url)
	}
	found, err := p.cache.Get(p.runner.Context(), url, otter.LoaderFunc[string, page](p.read))
	return found.links, err
}

func (p *Pages) read(_ context.Context, url string) (page, error) {
	result := page{read: p.runner.Now()}
	d, err := p.downloader.Fetch(url, bodybuf.SmallBody-1, fetchlimit.Purpose{})
	if err != nil {
		f := cloud.AsFailure(err)
		if f.Cause == cloud.CauseBlocked || f.Status/100 == 4 && f.Status != cloud.StatusTooManyRequests {
			return result, nil // the page is not there to be read, so it makes nothing public
		}
		return result, err
	}
	defer p.downloader.Release(d)
	parsed := discovery.ReadPage(d.Source())
	if parsed.NoIndex {
		return result, nil
	}
	result.links = map[string]bool{}
	if url == cloud.RootOf(url) {
		result.links[url] = true // a feed that is its host's home page is public
	}
	for _, link := range append(parsed.Links, parsed.Feeds...) {
		if canonical, err := cloud.ParseURL(link); err == nil {
			result.links[canonical] = true
		}
	}
	return result, nil
}
