package cloud

import (
	"fmt"
	"time"

	"rsscloud/discovery/entry"
)

const statusOK = 200

// Render writes a feed in one of Superfeedr's formats.
func Render(format Protocol, f *entry.Feed, status entry.Status) (body []byte, contentType string) {
	body = make([]byte, 0, 512+f.Size()*9/8)
	if format == SuperfeedrJSON {
		return entry.AppendSuperfeedrJSON(body, f, status), "application/json; charset=utf-8"
	}
	return entry.AppendSuperfeedrAtom(body, f, status), "application/atom+xml; charset=utf-8"
}

// deliveryStatus tells of the fetch that found a notification's entries.
func deliveryStatus(topic string, fetched time.Time, entries, left int) entry.Status {
	s := entry.Status{Feed: topic, Code: statusOK, LastFetch: fetched, LastParse: fetched, Message: fmt.Sprint("entries: ", entries)}
	if left > 0 {
		s.Message += fmt.Sprintf("; left out, as past the limit of %d MiB: %d", entry.MaxSize>>20, left)
	}
	return s
}
