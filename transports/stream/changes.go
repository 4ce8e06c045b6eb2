package stream

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/transports/internal/inbound"
	"rsscloud/transports/internal/xmltree"
)

const latestChanges = 200

// Changes serves an RSS feed of the latest changes, or of those after a cursor.
func (h *Handler) Changes(w http.ResponseWriter, call inbound.Call) error {
	q, _, err := readCursorQuery(call)
	if err != nil {
		return err
	}
	q.Entries = false
	s, err := h.follow(call.Request, q)
	if err != nil {
		return err
	}
	defer s.close() // after the reply is sent, so that a slow reader counts against the limits
	var b eventlog.Batch
	if q.Since == nil {
		b, err = s.follower.Latest(h.runCtx, latestChanges)
	} else {
		b, err = s.readBatches()
	}
	if err != nil {
		return err
	}
	items := rssItems(b)
	header := w.Header()
	header.Set("Content-Type", "application/rss+xml; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	if q.Since != nil {
		header.Set("Cache-Control", "no-store")
	} else {
		allowCaching(header, items, q.Firehose)
	}
	s.conn.useResponseWriter(w, call.Request) // so that closing the handler can cut the reply short
	document := h.rssHead(q, b.Cursor) + items + "</channel>\n</rss>\n"
	http.ServeContent(w, call.Request, "", time.Time{}, strings.NewReader(document))
	return nil
}

// allowCaching sets the headers that let a feed with these items be cached. Shared caches may keep only a public one.
func allowCaching(header http.Header, items string, public bool) {
	// The tag is weak because it leaves out the cursor, which other feeds' changes move.
	header.Set("ETag", `W/"`+cloud.ETag(strings.NewReader(items))+`"`)
	if public {
		header.Set("Cache-Control", "public, max-age=10")
	} else {
		header.Set("Cache-Control", "private, max-age=10")
	}
}

// rssHead returns the feed up to its first item. It links to the changes after cursor that match the same query.
func (h *Handler) rssHead(q eventlog.Query, cursor int64) string {
	next := url.Values{"url": q.URLs, "since": {strconv.FormatInt(cursor, 10)}}
	if q.List != "" {
		next.Set("list", q.List)
	}
	if q.Track != nil {
		p := q.Track.Parameters()
		next.Set("track", p.Terms)
		if p.Within != "" {
			next.Set("lat", p.Lat)
			next.Set("lon", p.Lon)
			next.Set("within", p.Within)
		}
	}
	base := h.publicURL
	if q.Hub != nil {
		base = q.Hub.URL
	}
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<rss version="2.0" xmlns:atom="http://www.w3.org/2005/Atom">
<channel>
<title>Changed feeds</title>
<link>%[1]s/</link>
<description>The feeds that changed lately, newest first.</description>
<atom:link rel="next" href="%[1]s/changes.rss?%[2]s"/>
`, xmltree.Escape(base), xmltree.Escape(next.Encode()))
}

// rssItems returns an item for each event, newest first. It reports a loss in an item too, because items are all
// that a feed reader shows.
func rssItems(b eventlog.Batch) string {
	var out strings.Builder
	for _, e := range slices.Backward(b.Events) {
		link := cmp.Or(e.Spelled, e.URL)
		fmt.Fprintf(&out, `<item><title>%s</title><link>%s</link><guid isPermaLink="false">%d</guid><pubDate>%s</pubDate></item>`+"\n",
			xmltree.Escape(cmp.Or(e.Title, link)), xmltree.Escape(link), e.ID, e.At.UTC().Format(http.TimeFormat))
	}
	if b.Missed {
		fmt.Fprintf(&out, `<item><title>Some changes were missed: check every feed</title><category>missed</category>`+
			`<guid isPermaLink="false">missed-%d</guid></item>`+"\n", b.Cursor)
	}
	return out.String()
}
