package sqlstore_test

import (
	"testing"
	"time"

	"rsscloud/cloud"
)

func TestASlicedFanOutEndsWithItsLastSlice(t *testing.T) {
	t.Parallel()
	other, starter := newCluster(t)
	starter.subscribe(512)
	own := *starter.change([]byte("news"))
	own.Told = 200
	starter.saveResults(cloud.ResultBatch{Progress: []cloud.Progress{{FanOut: own, Finished: true}}})

	claimed, err := other.ClaimFanOuts(t.Context(), other.now.Add(time.Hour), 10)
	other.must(err)
	if len(claimed) != 1 || claimed[0].Slice != 1 || claimed[0].After != own.Through || claimed[0].Through != 0 {
		t.Fatalf("claimed %+v, want only the slice after the finished %+v", claimed, own)
	}
	claimed[0].Told = 312
	other.saveResults(cloud.ResultBatch{Progress: []cloud.Progress{{FanOut: claimed[0], Finished: true}}})

	history, err := other.History(t.Context(), own.FeedID, 10)
	other.must(err)
	if len(history) != 2 || history[0].Told != 512 {
		t.Errorf("the history is %+v, want the ping and one fan-out that told 512", history)
	}
	if idle, err := other.Idle(t.Context(), other.now); !idle {
		t.Errorf("work is left (%v)", err)
	}
}
