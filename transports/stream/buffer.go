package stream

import "sync"

// writeSize is how much is gathered for one write, and so about what a stalled client holds in memory.
const writeSize = 64 << 10

// A writeBuffer gathers small pieces for one write. It does not copy large pieces, so that all clients share their bytes.
type writeBuffer struct {
	pieces [][]byte // are sent before last
	last   []byte
	size   int
}

var writeBuffers = sync.Pool{New: func() any { return new(writeBuffer) }}

// add appends bytes, which must not change until they are sent.
func (b *writeBuffer) add(pieces ...[]byte) {
	for _, piece := range pieces {
		b.size += len(piece)
		if len(piece) < writeSize {
			b.last = append(b.last, piece...)
		} else {
			b.pieces = append(b.pieces, b.last, piece)
			b.last = nil
		}
	}
}

// Write appends a copy of piece. It never fails.
func (b *writeBuffer) Write(piece []byte) (int, error) {
	b.last = append(b.last, piece...)
	b.size += len(piece)
	return len(piece), nil
}

func (b *writeBuffer) addString(s string) {
	b.last = append(b.last, s...)
	b.size += len(s)
}

// withHead returns a new buffer that holds head and then b's contents. It takes ownership of head.
func (b *writeBuffer) withHead(head []byte) *writeBuffer {
	whole := &writeBuffer{last: head, size: len(head)}
	whole.add(b.pieces...)
	whole.add(b.last)
	return whole
}

func (b *writeBuffer) send(c *connection) error {
	for _, piece := range b.pieces {
		if err := c.write(piece); err != nil {
			return err
		}
	}
	return c.write(b.last)
}

// reset empties the buffer, and keeps its memory.
func (b *writeBuffer) reset() { *b = writeBuffer{last: b.last[:0]} }

// release returns the buffer to the pool, unless it has grown too large to keep.
func (b *writeBuffer) release() {
	b.reset()
	if cap(b.last) <= 4*writeSize {
		writeBuffers.Put(b)
	}
}
