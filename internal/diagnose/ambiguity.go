package diagnose

import (
	"time"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

// checkCharset looks for a header and an XML declaration that name different encodings.
func (d *diagnosis) checkCharset() {
	warning := feed.CharsetWarning(d.feed.Body, d.feed.ContentType)
	if warning == "" || d.feed.Kind == feed.None {
		return
	}
	fix := headerFix("Content-Type: " + formats[d.feed.Kind].mediaType)
	fix.Where += " (or, if the header is right, correct the declaration)"
	d.add(Warning, TheFeed, fix, "Its text may be garbled, because %s.", warning)
}

// checkDates quotes the first date that is unreadable or ambiguous. One is enough, since the same code wrote them all.
func (d *diagnosis) checkDates() {
	doc := feed.Scan(d.feed.Body, d.feed.ContentType)
	head := entry.Head{URL: d.feed.URL, Kind: doc.Kind, Shell: entry.Shell(doc)}
	reader := entry.NewReader(head, time.Time{})
	for _, e := range doc.Entries {
		date := reader.Parse(e.Raw).BadDate
		if date == "" {
			continue
		}
		d.add(Warning, TheFeed, nil, "The date %.80q is unreadable or ambiguous, so readers get the time when its entry was first seen. "+
			"Write dates as in %q.", date, exampleDate(doc.Kind))
		return
	}
}

func exampleDate(kind feed.Kind) string {
	if kind == feed.RSS {
		return "Sun, 04 Oct 2026 12:00:00 +0200"
	}
	return "2026-10-04T12:00:00+02:00"
}
