package fetchlimit

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestFloodOfUnfollowedURLsKeepsNoFollowedFeedWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, hang := New(64, 0), make(chan struct{})
		var flood sync.WaitGroup
		turnedAway := make(chan error, maxWaiting)
		for i := range maxWaiting {
			flood.Go(func() {
				if err := s.Do(t.Context(), fmt.Sprint(i), Purpose{}, func(bool) error { <-hang; return nil }); err != nil {
					turnedAway <- err
				}
			})
			synctest.Wait()
		}
		if len(turnedAway) != maxWaiting/2 {
			t.Errorf("%d of the flood were told to come back, want half", len(turnedAway))
		}
		start := time.Now()
		if err := s.Do(t.Context(), "blog", Purpose{Followed: true}, func(bool) error { return nil }); err != nil || time.Since(start) > 0 {
			t.Errorf("the followed feed waited %v: %v", time.Since(start), err)
		}
		close(hang)
		flood.Wait()
		if _, ok := errors.AsType[OriginBusyError](<-turnedAway); !ok {
			t.Error("they were not told when")
		}
	})
}

func TestFloodAtAnOriginDoesNotPutOffItsFollowedFeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(64, 0)
		for range 100_000 {
			_, _, _ = s.join("blogs", Purpose{})
		}
		if _, _, err := s.join("blogs", Purpose{Followed: true}); err != nil {
			t.Errorf("the first followed feed: %v", err)
		}
		var err error
		for err == nil {
			_, _, err = s.join("blogs", Purpose{Followed: true})
		}
		if later, _ := errors.AsType[OriginBusyError](err); later.RetryAfter > 2*time.Second {
			t.Errorf("the first followed feed to be turned away: %v", err)
		}
	})
}

func TestStallingFeedsOfOneNetworkAndPollsKeepNoOtherFeedWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, hang := New(512, 1024), make(chan struct{})
		var flood sync.WaitGroup
		var running atomic.Int64
		for _, e := range []Purpose{{Followed: true, Poll: true}, {Followed: true, Network: "mallory"}} {
			for i := range map[bool]int{true: 1024, false: maxWaiting}[e.Poll] {
				flood.Go(func() {
					_ = s.Do(t.Context(), fmt.Sprint(i), e, func(bool) error { running.Add(1); <-hang; return nil })
				})
			}
			synctest.Wait()
		}
		if want := int64(1024 + 384 + 8); running.Load() != want {
			t.Errorf("%d fetches run, want %d: the polls, the common ones and one share", running.Load(), want)
		}
		if err := s.Do(t.Context(), "blog", Purpose{Followed: true, Network: "ann"}, func(bool) error { return nil }); err != nil {
			t.Errorf("another network's feed: %v", err)
		}
		close(hang)
		flood.Wait()
		s.Prune()
		if len(s.byNetwork) > 0 {
			t.Error("networks at rest are remembered")
		}
	})
}
