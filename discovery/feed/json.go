package feed

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// scanJSON reads a JSON Feed (https://www.jsonfeed.org/version/1.1/). Of a broken one it keeps what precedes the fault.
func scanJSON(text []byte) Document {
	if !bytes.Contains(text, []byte("jsonfeed.org")) { // spares other JSON the parse
		return Document{}
	}
	d := Document{text: text}
	eachMember(text, func(key string, dec *json.Decoder) error {
		switch key {
		case "version":
			var version string
			err := dec.Decode(&version)
			if strings.Contains(version, "jsonfeed.org/version/") {
				d.Kind = JSON
			}
			return err
		case "title":
			return dec.Decode(&d.Title)
		case "home_page_url":
			return dec.Decode(&d.Site)
		case "feed_url":
			return dec.Decode(&d.Self)
		case "hubs":
			var hubs json.RawMessage
			err := dec.Decode(&hubs)
			d.AdvertSum = xxh3.Hash(hubs)
			return err
		case "items":
			key := dec.InputOffset()
			err := eachValue(dec, func() error { return d.readItem(dec) })
			if err == nil {
				d.layout.items = span{int(key), int(dec.InputOffset())}
			}
			return err
		default:
			return dec.Decode(&skipped{})
		}
	})
	if d.Kind == None {
		return Document{}
	}
	d.Title, d.Site, d.Self = strings.TrimSpace(d.Title), strings.TrimSpace(d.Site), strings.TrimSpace(d.Self)
	return d
}

// withoutItems spares those who want a JSON Feed's other members a second pass over nearly all of it.
func (d Document) withoutItems() []byte {
	items := d.layout.items
	if items.end == 0 {
		return d.text
	}
	return slices.Concat(d.text[:items.start], []byte(":[]"), d.text[items.end:])
}

func (d *Document) readItem(dec *json.Decoder) error {
	if len(d.Entries) == MaxEntries {
		return dec.Decode(&skipped{})
	}
	var item struct {
		ID  itemID `json:"id"`
		URL itemID `json:"url"`
	}
	from := dec.InputOffset()
	if err := dec.Decode(&item); err != nil {
		return err
	}
	if item.ID == "" {
		item.ID = item.URL
	}
	if raw := bytes.TrimLeft(d.text[from:dec.InputOffset()], ","+space); hasPrefix(raw, "{") {
		d.add(raw, []byte(item.ID), xxh3.Hash(raw))
	}
	return nil
}

// An itemID is a string, or another value taken as one, as JSON Feed asks of readers.
type itemID string

func (id *itemID) UnmarshalJSON(value []byte) error {
	if json.Unmarshal(value, (*string)(id)) != nil {
		*id = itemID(value)
	}
	return nil
}

// skipped reads a value and keeps nothing.
type skipped struct{}

func (*skipped) UnmarshalJSON([]byte) error { return nil }

// eachMember calls read for each member of the object in text, until the JSON breaks. read consumes the value.
func eachMember(text []byte, read func(key string, dec *json.Decoder) error) {
	dec := json.NewDecoder(bytes.NewReader(text))
	for _, err := dec.Token(); !fatal(err) && dec.More(); {
		var key json.Token
		if key, err = dec.Token(); err == nil {
			name, _ := key.(string)
			err = read(strings.ToLower(name), dec)
		}
	}
}

// eachValue calls read for each value of the array that comes next. read consumes the value.
func eachValue(dec *json.Decoder, read func() error) error {
	first, err := dec.Token()
	if first == json.Delim('{') {
		return errors.New("an object in place of an array")
	}
	if first != json.Delim('[') {
		return err
	}
	for dec.More() {
		if err = read(); fatal(err) {
			return err
		}
	}
	_, err = dec.Token()
	return err
}

// fatal reports whether err ends the reading. A value of the wrong type has been consumed, and does not.
func fatal(err error) bool {
	var wrongType *json.UnmarshalTypeError
	return err != nil && !errors.As(err, &wrongType)
}
