package stream

// A parcel gathers small pieces for one write. It keeps large ones as they are, so that all clients share their bytes.
type parcel struct {
	pieces [][]byte // that come before last
	last   []byte
	size   int
}

// add appends bytes, which must not change until they are sent.
func (p *parcel) add(pieces ...[]byte) {
	for _, piece := range pieces {
		if p.size += len(piece); len(piece) < writeSize {
			p.last = append(p.last, piece...)
		} else {
			p.pieces, p.last = append(p.pieces, p.last, piece), nil
		}
	}
}

// Write is for what writes markup and headers. It never fails.
func (p *parcel) Write(piece []byte) (int, error) {
	p.last, p.size = append(p.last, piece...), p.size+len(piece)
	return len(piece), nil
}

func (p *parcel) text(s string) { p.last, p.size = append(p.last, s...), p.size+len(s) }

// after returns the parcel with a head before it, which it takes over.
func (p *parcel) after(head []byte) *parcel {
	whole := &parcel{last: head, size: len(head)}
	whole.add(p.pieces...)
	whole.add(p.last)
	return whole
}

func (p *parcel) send(l *link) error {
	for _, piece := range p.pieces {
		if err := l.write(piece); err != nil {
			return err
		}
	}
	return l.write(p.last)
}

// reset empties the parcel, and keeps its buffer.
func (p *parcel) reset() { *p = parcel{last: p.last[:0]} }
