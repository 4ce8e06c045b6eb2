package cloud

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"testing/iotest"
)

func TestBodiesComeWholeAndTheBudgetComesBack(t *testing.T) {
	const maxFeed = 3 * smallBody
	source := make([]byte, maxFeed+2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	m := newMemory(maxFeed, t.TempDir())
	for _, crowded := range []bool{false, true} {
		if crowded && !m.downloads.TryAcquire(downloadBudget) {
			t.Fatal("the budget for downloads did not come back")
		}
		for _, size := range []int{0, 1, 4095, 4096, 32 << 10, smallBody - 1, smallBody, smallBody + 1, maxFeed} {
			for _, length := range []int64{-1, int64(size)} {
				b, more, err := m.read(t.Context(), iotest.HalfReader(bytes.NewReader(source[:size])), length, maxFeed, true)
				if err != nil || more || !bytes.Equal(b.bytes, source[:size]) {
					t.Fatalf("size %d, length %d: more %v, %v", size, length, more, err)
				}
				if lent := m.lend(b); lent != (size <= smallBody) {
					t.Fatalf("size %d, length %d: lent is %v", size, length, lent)
				}
				m.release(b)
				broken := io.MultiReader(bytes.NewReader(source[:size]), iotest.ErrReader(io.ErrClosedPipe))
				if _, _, err := m.read(t.Context(), broken, length, maxFeed, false); !errors.Is(err, io.ErrClosedPipe) {
					t.Fatalf("size %d, length %d, broken: %v", size, length, err)
				}
			}
		}
		if _, _, err := m.read(t.Context(), bytes.NewReader(source), -1, maxFeed, true); AsFailure(err).Cause != CauseTooLarge {
			t.Errorf("past the limit: %v", err)
		}
		b, more, err := m.read(t.Context(), bytes.NewReader(source), -1, smallFetch, false)
		if err != nil || !more || len(b.bytes) > smallFetch+1 {
			t.Errorf("a small fetch: more %v, %v", more, err)
		}
		m.release(b)
	}
	if !m.small.TryAcquire(smallBudget) || !m.lent.TryAcquire(lentBudget) || !m.large.TryAcquire(maxFeed) || !m.spools.TryAcquire(spools) || !m.unfollowed.TryAcquire(spools/2) {
		t.Error("the budget did not come back")
	}
	if left, _ := os.ReadDir(m.spoolDir); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}
