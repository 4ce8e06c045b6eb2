package cloud

import (
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
)

func TestShelfKeepsBodiesApartAndHasALimitForLargeOnes(t *testing.T) {
	s, random := shelf{dir: t.TempDir(), limit: 2 * smallBody}, rand.NewChaCha8([32]byte{})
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
	first := put(2 * smallBody)
	if _, err := s.put(make([]byte, smallBody+1)); err == nil || !strings.Contains(err.Error(), "--max-feed") {
		t.Errorf("past the limit: %v", err)
	}
	put(shelfPage)
	s.drop(first)
	delete(held, first)
	put(shelfPage + 1)
	put(smallBody + 1)
	for b, body := range held {
		if err := iotest.TestReader(b.Reader(), body); err != nil {
			t.Errorf("a body of %d bytes is not read as it was put", len(body))
		}
		s.drop(b)
	}
	if s.file != nil || s.large != 0 {
		t.Error("the empty shelf keeps its file or its count")
	}
}
