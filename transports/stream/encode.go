package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"sync"
	"time"

	"rsscloud/cloud"
	"rsscloud/discovery/entry"
)

// A form is one way to encode an event.
type form uint8

const (
	asJSON form = iota
	asJSONWithEntries
	asAtom
)

type encodingKey struct {
	id      int64
	spelled string
	form    form
}

// An encoding is an event as it is sent. It is shared, and never changed.
type encoding struct {
	parts [][]byte // one JSON object, or one Atom feed for each entry
	lost  bool     // its entries were not kept
}

// An event is what /poll, /events and /ws send of a change.
type event struct {
	ID      int64         `json:"id,string"`
	URL     string        `json:"url"`
	Time    time.Time     `json:"time"`
	Entries []entry.Entry `json:"entries,omitzero"`
}

// encode returns an event in a form, which is made once for all clients.
func (h *Handler) encode(e cloud.Event, f form) (encoding, error) {
	if f == asAtom {
		e.Spelled = "" // Atom does not show it
	}
	return h.encodings.Get(encodingKey{e.ID, e.Spelled, f}, func() (enc encoding, size int, err error) {
		var feed *entry.Feed
		if f != asJSON {
			if feed, err = h.cloud.Entries(e); err != nil {
				return enc, 0, err
			}
			enc.lost = feed == nil
		}
		if f != asAtom {
			enc.parts = [][]byte{encodeJSON(e, feed)}
		} else if feed != nil {
			enc.parts = encodeAtom(*feed)
		}
		for _, part := range enc.parts {
			size += cap(part)
		}
		return enc, size, nil
	})
}

func encodeJSON(e cloud.Event, feed *entry.Feed) []byte {
	out := event{ID: e.ID, URL: cmp.Or(e.Spelled, e.URL), Time: e.At.UTC().Truncate(time.Second)}
	if feed != nil {
		out.Entries = append([]entry.Entry{}, feed.Entries...)
	}
	return marshal(out)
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

// json returns an event's JSON object.
func (s *stream) json(e cloud.Event) ([]byte, error) {
	f := asJSON
	if s.entries {
		f = asJSONWithEntries
	}
	enc, err := s.encode(e, f)
	if err != nil {
		return nil, err
	}
	return enc.parts[0], nil
}

// writeSize is how much is gathered for one write, and so about what a stalled client holds in memory.
const writeSize = 64 << 10

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// writeBatch sends the notice of a loss, if there was one, and then each event as frame writes it.
func (s *stream) writeBatch(b cloud.Batch, missed string, frame func(*bytes.Buffer, cloud.Event) error) error {
	if len(b.Events) == 0 && !b.Missed {
		return nil
	}
	out := buffers.Get().(*bytes.Buffer)
	defer func() {
		if out.Reset(); out.Cap() <= 4*writeSize {
			buffers.Put(out)
		}
	}()
	if b.Missed {
		out.WriteString(missed)
	}
	for _, e := range b.Events {
		if out.Len() >= writeSize {
			if err := cmp.Or(s.stopping(), s.link.write(out.Bytes())); err != nil {
				return err
			}
			out.Reset()
		}
		if err := frame(out, e); err != nil {
			return err
		}
	}
	return s.link.write(out.Bytes())
}
