package memory

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// A Memory is stored in pages, so that a change to a large feed rewrites little. Each page holds up to recordsPerPage
// records, and the first starts with largestCopy and freshTokens. A record is its fields in a fixed order, little-endian,
// and then its id's length in two bytes and its id.
const (
	recordsPerPage = 128
	headerSize     = 8
	recordSize     = 3*8 + recordWords*4 + 1 + 2
	recordWords    = 16
	usualID        = 48 // bytes
)

var order = binary.LittleEndian

// A Page is one part of a stored Memory.
type Page struct {
	Number int
	Bytes  []byte
}

// Changes are what must be stored to bring a stored Memory up to date.
type Changes struct {
	Pages []Page // replace those with their numbers
	// Unless Count is zero, the pages from this number on must be deleted.
	Count int
}

// words returns the record's fields of four bytes, in the order in which they are stored.
func (r *record) words() [recordWords]*uint32 {
	return [...]*uint32{
		&r.guidPath, &r.linkPath, &r.page, &r.title, &r.text, &r.published, (*uint32)(&r.updated), &r.look, &r.files, &r.tokens,
		(*uint32)(&r.firstSeen), (*uint32)(&r.left), (*uint32)(&r.earlierSeen), &r.earlier[0], &r.earlier[1], &r.earlier[2],
	}
}

// Load reads a Memory from its pages, in order. It forgets the rest of a page that is damaged.
func Load(pages [][]byte) *Memory {
	m := &Memory{loaded: pages}
	size := 0
	for _, page := range pages {
		size += len(page)
	}
	m.records = make([]record, 0, min(size/recordSize, len(pages)*recordsPerPage)+8) // There is room for a few new ones.
	for number, page := range pages {
		if number == 0 && len(page) >= headerSize {
			m.largestCopy = order.Uint32(page)
			m.freshTokens = seconds(order.Uint32(page[4:]))
			page = page[headerSize:]
		}
		m.loadRecords(page)
	}
	return m
}

func (m *Memory) loadRecords(page []byte) {
	text := string(page) // The ids share this one copy.
	for at := 0; at+recordSize <= len(page); {
		fields := page[at : at+recordSize]
		idStart := at + recordSize
		at = idStart + int(order.Uint16(fields[recordSize-2:]))
		if at > len(page) {
			return
		}
		r := record{id: text[idStart:at], digest: order.Uint64(fields), tokenChanged: fields[recordSize-3] == 1}
		r.guid = order.Uint64(fields[8:])
		r.link = order.Uint64(fields[16:])
		for i, word := range r.words() {
			*word = order.Uint32(fields[24+4*i:])
		}
		m.records = append(m.records, r)
	}
}

func (r *record) appendTo(page []byte) []byte {
	page = order.AppendUint64(page, r.digest)
	page = order.AppendUint64(page, r.guid)
	page = order.AppendUint64(page, r.link)
	for _, word := range r.words() {
		page = order.AppendUint32(page, *word)
	}
	var flags byte
	if r.tokenChanged {
		flags = 1
	}
	page = append(page, flags)
	page = order.AppendUint16(page, uint16(len(r.id))) //nolint:gosec // It is at most maxID.
	return append(page, r.id...)
}

// Changes returns the pages that differ from those that were loaded. If whole is set, it relies on nothing that is stored.
func (m *Memory) Changes(whole bool) (c Changes) {
	count := max(1, (len(m.records)+recordsPerPage-1)/recordsPerPage)
	if whole || count < len(m.loaded) {
		c.Count = count
	}
	var page []byte
	for number := range count {
		page = slices.Grow(page[:0], headerSize+min(len(m.records), recordsPerPage)*(recordSize+usualID))
		if number == 0 {
			page = order.AppendUint32(page, m.largestCopy)
			page = order.AppendUint32(page, uint32(m.freshTokens))
		}
		for i := number * recordsPerPage; i < min(len(m.records), (number+1)*recordsPerPage); i++ {
			page = m.records[i].appendTo(page)
		}
		if whole || number >= len(m.loaded) || !bytes.Equal(page, m.loaded[number]) {
			c.Pages = append(c.Pages, Page{Number: number, Bytes: page})
			page = nil
		}
	}
	return c
}
