package cloud

import (
	"encoding/binary"
	"slices"
	"sync"

	"rsscloud/discovery/entry"
	"rsscloud/discovery/feed"
)

// A subscriber that is further behind than this catches up in several notifications. FreshRSS reads 3 MiB at most.
const (
	maxDiff         = 2 << 20
	maxDiffVersions = 1000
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

func unpackEntries(packed []byte) (kind feed.Kind, shell []byte, entries []feed.Entry) {
	const head = 20
	for len(packed) >= head {
		end := min(len(packed), head+int(binary.BigEndian.Uint32(packed[16:])))
		entries = append(entries, feed.Entry{ID: binary.BigEndian.Uint64(packed), Digest: binary.BigEndian.Uint64(packed[8:]), Raw: packed[head:end]})
		packed = packed[end:]
	}
	if len(entries) == 0 {
		return feed.None, nil, nil
	}
	return feed.Kind(entries[0].Digest), entries[0].Raw, entries[1:]
}

// diffs are a content's PuSH 0.3 bodies, each built once, by the version that the subscriber has.
type diffs struct {
	mu    sync.Mutex
	doc   feed.Document
	since map[int64]Body
	bytes int
}

// diff returns the feed with only the entries that are new or changed since a version, newest first, whether or not
// they are still in the feed. Its Version is the one that it brings the subscriber to.
func (c *Cloud) diff(ct *content, has int64) (Body, error) {
	ds := &ct.diffs
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if body, ok := ds.since[has]; ok {
		return body, nil
	}
	if ds.since == nil {
		ds.doc, ds.since = feed.Scan(ct.body.Bytes, ct.body.ContentType), map[int64]Body{}
	}
	body := Body{Kind: ct.body.Kind, Version: has, At: ct.body.At}
	var versions [][]feed.Entry // oldest first
	gap := false
	for size := 0; body.Version < min(ct.body.Version, has+maxDiffVersions); body.Version++ {
		packed, err := c.store.Entries(c.life, ct.feedID, body.Version+1)
		if err != nil {
			return body, c.storeFailed(err)
		}
		if size += len(packed); size > maxDiff && body.Version > has {
			break
		}
		gap = gap || packed == nil
		_, _, entries := unpackEntries(packed)
		versions = append(versions, entries)
	}
	if gap {
		versions = append(versions, ds.doc.Entries) // too many is better than too few
	}
	var texts [][]byte
	later := map[uint64]bool{}
	for _, entries := range slices.Backward(versions) {
		for _, e := range entries {
			if !later[e.ID] {
				texts = append(texts, e.Raw)
			}
		}
		for _, e := range entries {
			later[e.ID] = true
		}
	}
	body.Bytes, body.ContentType = ds.doc.With(texts)
	if ds.bytes += len(body.Bytes); ds.bytes > 4*maxDiff {
		clear(ds.since)
		ds.bytes = len(body.Bytes)
	}
	ds.since[has] = body
	return body, nil
}
