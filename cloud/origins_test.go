package cloud

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestFloodOfUnfollowedURLsKeepsNoFollowedFeedWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, hang := newOrigins(64), make(chan struct{})
		var flood sync.WaitGroup
		turnedAway := make(chan error, maxWaiting)
		for i := range maxWaiting {
			flood.Go(func() {
				if err := s.turn(t.Context(), fmt.Sprint(i), false, func() error { <-hang; return nil }); err != nil {
					turnedAway <- err
				}
			})
			synctest.Wait()
		}
		if len(turnedAway) != maxWaiting/2 {
			t.Errorf("%d of the flood were told to come back, want half", len(turnedAway))
		}
		start := time.Now()
		if err := s.turn(t.Context(), "blog", true, func() error { return nil }); err != nil || time.Since(start) > 0 {
			t.Errorf("the followed feed waited %v: %v", time.Since(start), err)
		}
		close(hang)
		flood.Wait()
		if _, ok := errors.AsType[crowded](<-turnedAway); !ok {
			t.Error("they were not told when")
		}
	})
}

func TestFloodAtAnOriginDoesNotPutOffItsFollowedFeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newOrigins(64)
		for range 100_000 {
			_, _ = s.join("blogs", false)
		}
		if _, err := s.join("blogs", true); err != nil {
			t.Errorf("the first followed feed: %v", err)
		}
		var err error
		for err == nil {
			_, err = s.join("blogs", true)
		}
		if later, _ := errors.AsType[crowded](err); time.Duration(later) > 2*time.Second {
			t.Errorf("the first followed feed to be turned away: %v", err)
		}
	})
}
