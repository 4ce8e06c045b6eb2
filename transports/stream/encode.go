package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/discovery/entry"
)

// A form is one way to encode an event.
type form uint8

const (
	asJSON        form = iota
	asJSONEntries      // the end of the object, from its entries on
	asAtom
)

type encodingKey struct {
	id, edition int64
	spelled     string
	matched     string
	form        form
}

// An encoding is an event as it is sent. It is shared, and never changed.
type encoding struct {
	parts [][]byte // one piece of JSON, or one Atom feed for each entry
	lost  bool     // its entries were not kept
}

// An event is what /poll, /events and /ws send of a change.
type event struct {
	ID   int64     `json:"id,string"`
	URL  string    `json:"url"`
	Time time.Time `json:"time"`
}

// encode returns an event in a form, which is made once for all clients.
func (h *Handler) encode(e cloud.Event, f form) (encoding, error) {
	if f != asJSON {
		e.Spelled = "" // no other form shows it
	} else {
		e.Matched = ""
	}
	return h.encodings.Get(encodingKey{e.ID, h.core.Contents.Edition(e.URL), e.Spelled, e.Matched, f}, func() (enc encoding, size int, err error) {
		var feed *entry.Feed
		if f != asJSON {
			if feed, err = h.core.Contents.Entries(e); err != nil {
				return enc, 0, err
			}
			feed, enc.lost = eventlog.SelectEntries(&e, feed), feed == nil
		}
		switch {
		case f == asJSON:
			enc.parts = [][]byte{marshal(event{ID: e.ID, URL: cmp.Or(e.Spelled, e.URL), Time: e.At.UTC().Truncate(time.Second)})}
		case enc.lost:
		case f == asJSONEntries:
			enc.parts = [][]byte{slices.Concat([]byte(`,"entries":`), marshal(append([]entry.Entry{}, feed.Entries...)), []byte("}"))}
		default:
			enc.parts = encodeAtom(*feed)
		}
		size = len(e.Matched)
		for _, part := range enc.parts {
			size += cap(part)
		}
		return enc, size, nil
	})
}

// marshal writes one line, without its end. It leaves the & in URLs and the tags in entries as they are.
func marshal(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // our types hold nothing that JSON lacks
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// json returns an event's JSON object in two pieces. The second is the same however the feed is spelled.
func (s *stream) json(e cloud.Event) (start, end []byte, err error) {
	plain, err := s.encode(e, asJSON)
	if err != nil {
		return nil, nil, err
	}
	if start = plain.parts[0]; !s.entries {
		return start, nil, nil
	}
	entries, err := s.encode(e, asJSONEntries)
	if err != nil || entries.lost {
		return start, nil, err
	}
	return start[:len(start)-len("}")], entries.parts[0], nil
}

// writeSize is how much is gathered for one write, and so about what a stalled client holds in memory.
const writeSize = 64 << 10

var parcels = sync.Pool{New: func() any { return new(parcel) }}

// writeBatch sends the notice of a loss, if there was one, and then each event as frame writes it.
func (s *stream) writeBatch(b eventlog.Batch, missed string, frame func(*parcel, cloud.Event) error) error {
	if len(b.Events) == 0 && !b.Missed {
		return nil
	}
	out := parcels.Get().(*parcel)
	defer func() {
		if out.reset(); cap(out.last) <= 4*writeSize {
			parcels.Put(out)
		}
	}()
	if b.Missed {
		out.text(missed)
	}
	for _, e := range b.Events {
		if out.size >= writeSize {
			if err := cmp.Or(s.stopping(), out.send(&s.link)); err != nil {
				return err
			}
			out.reset()
		}
		if err := frame(out, e); err != nil {
			return err
		}
	}
	return out.send(&s.link)
}
