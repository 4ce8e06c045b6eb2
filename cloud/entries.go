package cloud

import (
	"encoding/binary"
	"slices"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

func entryDigests(entries []feed.Entry) []byte {
	digests := make([]byte, 0, 8*len(entries))
	for _, e := range entries {
		digests = binary.BigEndian.AppendUint64(digests, e.Digest)
	}
	return digests
}

// packNewEntries returns the entries that are not among the known digests, each as its ID, digest, length and text.
// Before the first comes the feed's shell in the same form, with its kind for a digest. The result is never nil.
func packNewEntries(doc feed.Document, digests []byte) []byte {
	known := make(map[uint64]bool, len(digests)/8)
	for digest := range slices.Chunk(digests, 8) {
		known[binary.BigEndian.Uint64(digest)] = true
	}
	packed := []byte{}
	for _, e := range doc.Entries {
		if known[e.Digest] {
			continue
		}
		if len(packed) == 0 {
			packed = packEntry(packed, feed.Entry{Digest: uint64(doc.Kind), Raw: entry.Shell(doc)})
		}
		packed = packEntry(packed, e)
	}
	return packed
}

func packEntry(packed []byte, e feed.Entry) []byte {
	packed = binary.BigEndian.AppendUint64(packed, e.ID)
	packed = binary.BigEndian.AppendUint64(packed, e.Digest)
	packed = binary.BigEndian.AppendUint32(packed, uint32(len(e.Raw)))
	return append(packed, e.Raw...)
}

const packedHead = 20

func unpackEntry(packed []byte) (e feed.Entry, rest []byte) {
	end := min(len(packed), packedHead+int(binary.BigEndian.Uint32(packed[16:])))
	return feed.Entry{ID: binary.BigEndian.Uint64(packed), Digest: binary.BigEndian.Uint64(packed[8:]), Raw: packed[packedHead:end]}, packed[end:]
}

func unpackEntries(packed []byte) (kind feed.Kind, shell []byte, entries []feed.Entry) {
	for len(packed) >= packedHead {
		e, rest := unpackEntry(packed)
		entries, packed = append(entries, e), rest
	}
	if len(entries) == 0 {
		return feed.None, nil, nil
	}
	return feed.Kind(entries[0].Digest), entries[0].Raw, entries[1:]
}
