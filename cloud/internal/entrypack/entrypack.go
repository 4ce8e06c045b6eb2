// Package entrypack is the format in which a change's entries, and a feed's entry digests, are stored.
//
// A packed entry is its ID and its digest in eight bytes each, its length in four, and then its text. A batch starts
// with the feed's shell (all that is not an entry) in the same form, with the feed's kind in place of a digest.
package entrypack

import (
	"encoding/binary"
	"slices"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

const headSize = 20

// Overhead is about how many bytes normalising adds to an entry, however small.
const Overhead = 256

// Digests returns the entries' digests, in eight bytes each.
func Digests(entries []feed.Entry) []byte {
	digests := make([]byte, 0, 8*len(entries))
	for _, e := range entries {
		digests = binary.BigEndian.AppendUint64(digests, e.Digest)
	}
	return digests
}

// DigestSet reads what Digests returns.
func DigestSet(digests []byte) map[uint64]bool {
	set := make(map[uint64]bool, len(digests)/8)
	for digest := range slices.Chunk(digests, 8) {
		set[binary.BigEndian.Uint64(digest)] = true
	}
	return set
}

// PackNew returns a batch of the entries whose digests are not known. If there are none, it is empty but not nil.
func PackNew(doc feed.Document, known map[uint64]bool) []byte {
	packed := []byte{}
	for _, e := range doc.Entries {
		if known[e.Digest] {
			continue
		}
		if len(packed) == 0 {
			packed = PackShell(doc.Kind, entry.Shell(doc))
		}
		packed = AppendEntry(packed, e)
	}
	return packed
}

// PackShell returns the start of a batch.
func PackShell(kind feed.Kind, shell []byte) []byte {
	return AppendEntry(nil, feed.Entry{Digest: uint64(kind), Raw: shell})
}

// AppendEntry packs one entry.
func AppendEntry(packed []byte, e feed.Entry) []byte {
	packed = binary.BigEndian.AppendUint64(packed, e.ID)
	packed = binary.BigEndian.AppendUint64(packed, e.Digest)
	packed = binary.BigEndian.AppendUint32(packed, uint32(len(e.Raw)))
	return append(packed, e.Raw...)
}

// NextEntry unpacks the first entry, and returns the bytes that follow it.
func NextEntry(packed []byte) (e feed.Entry, rest []byte) {
	end := min(len(packed), headSize+int(binary.BigEndian.Uint32(packed[16:])))
	e = feed.Entry{ID: binary.BigEndian.Uint64(packed), Digest: binary.BigEndian.Uint64(packed[8:]), Raw: packed[headSize:end]}
	return e, packed[end:]
}

// A Batch is some entries of one version of a feed, with the shell in which they are read.
type Batch struct {
	Kind    feed.Kind
	Shell   []byte
	Entries []feed.Entry
}

// Unpack reads a batch. The result shares memory with packed.
func Unpack(packed []byte) Batch {
	var all []feed.Entry
	for len(packed) >= headSize {
		var e feed.Entry
		e, packed = NextEntry(packed)
		all = append(all, e)
	}
	if len(all) == 0 {
		return Batch{}
	}
	return Batch{Kind: feed.Kind(all[0].Digest), Shell: all[0].Raw, Entries: all[1:]}
}

// Texts returns the entries' texts.
func (b Batch) Texts() [][]byte {
	texts := make([][]byte, len(b.Entries))
	for i, e := range b.Entries {
		texts[i] = e.Raw
	}
	return texts
}
