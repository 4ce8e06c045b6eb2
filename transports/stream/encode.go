package stream

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/eventlog"
	"rsscloud/discovery/entry"
)

// An encodingKind is one way to encode an event.
type encodingKind uint8

const (
	asJSON        encodingKind = iota // the JSON object, without entries
	asJSONEntries                     // the end of the JSON object, from its entries on
	asAtom
)

// An encodingKey holds everything on which an encoding depends.
type encodingKey struct {
	id      int64
	edition int64
	spelled string
	matched string
	onlyNew bool
	kind    encodingKind
}

// An encoding is an event as it is sent. Streams share it, so it is never changed.
type encoding struct {
	parts [][]byte // one piece of JSON, or one Atom feed for each entry
	lost  bool     // the event's entries were not kept
}

// An event is what /poll, /events and /ws send of a change.
type event struct {
	ID   int64     `json:"id,string"`
	URL  string    `json:"url"`
	Time time.Time `json:"time"`
}

// encode returns an encoding of an event, which is made once for all clients.
func (h *Handler) encode(e cloud.Event, kind encodingKind) (encoding, error) {
	// The field that this kind does not use is cleared, so that more clients share the result.
	if kind == asJSON {
		e.Matched, e.OnlyNew = "", false
	} else {
		e.Spelled = ""
	}
	key := encodingKey{id: e.ID, edition: h.core.Contents.Edition(e.URL), spelled: e.Spelled, matched: e.Matched, onlyNew: e.OnlyNew, kind: kind}
	return h.encodings.Get(key, func() (encoding, int, error) {
		enc, err := h.newEncoding(e, kind)
		if err != nil {
			return encoding{}, 0, err
		}
		size := len(e.Matched)
		for _, part := range enc.parts {
			size += cap(part)
		}
		return enc, size, nil
	})
}

func (h *Handler) newEncoding(e cloud.Event, kind encodingKind) (encoding, error) {
	if kind == asJSON {
		object := marshal(event{ID: e.ID, URL: cmp.Or(e.Spelled, e.URL), Time: e.At.UTC().Truncate(time.Second)})
		return encoding{parts: [][]byte{object}}, nil
	}
	feed, err := h.core.Contents.Entries(e)
	if err != nil {
		return encoding{}, err
	}
	if feed == nil {
		return encoding{lost: true}, nil
	}
	feed = eventlog.SelectEntries(&e, feed)
	if kind == asAtom {
		return encoding{parts: encodeAtom(*feed)}, nil
	}
	entries := append([]entry.Entry{}, feed.Entries...) // never nil, which would be encoded as null
	end := slices.Concat([]byte(`,"entries":`), marshal(entries), []byte("}"))
	return encoding{parts: [][]byte{end}}, nil
}

// marshal returns one line of JSON, without a newline. It leaves the & in URLs and the tags in entries as they are.
func marshal(v any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic(err) // every type that this package sends can be encoded
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// eventJSON returns an event's JSON object in two pieces. The second piece holds the entries, if the client wants
// them, and is shared by all clients however they spell the feed's URL.
func (s *stream) eventJSON(e cloud.Event) (start, end []byte, err error) {
	plain, err := s.encode(e, asJSON)
	if err != nil {
		return nil, nil, err
	}
	start = plain.parts[0]
	if !s.entries {
		return start, nil, nil
	}
	entries, err := s.encode(e, asJSONEntries)
	if err != nil || entries.lost {
		return start, nil, err
	}
	return start[:len(start)-len("}")], entries.parts[0], nil
}
