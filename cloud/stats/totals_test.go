package stats

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"rsscloud/cloud"
	"rsscloud/cloud/internal/work"
)

type countingStore struct {
	scans, backlogs int64
}

func (s *countingStore) Totals(context.Context) (cloud.Totals, error) {
	s.scans++
	return cloud.Totals{Feeds: 100_000}, nil
}

func (s *countingStore) Backlog(context.Context) (cloud.Backlog, error) {
	s.backlogs++
	return cloud.Backlog{Owed: s.backlogs}, nil
}

func TestScrapesOfALargeStoreShareAScanOfItsFeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runner := work.NewRunner(time.Now, slog.New(slog.DiscardHandler))
		defer runner.Close(t.Context(), func() bool { return true })
		store := new(countingStore)
		totals := NewTotals(runner, store)
		for scrape := int64(1); scrape <= 40; scrape++ {
			if got, err := totals.Get(t.Context()); err != nil || got.Feeds != 100_000 || got.Owed != scrape {
				t.Fatalf("scrape %d got %+v, %v", scrape, got, err)
			}
			time.Sleep(15 * time.Second)
		}
		if store.scans != 2 {
			t.Errorf("ten minutes of scrapes read the feeds %d times, want 2", store.scans)
		}
	})
}
