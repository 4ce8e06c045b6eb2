package bodybuf

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"rsscloud/cloud"
)

// PageSize is the unit in which spilled bodies take up disk space.
const PageSize = 64 << 10

// A spillFile is one scratch file, divided into pages, for the bodies that are being sent and have no room in memory. A
// peer may take minutes to read one, and meanwhile holds nothing that a check needs.
type spillFile struct {
	dir string
	// limit bounds the large bodies together. The small ones are bounded by the sockets through which they are sent.
	limit int64

	mu         sync.Mutex
	file       *scratchFile // nil while it holds no body
	pages      int64
	freePages  []int64
	largeBytes int64
}

// Spilled is a body on disk. It implements cloud.SpilledBody.
type Spilled struct {
	owner *spillFile
	file  *scratchFile
	pages []int64
	size  int
}

// Spill copies a body, which is not empty, to disk. The result must be released.
func (m *Budget) Spill(body []byte) (*Spilled, error) { return m.spillFile.put(body) }

func (s *spillFile) put(body []byte) (*Spilled, error) {
	b, err := s.allocate(len(body))
	if err != nil {
		return nil, err
	}
	for _, page := range b.pages {
		n := min(len(body), PageSize)
		if _, err := b.file.WriteAt(body[:n], page*PageSize); err != nil {
			b.Release()
			return nil, fmt.Errorf("spill a feed to disk: %w", err)
		}
		body = body[n:]
	}
	return b, nil
}

func (s *spillFile) allocate(size int) (*Spilled, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size > SmallBody && s.largeBytes+int64(size) > s.limit {
		busy := cloud.Errorf(cloud.Busy, "the cloud is at its limit of %d bytes of large feeds being sent at once (%d times --max-feed)", s.limit, scratchFeeds)
		busy.RetryAfter = 5 * time.Second
		return nil, busy
	}
	if s.file == nil {
		file, err := newScratchFile(s.dir)
		if err != nil {
			return nil, fmt.Errorf("spill a feed to disk: %w", err)
		}
		s.file = file
	}
	if size > SmallBody {
		s.largeBytes += int64(size)
	}
	needed := (size + PageSize - 1) / PageSize
	stillFree := max(0, len(s.freePages)-needed)
	b := &Spilled{owner: s, file: s.file, size: size, pages: slices.Clone(s.freePages[stillFree:])}
	s.freePages = s.freePages[:stillFree]
	for len(b.pages) < needed {
		b.pages = append(b.pages, s.pages)
		s.pages++
	}
	return b, nil
}

// Release ends all use of the body.
func (b *Spilled) Release() {
	s := b.owner
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.size > SmallBody {
		s.largeBytes -= int64(b.size)
	}
	s.freePages = append(s.freePages, b.pages...)
	if int64(len(s.freePages)) == s.pages {
		s.file.discard()
		s.file, s.pages, s.freePages = nil, 0, nil
	}
}

// Len returns the body's size in bytes.
func (b *Spilled) Len() int { return b.size }

// Reader reads the body from its start.
func (b *Spilled) Reader() io.Reader { return &spilledReader{body: b} }

type spilledReader struct {
	body   *Spilled
	offset int
}

func (r *spilledReader) Read(p []byte) (int, error) {
	b := r.body
	if r.offset == b.size {
		return 0, io.EOF
	}
	page, inPage := b.pages[r.offset/PageSize], r.offset%PageSize
	p = p[:min(len(p), PageSize-inPage, b.size-r.offset)]
	n, err := b.file.ReadAt(p, page*PageSize+int64(inPage))
	r.offset += n
	return n, err
}
