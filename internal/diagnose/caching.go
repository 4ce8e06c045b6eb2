package diagnose

import (
	"context"
	"net/http"
	"time"
)

// tolerableDelay is how long a cache may hold a feed before the finding is a warning.
const tolerableDelay = time.Minute

// checkCaching looks for a cache that would still serve the old feed to a cloud that was pinged, or to the readers
// whom the cloud then tells.
func (d *diagnosis) checkCaching(ctx context.Context) {
	revalidate := headerFix("Cache-Control: no-cache")
	revalidate.Where += " (or purge the cache before each ping)"
	// This request has the headers that a cloud sends.
	fresh, err := d.Client.Fetch(ctx, d.feed.URL, http.Header{"Cache-Control": {"no-cache"}, "Pragma": {"no-cache"}})
	freshness := d.feed.Freshness()
	switch {
	case err != nil:
		d.add(Warning, Caching, nil, "A second request, for a fresh copy, failed: %v.", err)
	case !sameEntries(fresh, d.feed.Resource):
		d.add(Warning, Caching, revalidate, "A request for a fresh copy got other entries than a plain one, so readers may be served an old feed.")
	case fresh.Age() > tolerableDelay:
		d.add(Warning, Caching, revalidate, "A cache served a copy %v old though asked for a fresh one, so clouds and hubs will see new posts late.", fresh.Age())
	case freshness > tolerableDelay:
		d.add(Warning, Caching, revalidate, "Caches may keep it for %v, and so delay new posts by that long.", freshness)
	default:
		d.add(OK, Caching, nil, "Its headers show no caching that would delay a post by over a minute.")
	}
}
