package cloud

import (
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// Watched is what the store knows that bears on how a feed is watched.
type Watched struct {
	ID        int64 // zero if the cloud does not know the feed
	Readers   int   // its subscriptions, plus one if any stream or list follows it; zero if it is not wanted
	Unread    bool  // it has no baseline
	Version   int64
	Announced int64 // the last version that its publisher's ping announced
	Changed   time.Time
	Active    time.Time // of the last change with a new or edited entry; zero if that was the last change of all
	Warnings  []string
	AsOf      time.Time
	Hub       string    // the upstream of its uplink, if it has one
	HubUntil  time.Time // the end of the lease there
}

// MaxPoll is the most that the shortest time between polls may be set to.
const MaxPoll = 7 * 24 * time.Hour

// FirstPoll returns when a feed that has just become wanted is first polled, given the shortest time between polls. If
// that is zero, because polling is off or the caller is a command, the time is long past, and the next start with
// polling on finds the feed a real one.
func FirstPoll(url string, now time.Time, shortest time.Duration) time.Time {
	if shortest == 0 {
		return time.UnixMilli(1)
	}
	return RoundPollTime(PollSlot(url, now.Add(shortest), shortest/2), shortest)
}

// PollSlot returns the first time, from the earliest on, that is one of the feed's slots. These have the given spacing,
// and an offset that spreads the polls of all feeds evenly. The HTTPS feeds of one host have the same offset, so those
// that are due at about the same time come together and share a TLS handshake.
func PollSlot(url string, earliest time.Time, spacing time.Duration) time.Time {
	group := url
	if strings.HasPrefix(url, "https:") {
		group = HostOf(url)
	}
	step := uint64(max(spacing, 1))
	offset := xxh3.HashString(group) % step
	wait := (offset + step - uint64(earliest.UnixNano())%step) % step
	return earliest.Add(time.Duration(wait))
}

// PollTick returns the step in which polls come due, given the shortest time between polls. Polls that are due in the
// same step share their commits.
func PollTick(shortest time.Duration) time.Duration {
	return min(max(shortest/300, 20*time.Millisecond), time.Second)
}

// RoundPollTime rounds a time up to a multiple of PollTick.
func RoundPollTime(due time.Time, shortest time.Duration) time.Time {
	tick := PollTick(shortest)
	return due.Add(tick - 1).Truncate(tick)
}
