package bodybuf

import (
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

func TestSpillFileKeepsBodiesApartAndHasALimitForLargeOnes(t *testing.T) {
	s, random := spillFile{dir: t.TempDir(), limit: 2 * SmallBody}, rand.NewChaCha8([32]byte{})
	held := map[*Spilled][]byte{}
	put := func(size int) *Spilled {
		body := make([]byte, size)
		_, _ = random.Read(body)
		b, err := s.put(body)
		if err != nil {
			t.Fatal(size, err)
		}
		held[b] = body
		return b
	}
	put(1)
	first := put(2 * SmallBody)
	if _, err := s.put(make([]byte, SmallBody+1)); err == nil || !strings.Contains(err.Error(), "--max-feed") {
		t.Errorf("past the limit: %v", err)
	}
	put(PageSize)
	first.Release()
	delete(held, first)
	put(PageSize + 1)
	put(SmallBody + 1)
	for b, body := range held {
		if err := iotest.TestReader(b.Reader(), body); err != nil {
			t.Errorf("a body of %d bytes is not read as it was put", len(body))
		}
		b.Release()
	}
	if s.file != nil || s.largeBytes != 0 {
		t.Error("the empty spill file keeps its file or its count")
	}
}
