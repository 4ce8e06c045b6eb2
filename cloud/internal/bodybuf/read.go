package bodybuf

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
)

// Read takes in up to limit bytes of a body, and reports whether the body has more. Its length is negative if that is
// unknown. followed says whether anybody follows the feed.
func (m *Budget) Read(ctx context.Context, body io.Reader, length, limit int64, followed bool) (b *Buffer, more bool, err error) {
	from := &io.LimitedReader{R: body, N: limit + 1}
	size := 32 << 10
	if length >= 0 {
		size = int(min(length, limit)) + 1 // one more, for the read that finds the end
	}
	for class := sizeClass(size); 1<<class <= SmallBody && m.downloads.TryAcquire(1<<class); class++ {
		b = m.grow(b, class)
		complete, err := b.fill(from)
		if err != nil {
			m.Release(b)
			return nil, false, err
		}
		if complete {
			return b, from.N == 0, nil
		}
	}
	if !followed {
		if err := m.unfollowed.Acquire(ctx, 1); err != nil {
			m.Release(b)
			return nil, false, err
		}
		defer m.unfollowed.Release(1)
	}
	b, err = m.finishOnDisk(ctx, b, from)
	return b, from.N == 0, err
}

// grow moves the bytes of a download, which may be nil, to a larger buffer.
func (m *Budget) grow(b *Buffer, class int) *Buffer {
	grown := m.smallBuffer(class, m.downloads)
	if b != nil {
		grown.Bytes = append(grown.Bytes, b.Bytes...)
		m.Release(b)
	}
	return grown
}

// fill reads until the buffer is full, or the body is complete.
func (b *Buffer) fill(from io.Reader) (complete bool, err error) {
	for len(b.Bytes) < cap(b.Bytes) {
		n, err := from.Read(b.Bytes[len(b.Bytes):cap(b.Bytes)])
		b.Bytes = b.Bytes[:len(b.Bytes)+n]
		if errors.Is(err, io.EOF) {
			return true, nil
		}
		if err != nil {
			return false, err
		}
	}
	return false, nil
}

// finishOnDisk takes over the start of a download, which may be nil, and reads the rest into a scratch file. Then it
// brings the whole body back into memory.
func (m *Budget) finishOnDisk(ctx context.Context, start *Buffer, rest io.Reader) (*Buffer, error) {
	if err := m.diskDownloads.Acquire(ctx, 1); err != nil {
		m.Release(start)
		return nil, fmt.Errorf("spool a feed: %w", err)
	}
	defer m.diskDownloads.Release(1)
	file, err := newScratchFile(m.scratchDir)
	if err != nil {
		m.Release(start)
		return nil, fmt.Errorf("spool a feed: %w", err)
	}
	defer file.discard()

	var size int64
	if start != nil {
		size = int64(len(start.Bytes))
		_, err := file.Write(start.Bytes)
		m.Release(start)
		if err != nil {
			return nil, fmt.Errorf("spool a feed: %w", err)
		}
	}
	n, err := io.Copy(file.File, rest)
	if err != nil {
		return nil, err
	}
	size += n
	if size > m.maxFeed {
		return nil, m.TooLarge()
	}

	b, err := m.Reserve(ctx, int(size))
	if err != nil {
		return nil, err
	}
	if _, err := file.ReadAt(b.Bytes, 0); err != nil {
		m.Release(b)
		return nil, fmt.Errorf("read a spooled feed: %w", err)
	}
	return b, nil
}

// A scratchFile is removed while it is still open, where the system allows that, so that a crash leaves nothing behind.
type scratchFile struct {
	*os.File
	removed bool
}

func newScratchFile(dir string) (*scratchFile, error) {
	file, err := os.CreateTemp(dir, ".rsscloud-fetch-")
	if err != nil {
		return nil, err
	}
	return &scratchFile{File: file, removed: os.Remove(file.Name()) == nil}, nil
}

func (f *scratchFile) discard() {
	f.Close()
	if !f.removed {
		os.Remove(f.Name())
	}
}
