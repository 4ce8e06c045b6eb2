package poll

import (
	"fmt"
	"testing"
	"time"
)

func TestPollsOfOneHostComeTogetherAndHostsAreSpread(t *testing.T) {
	const pause = 5 * time.Minute
	now := time.Date(2027, 1, 2, 7, 0, 0, 0, time.UTC)
	seconds := map[int64]bool{}
	for i := range 1000 {
		host := fmt.Sprint("https://blog", i, ".example")
		due := nextPoll(host+"/feed", now, pause)
		if wait := due.Sub(now); wait < pause || wait > pause+pause/16 {
			t.Fatalf("%s waits %v after a pause of %v", host, wait, pause)
		}
		seconds[due.Unix()] = true
		// Two feeds that were polled together finish a little apart.
		feed, comments := nextPoll(host+"/feed", due.Add(time.Second), pause), nextPoll(host+"/comments", due.Add(2*time.Second), pause)
		if !feed.Equal(comments) {
			t.Fatalf("the feeds of %s have drifted %v apart", host, comments.Sub(feed))
		}
	}
	if len(seconds) < 16 {
		t.Errorf("1,000 hosts are due in only %d different seconds", len(seconds))
	}
}
