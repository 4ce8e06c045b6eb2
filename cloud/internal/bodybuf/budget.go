// Package bodybuf holds the bodies of feeds within one budget of memory, and in scratch files when that is used up.
package bodybuf

import (
	"context"
	"math/bits"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"

	"rsscloud/cloud"
)

const (
	// SmallBody is the size up to which a body counts as small.
	SmallBody      = 1 << 20
	downloadBudget = 16 << 20
	smallBudget    = 32 << 20
	// retainedBudget is how much of smallBudget may be held for peers, who can take minutes to read a body.
	retainedBudget = 24 << 20
	// scratchFeeds bounds the disk space for downloads, and again for spilled bodies, at this many of the largest feeds.
	scratchFeeds = 32
)

// A Budget is the memory for bodies. It has three parts, so that neither slow downloads nor large feeds can keep small
// feeds waiting. A download that outgrows its part goes to disk, and comes back into one of the other two parts once it
// is complete and its size is known.
type Budget struct {
	downloads, small, large *semaphore.Weighted
	retained                *semaphore.Weighted // the share of small that is held for peers

	maxFeed    int64
	scratchDir string
	// Each download on disk takes one of diskDownloads. Those of feeds that nobody follows may take only half.
	diskDownloads, unfollowed *semaphore.Weighted
	spillFile                 spillFile

	free [21]sync.Pool // of small buffers, by the power of two of their size
}

// New returns a Budget for feeds of up to maxFeed bytes.
func New(maxFeed int64, scratchDir string) *Budget {
	return &Budget{
		downloads:     semaphore.NewWeighted(downloadBudget),
		small:         semaphore.NewWeighted(smallBudget),
		large:         semaphore.NewWeighted(maxFeed),
		retained:      semaphore.NewWeighted(retainedBudget),
		maxFeed:       maxFeed,
		scratchDir:    scratchDir,
		diskDownloads: semaphore.NewWeighted(scratchFeeds),
		unfollowed:    semaphore.NewWeighted(scratchFeeds / 2),
		spillFile:     spillFile{dir: scratchDir, limit: scratchFeeds * maxFeed},
	}
}

// MaxFeed returns the size of the largest feed.
func (m *Budget) MaxFeed() int64 { return m.maxFeed }

// TooLarge returns the failure of a feed that is larger than MaxFeed.
func (m *Budget) TooLarge() *cloud.Failure {
	return cloud.Failf(cloud.CauseTooLarge, "it is larger than the cloud's limit of %d bytes, unpacked (--max-feed)", m.maxFeed)
}

// A Buffer is bytes that count against the budget until they are released.
type Buffer struct {
	Bytes    []byte
	part     *semaphore.Weighted
	retained bool
}

// sizeClass returns the power of two of the smallest buffer that holds a size.
func sizeClass(size int) int { return bits.Len(uint(max(size, 4096) - 1)) }

// smallBuffer returns an empty buffer, for which the caller has acquired room in a part of the budget.
func (m *Budget) smallBuffer(class int, part *semaphore.Weighted) *Buffer {
	b, ok := m.free[class].Get().(*Buffer)
	if !ok {
		b = &Buffer{Bytes: make([]byte, 0, 1<<class)}
	}
	*b = Buffer{Bytes: b.Bytes[:0], part: part}
	return b
}

// Reserve waits for room for a whole body, and returns a buffer of its size.
func (m *Budget) Reserve(ctx context.Context, size int) (*Buffer, error) {
	if size > SmallBody {
		if err := m.large.Acquire(ctx, min(int64(size), m.maxFeed)); err != nil {
			return nil, err
		}
		return &Buffer{Bytes: make([]byte, size), part: m.large}, nil
	}
	class := sizeClass(size)
	if err := m.small.Acquire(ctx, 1<<class); err != nil {
		return nil, err
	}
	b := m.smallBuffer(class, m.small)
	b.Bytes = b.Bytes[:size]
	return b, nil
}

// Retain lets a buffer stay in memory for as long as peers take to read it, or reports that there is no room for that.
// Peers never get the parts for downloads and large feeds, nor all of the third, so checks go on however slow they are.
func (m *Budget) Retain(b *Buffer) bool {
	size := int64(cap(b.Bytes))
	if b.part == m.large || !m.retained.TryAcquire(size) {
		return false
	}
	if b.part == m.downloads {
		if !m.small.TryAcquire(size) {
			m.retained.Release(size)
			return false
		}
		m.downloads.Release(size)
		b.part = m.small
	}
	b.retained = true
	return true
}

// Release ends all use of a buffer, which may be nil.
func (m *Budget) Release(b *Buffer) {
	if b == nil {
		return
	}
	size := cap(b.Bytes)
	if b.retained {
		m.retained.Release(int64(size))
	}
	if b.part != m.large {
		b.part.Release(int64(size))
		m.free[sizeClass(size)].Put(b)
		return
	}
	// The collection is forced, because at its own pace the collector would let the heap reach several times the budget.
	b.Bytes = nil
	if size > 4*SmallBody {
		runtime.GC()
	}
	m.large.Release(min(int64(size), m.maxFeed))
}
