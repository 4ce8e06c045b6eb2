package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	smallBody      = 1 << 20
	downloadBudget = 16 << 20
	smallBudget    = 32 << 20
	// lentBudget is how much of smallBudget peers may hold while they take their time. More goes on the shelf.
	lentBudget = 24 << 20
	// spools bounds the disk that downloads take, at this many times the largest feed.
	spools = 32
)

// memory is the one budget for the bodies of feeds. It has three parts, so that neither slow downloads nor large
// feeds can keep small feeds waiting: a download that outgrows its part goes to disk, and comes back into one of the
// others once it is whole and its size is known.
type memory struct {
	downloads, small, large *semaphore.Weighted
	lent                    *semaphore.Weighted
	shelf                   shelf
	maxFeed                 int64
	spoolDir                string
	spools, unfollowed      *semaphore.Weighted // what nobody follows gets half of the spools
	free                    [21]sync.Pool       // of small buffers, by the power of two of their size
}

func newMemory(maxFeed int64, spoolDir string) *memory {
	return &memory{
		downloads:  semaphore.NewWeighted(downloadBudget),
		small:      semaphore.NewWeighted(smallBudget),
		large:      semaphore.NewWeighted(maxFeed),
		lent:       semaphore.NewWeighted(lentBudget),
		shelf:      shelf{dir: spoolDir, limit: spools * maxFeed},
		maxFeed:    maxFeed,
		spoolDir:   spoolDir,
		spools:     semaphore.NewWeighted(spools),
		unfollowed: semaphore.NewWeighted(spools / 2),
	}
}

// A buffer is bytes that count against the budget until they are released.
type buffer struct {
	bytes []byte
	part  *semaphore.Weighted
	lent  bool
}

func sizeClass(size int) int { return bits.Len(uint(max(size, 4096) - 1)) }

func (m *memory) smallBuffer(class int, part *semaphore.Weighted) *buffer {
	b, ok := m.free[class].Get().(*buffer)
	if !ok {
		b = &buffer{bytes: make([]byte, 0, 1<<class)}
	}
	b.bytes, b.part, b.lent = b.bytes[:0], part, false
	return b
}

// reserve waits for room for a whole body.
func (m *memory) reserve(ctx context.Context, size int) (*buffer, error) {
	if size > smallBody {
		if err := m.large.Acquire(ctx, min(int64(size), m.maxFeed)); err != nil {
			return nil, err
		}
		return &buffer{bytes: make([]byte, size), part: m.large}, nil
	}
	class := sizeClass(size)
	if err := m.small.Acquire(ctx, 1<<class); err != nil {
		return nil, err
	}
	b := m.smallBuffer(class, m.small)
	b.bytes = b.bytes[:size]
	return b, nil
}

// lend readies b for as long a use as peers may make of it, or reports that there is no room. They never get the parts
// for downloads and large feeds, nor all of the third, so however slow they are, checks go on.
func (m *memory) lend(b *buffer) bool {
	size := int64(cap(b.bytes))
	if b.part == m.large || !m.lent.TryAcquire(size) {
		return false
	}
	if b.part == m.downloads {
		if !m.small.TryAcquire(size) {
			m.lent.Release(size)
			return false
		}
		m.downloads.Release(size)
		b.part = m.small
	}
	b.lent = true
	return true
}

// release ends all use of b, which may be nil.
func (m *memory) release(b *buffer) {
	if b == nil {
		return
	}
	size := cap(b.bytes)
	if b.lent {
		m.lent.Release(int64(size))
	}
	if b.part != m.large {
		b.part.Release(int64(size))
		m.free[sizeClass(size)].Put(b)
		return
	}
	// Left to its own pace, the collector would let the heap reach several times the budget.
	b.bytes = nil
	if size > 4*smallBody {
		runtime.GC()
	}
	m.large.Release(min(int64(size), m.maxFeed))
}

// read takes in up to limit bytes of a body whose length may be unknown (negative), and says whether more follow.
func (m *memory) read(ctx context.Context, body io.Reader, length, limit int64, followed bool) (b *buffer, more bool, err error) {
	from := &io.LimitedReader{R: body, N: limit + 1}
	size := 32 << 10
	if length >= 0 {
		size = int(min(length, limit)) + 1 // room for the read that finds the end
	}
	for class := sizeClass(size); 1<<class <= smallBody && m.downloads.TryAcquire(1<<class); class++ {
		grown := m.smallBuffer(class, m.downloads)
		if b != nil {
			grown.bytes = append(grown.bytes, b.bytes...)
			m.release(b)
		}
		for b = grown; len(b.bytes) < cap(b.bytes); {
			n, err := from.Read(b.bytes[len(b.bytes):cap(b.bytes)])
			b.bytes = b.bytes[:len(b.bytes)+n]
			if errors.Is(err, io.EOF) {
				return b, from.N == 0, nil
			} else if err != nil {
				m.release(b)
				return nil, false, err
			}
		}
	}
	if !followed {
		if err := m.unfollowed.Acquire(ctx, 1); err != nil {
			m.release(b)
			return nil, false, err
		}
		defer m.unfollowed.Release(1)
	}
	b, err = m.spool(ctx, b, from)
	return b, from.N == 0, err
}

// spool takes over start, which may be nil, and finishes its download on disk.
func (m *memory) spool(ctx context.Context, start *buffer, rest *io.LimitedReader) (*buffer, error) {
	var size int64
	var file *os.File
	var discard func()
	err := m.spools.Acquire(ctx, 1)
	if err == nil {
		defer m.spools.Release(1)
		file, discard, err = scratchFile(m.spoolDir)
	}
	if err == nil {
		defer discard()
		if start != nil {
			size = int64(len(start.bytes))
			_, err = file.Write(start.bytes)
		}
	}
	m.release(start)
	if err != nil {
		return nil, fmt.Errorf("spool a feed: %w", err)
	}
	n, err := io.Copy(file, rest)
	if size += n; err != nil {
		return nil, err
	}
	if size > m.maxFeed {
		return nil, m.tooLarge()
	}
	b, err := m.reserve(ctx, int(size))
	if err != nil {
		return nil, err
	}
	if _, err := file.ReadAt(b.bytes, 0); err != nil {
		m.release(b)
		return nil, fmt.Errorf("read a spooled feed: %w", err)
	}
	return b, nil
}

func (m *memory) tooLarge() *Failure {
	return Failf(CauseTooLarge, "it is larger than the cloud's limit of %d bytes, unpacked (--max-feed)", m.maxFeed)
}
