package bodybuf

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"testing/iotest"

	"rsscloud/cloud"
)

func TestBodiesComeWholeAndTheBudgetComesBack(t *testing.T) {
	const maxFeed, shortFetch = 3 * SmallBody, 256 << 10
	source := make([]byte, maxFeed+2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(source)
	m := New(maxFeed, t.TempDir())
	for _, crowded := range []bool{false, true} {
		if crowded && !m.downloads.TryAcquire(downloadBudget) {
			t.Fatal("the budget for downloads did not come back")
		}
		for _, size := range []int{0, 1, 4095, 4096, 32 << 10, SmallBody - 1, SmallBody, SmallBody + 1, maxFeed} {
			for _, length := range []int64{-1, int64(size)} {
				b, more, err := m.Read(t.Context(), iotest.HalfReader(bytes.NewReader(source[:size])), length, maxFeed, true)
				if err != nil || more || !bytes.Equal(b.Bytes, source[:size]) {
					t.Fatalf("size %d, length %d: more %v, %v", size, length, more, err)
				}
				if retained := m.Retain(b); retained != (size <= SmallBody) {
					t.Fatalf("size %d, length %d: retained is %v", size, length, retained)
				}
				m.Release(b)
				broken := io.MultiReader(bytes.NewReader(source[:size]), iotest.ErrReader(io.ErrClosedPipe))
				if _, _, err := m.Read(t.Context(), broken, length, maxFeed, false); !errors.Is(err, io.ErrClosedPipe) {
					t.Fatalf("size %d, length %d, broken: %v", size, length, err)
				}
			}
		}
		if _, _, err := m.Read(t.Context(), bytes.NewReader(source), -1, maxFeed, true); cloud.AsFailure(err).Cause != cloud.CauseTooLarge {
			t.Errorf("past the limit: %v", err)
		}
		b, more, err := m.Read(t.Context(), bytes.NewReader(source), -1, shortFetch, false)
		if err != nil || !more || len(b.Bytes) > shortFetch+1 {
			t.Errorf("a small fetch: more %v, %v", more, err)
		}
		m.Release(b)
	}
	if !m.small.TryAcquire(smallBudget) || !m.retained.TryAcquire(retainedBudget) || !m.large.TryAcquire(maxFeed) || !m.diskDownloads.TryAcquire(scratchFeeds) || !m.unfollowed.TryAcquire(scratchFeeds/2) {
		t.Error("the budget did not come back")
	}
	if left, _ := os.ReadDir(m.scratchDir); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}
