package cloud

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

const shelfPage = 64 << 10

// A shelf is one scratch file, in pages, for the bodies that are on their way out and have no place in memory. A peer
// may take minutes over one, and meanwhile holds nothing that a check needs.
type shelf struct {
	dir   string
	limit int64 // for the large together; the small are bounded by the sockets that they leave through

	mu      sync.Mutex
	file    *os.File // nil while the shelf is empty
	discard func()
	pages   int64
	free    []int64
	large   int64
}

// Spilled is a body on disk. Several may read it at once, for as long as they could have used its bytes.
type Spilled struct {
	file  *os.File
	pages []int64
	size  int
}

// put copies a body, which is not empty, to the shelf.
func (s *shelf) put(body []byte) (*Spilled, error) {
	b, err := s.allot(len(body))
	if err != nil {
		return nil, err
	}
	for _, page := range b.pages {
		n := min(len(body), shelfPage)
		if _, err := b.file.WriteAt(body[:n], page*shelfPage); err != nil {
			s.drop(b)
			return nil, fmt.Errorf("shelve a feed: %w", err)
		}
		body = body[n:]
	}
	return b, nil
}

func (s *shelf) allot(size int) (_ *Spilled, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size > smallBody && s.large+int64(size) > s.limit {
		busy := Errorf(Busy, "the cloud is at its limit of %d bytes of large feeds being sent at once (%d times --max-feed)", s.limit, spools)
		busy.RetryAfter = 5 * time.Second
		return nil, busy
	}
	if s.file == nil {
		if s.file, s.discard, err = scratchFile(s.dir); err != nil {
			return nil, fmt.Errorf("shelve a feed: %w", err)
		}
	}
	if size > smallBody {
		s.large += int64(size)
	}
	need := (size + shelfPage - 1) / shelfPage
	kept := max(0, len(s.free)-need)
	b := &Spilled{file: s.file, size: size, pages: slices.Clone(s.free[kept:])}
	for s.free = s.free[:kept]; len(b.pages) < need; s.pages++ {
		b.pages = append(b.pages, s.pages)
	}
	return b, nil
}

// drop ends all use of bodies.
func (s *shelf) drop(bodies ...*Spilled) {
	for _, b := range bodies {
		s.mu.Lock()
		if b.size > smallBody {
			s.large -= int64(b.size)
		}
		if s.free = append(s.free, b.pages...); int64(len(s.free)) == s.pages {
			s.discard()
			s.file, s.pages, s.free = nil, 0, nil
		}
		s.mu.Unlock()
	}
}

// Len is the body's size in bytes.
func (b *Spilled) Len() int { return b.size }

// Reader reads the body from its start.
func (b *Spilled) Reader() io.Reader { return &shelfReader{body: b} }

type shelfReader struct {
	body *Spilled
	at   int
}

func (r *shelfReader) Read(p []byte) (int, error) {
	b, within := r.body, r.at%shelfPage
	if r.at == b.size {
		return 0, io.EOF
	}
	n, err := b.file.ReadAt(p[:min(len(p), shelfPage-within, b.size-r.at)], b.pages[r.at/shelfPage]*shelfPage+int64(within))
	r.at += n
	return n, err
}

// scratchFile is removed while open where the system allows that, so that a crash leaves nothing behind.
func scratchFile(dir string) (file *os.File, discard func(), err error) {
	if file, err = os.CreateTemp(dir, ".rsscloud-fetch-"); err != nil {
		return nil, nil, err
	}
	removed := os.Remove(file.Name()) == nil
	return file, func() {
		if file.Close(); !removed {
			os.Remove(file.Name())
		}
	}, nil
}
