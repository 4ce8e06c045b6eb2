package cloud

import (
	"cmp"
	"context"
	"fmt"

	"rsscloud/discovery/entry"
)

const statusOK = 200

// Render writes a feed in one of Superfeedr's formats.
func Render(format Protocol, f *entry.Feed, status entry.Status) (body []byte, contentType string) {
	if format == SuperfeedrJSON {
		return entry.AppendSuperfeedrJSON(nil, f, status), "application/json; charset=utf-8"
	}
	return entry.AppendSuperfeedrAtom(nil, f, status), "application/atom+xml; charset=utf-8"
}

// Status tells how a feed is fetched. It names the feed as topic spells it.
func (c *Cloud) Status(ctx context.Context, topic string) (entry.Status, error) {
	url, err := c.feedURL(topic)
	if err != nil {
		return entry.Status{}, Errorf(Invalid, "topic %v", err)
	}
	w, err := c.Watch(ctx, url)
	last := w.LastFetch
	s := entry.Status{Feed: topic, Code: last.Status, Message: last.Detail, LastFetch: last.At, NextFetch: w.Next, Period: w.Period}
	if last.Outcome != NotRead {
		s.Code, s.Message, s.LastParse = cmp.Or(s.Code, statusOK), string(last.Outcome), last.At
	}
	return s, err
}

// deliveryStatus is the Status that goes with a notification, from which some entries may have been left out.
func (c *Cloud) deliveryStatus(topic string, left int) (entry.Status, error) {
	s, err := c.Status(c.life, topic)
	if left > 0 {
		s.Message += fmt.Sprintf("; %d entries are left out, as past the limit of %d MiB", left, entry.MaxSize>>20)
	}
	return s, err
}
