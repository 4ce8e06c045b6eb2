package feed

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
)

// scanJSON reads a JSON Feed (https://www.jsonfeed.org/version/1.1/). If the JSON is broken, it keeps what comes before
// the fault.
func scanJSON(text []byte) Document {
	if !bytes.Contains(text, []byte("jsonfeed.org")) { // Other JSON is not worth parsing.
		return Document{}
	}
	d := Document{text: text}
	isWhole := eachMember(text, d.readMember)
	if d.Kind == None {
		return Document{}
	}
	d.CutShort = !isWhole
	d.Title = strings.TrimSpace(d.Title)
	d.Site = strings.TrimSpace(d.Site)
	d.Self = strings.TrimSpace(d.Self)
	return d
}

// readMember reads the value of one of a JSON Feed's top-level members.
func (d *Document) readMember(key string, dec *json.Decoder) error {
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
		return d.readItems(dec)
	default:
		return skipValue(dec)
	}
}

func (d *Document) readItems(dec *json.Decoder) error {
	keyEnd := dec.InputOffset()
	if err := eachValue(dec, d.readItem); err != nil {
		return err
	}
	d.layout.jsonItems = span{int(keyEnd), int(dec.InputOffset())}
	return nil
}

func (d *Document) readItem(dec *json.Decoder) error {
	if len(d.Entries) == MaxEntries {
		return skipValue(dec)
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
	raw := d.decodedSince(from, dec)
	if bytes.HasPrefix(raw, []byte("{")) { // A null decodes without an error, but is not an item.
		digest := xxh3.Hash(raw)
		d.addEntry(Entry{Digest: digest, FullDigest: digest, Raw: raw}, []byte(item.ID))
	}
	return nil
}

// decodedSince returns the text that dec has read since the given offset, without the comma and white space before it.
func (d *Document) decodedSince(offset int64, dec *json.Decoder) []byte {
	return bytes.TrimLeft(d.text[offset:dec.InputOffset()], ","+whitespace)
}

// An itemID is a JSON string. Any other value is taken as its source text, as JSON Feed asks of readers.
type itemID string

func (id *itemID) UnmarshalJSON(value []byte) error {
	if err := json.Unmarshal(value, (*string)(id)); err != nil {
		*id = itemID(value)
	}
	return nil
}

// A jsonHub is one of a JSON Feed's hubs.
type jsonHub struct {
	Type string `json:"type"`
	URL  string `json:"url"`
}

// withoutItems returns a JSON Feed's text with an empty list of items. The items are nearly all of a feed, so this
// saves a caller that wants only the other members from parsing them again.
func (d Document) withoutItems() []byte {
	items := d.layout.jsonItems
	if items.end == 0 {
		return d.text
	}
	return slices.Concat(d.text[:items.start], []byte(":[]"), d.text[items.end:])
}

// replaceMembers returns a JSON Feed's text with newMembers in place of the members that have these keys, which must be
// in lower case. The new members come second, because the version should stay first.
func (d Document) replaceMembers(newMembers []byte, keys ...string) []byte {
	var members [][]byte
	from := int64(len("{"))
	eachMember(d.text, func(key string, dec *json.Decoder) error {
		if err := skipValue(dec); err != nil {
			return err
		}
		if !slices.Contains(keys, key) {
			members = append(members, d.decodedSince(from, dec))
		}
		from = dec.InputOffset()
		return nil
	})
	members = slices.Insert(members, min(1, len(members)), newMembers)
	return slices.Concat([]byte("{\n  "), bytes.Join(members, []byte(",\n  ")), []byte("\n}\n"))
}
