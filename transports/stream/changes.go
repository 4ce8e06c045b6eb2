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

	"github.com/zeebo/xxh3"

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
	defer s.close() // only now, so that a reader who is slow to take the reply counts against the limits
	var b eventlog.Batch
	if q.Since == nil {
		b, err = s.follower.Latest(h.life, latestChanges)
	} else {
		b, err = s.gather()
	}
	if err != nil {
		return err
	}
	items := h.items(b)
	header := w.Header()
	header.Set("Content-Type", "application/rss+xml; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	// The tag is weak because it leaves out the cursor, which other feeds' changes move.
	header.Set("ETag", fmt.Sprintf(`W/"%x"`, xxh3.HashString(items)))
	switch {
	case q.Since != nil:
		header.Set("Cache-Control", "no-store")
		header.Del("ETag")
	case q.Firehose:
		header.Set("Cache-Control", "public, max-age=10")
	default:
		header.Set("Cache-Control", "private, max-age=10")
	}
	s.link.attach(w, call.Request) // which lets a stop cut the reply short
	http.ServeContent(w, call.Request, "", time.Time{}, strings.NewReader(h.channel(q, b.Cursor)+items+"</channel>\n</rss>\n"))
	return nil
}

func (h *Handler) channel(q eventlog.Query, cursor int64) string {
	next := url.Values{"url": q.URLs, "since": {strconv.FormatInt(cursor, 10)}}
	if q.List != "" {
		next.Set("list", q.List)
	}
	if q.Track != nil {
		p := q.Track.Parameters()
		if next.Set("track", p.Terms); p.Within != "" {
			next["lat"], next["lon"], next["within"] = []string{p.Lat}, []string{p.Lon}, []string{p.Within}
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

// items tells of a loss in an item too, since that is all that a feed reader shows.
func (h *Handler) items(b eventlog.Batch) string {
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
