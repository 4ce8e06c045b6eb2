// Package entrypack is the format in which a change's entries, and a feed's entry digests, are stored.
//
// A packed entry is its key and its digest in eight bytes each, the length of the rest in four, and then its text. If
// the top bit of the length is set, a label comes before the text: flags in one byte, when the entry was first seen in
// eight, its size in four, the length of its id in four, and the id. Data formats 1 and 2 stored no labels.
//
// A batch starts with the feed's shell (all that is not an entry) in the same form, with the feed's kind in place of a
// digest, and its final URL in place of an id.
package entrypack

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

const (
	headSize  = 20
	labelSize = 17 // without the id
	hasLabel  = 1 << 31
)

// The flags of a label.
const (
	flagEdited = 1 << iota
	flagCopied
)

// MaxBatch is the Size of the entries in one version of a feed, and in one notification. A larger entry goes alone.
// FreshRSS reads 3 MiB at most.
const MaxBatch = 2 << 20

// Overhead is about how many bytes normalising adds to an entry, however small.
const Overhead = 256

var order = binary.BigEndian

// Digests returns the entries' digests, in eight bytes each.
func Digests(entries []feed.Entry) []byte {
	digests := make([]byte, 0, 8*len(entries))
	for _, e := range entries {
		digests = order.AppendUint64(digests, e.Digest)
	}
	return digests
}

// DigestList reads what Digests returns.
func DigestList(digests []byte) []uint64 {
	list := make([]uint64, 0, len(digests)/8)
	for digest := range slices.Chunk(digests, 8) {
		list = append(list, order.Uint64(digest))
	}
	return list
}

// DigestSet is DigestList without the order.
func DigestSet(digests []byte) map[uint64]bool {
	set := make(map[uint64]bool, len(digests)/8)
	for _, digest := range DigestList(digests) {
		set[digest] = true
	}
	return set
}

// An Entry is an entry's text, with what was known of the entry when that was stored.
type Entry struct {
	Key   uint64 // is the same for every edit of the entry
	Label entry.Label
	Size  int // about how many bytes it takes in a notification
	Raw   []byte
}

// KeyOf returns the Key of the entry with an id.
func KeyOf(id string) uint64 { return xxh3.HashString(id) }

// PackHead returns the start of a batch. It does not hold the head's URL.
func PackHead(h entry.Head) []byte {
	return appendEntry(nil, Entry{Label: entry.Label{ID: h.FinalURL}, Raw: h.Shell}, uint64(h.Kind))
}

// AppendEntry packs one entry.
func AppendEntry(packed []byte, e Entry) []byte { return appendEntry(packed, e, 0) }

//nolint:gosec // The lengths are bounded by the size of a feed, and times are after 1970.
func appendEntry(packed []byte, e Entry, digest uint64) []byte {
	var flags byte
	if e.Label.Change == entry.Edited {
		flags |= flagEdited
	}
	if e.Label.Copied {
		flags |= flagCopied
	}
	length := labelSize + len(e.Label.ID) + len(e.Raw)
	packed = slices.Grow(packed, headSize+length)
	packed = order.AppendUint64(packed, e.Key)
	packed = order.AppendUint64(packed, digest)
	packed = order.AppendUint32(packed, hasLabel|uint32(length))
	packed = append(packed, flags)
	packed = order.AppendUint64(packed, uint64(max(e.Label.FirstSeen.Unix(), 0)))
	packed = order.AppendUint32(packed, uint32(e.Size))
	packed = order.AppendUint32(packed, uint32(len(e.Label.ID)))
	packed = append(packed, e.Label.ID...)
	return append(packed, e.Raw...)
}

// NextEntry unpacks the first entry, and returns the bytes that follow it. An entry without a label counts as new.
func NextEntry(packed []byte) (e Entry, rest []byte) {
	length := order.Uint32(packed[16:])
	end := min(len(packed), headSize+int(length&^hasLabel))
	e = Entry{Key: order.Uint64(packed), Label: entry.Label{Change: entry.New}, Raw: packed[headSize:end]}
	e.Size = len(e.Raw) + Overhead
	if length&hasLabel != 0 && len(e.Raw) >= labelSize {
		e.cutLabel()
	}
	return e, packed[end:]
}

// cutLabel reads the label at the start of Raw.
func (e *Entry) cutLabel() {
	label := e.Raw
	if label[0]&flagEdited != 0 {
		e.Label.Change = entry.Edited
	}
	e.Label.Copied = label[0]&flagCopied != 0
	if firstSeen := order.Uint64(label[1:]); firstSeen > 0 {
		e.Label.FirstSeen = time.Unix(int64(firstSeen), 0) //nolint:gosec // It was written from a time.
	}
	e.Size = int(order.Uint32(label[9:]))
	idEnd := min(len(label), labelSize+int(order.Uint32(label[13:])))
	e.Label.ID = string(label[labelSize:idEnd])
	e.Raw = label[idEnd:]
}

// A Batch is some entries of one version of a feed, with the head under which they are read.
type Batch struct {
	entry.Head
	Entries []Entry
}

// Unpack reads a batch of the feed at a URL. The result shares memory with packed.
func Unpack(url string, packed []byte) Batch {
	if len(packed) < headSize {
		return Batch{}
	}
	kind := feed.Kind(order.Uint64(packed[8:])) //nolint:gosec // It was written from a Kind.
	shell, rest := NextEntry(packed)
	b := Batch{Head: entry.Head{URL: url, FinalURL: shell.Label.ID, Kind: kind, Shell: shell.Raw}}
	for len(rest) >= headSize {
		var e Entry
		e, rest = NextEntry(rest)
		b.Entries = append(b.Entries, e)
	}
	return b
}

// Size returns the sum of the entries' sizes.
func (b Batch) Size() (size int) {
	for i := range b.Entries {
		size += b.Entries[i].Size
	}
	return size
}
